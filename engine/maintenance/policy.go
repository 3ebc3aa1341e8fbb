package maintenance

import (
	"sync"
	"time"

	"stet/engine/store"
)

// neighborCacheTTL is how long the statistics of the other workspaces are cached.
const neighborCacheTTL = 5 * time.Second

// Budget returns the bytes that the store may use on a filesystem of totalBytes.
type Budget func(totalBytes int64) int64

// Policy configures expiry and compression.
type Policy struct {
	Keep     time.Duration // the age at which content and command lines expire
	Budget   Budget
	Compress bool
}

// SetPolicy sets the policy that later work follows. Unlike [Scheduler.ApplyPolicy], it expires nothing.
func (s *Scheduler) SetPolicy(policy Policy) { s.policy.set(policy) }

// policyState holds the current Policy, and the statistics of the other workspaces that share its budget.
type policyState struct {
	mutex           sync.Mutex
	current         *Policy // nil until set
	neighbors       []store.UsageStats
	neighborsReadAt time.Time
}

func (p *policyState) set(policy Policy) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.current = &policy
	p.neighborsReadAt = time.Time{}
}

// get returns nil before the first call of set.
func (p *policyState) get() *Policy {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.current
}

// getNeighbors returns the statistics of the workspaces other than workspace.
func (p *policyState) getNeighbors(workspace *store.Workspace) []store.UsageStats {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if time.Since(p.neighborsReadAt) > neighborCacheTTL {
		p.neighbors = readNeighborStats(listNeighbors(workspace))
		p.neighborsReadAt = time.Now()
	}
	return p.neighbors
}

func (p *policyState) invalidateNeighbors() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.neighborsReadAt = time.Time{}
}
