package store

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"sync"

	"stet/engine/format"
)

const (
	statsFile = "ledger.json"
	// statsBlockSize is the minimum size of statsFile, which is overwritten in place and so needs no free space.
	statsBlockSize = 512
)

// Usage is the size and age of a workspace's history.
type Usage struct {
	Bytes  int64            `json:"bytes"`  // allocated to content; a shared file counts once
	Oldest format.Timestamp `json:"oldest"` // the start of the oldest transaction that has not expired, or 0
}

// UsageStats is a cache of counters, so that a session starts without reading the history.
type UsageStats struct {
	Usage
	// NearBytes is the part of Bytes in each of Workspace.Near. The rest is in the primary root.
	NearBytes map[format.Path]int64 `json:"near_bytes,omitempty"`
	// Counted reports that Usage is valid: it was tracked from the start, or recounted since.
	Counted bool `json:"counted_blocks"`
	// Last is the newest timestamp that NextTimestamp returned.
	Last format.Timestamp `json:"last"`
	// ExhaustedAtBytes is the value of Bytes when early expiry last found nothing more to remove.
	ExhaustedAtBytes int64 `json:"swept"`
	ManifestBytes    int64 `json:"manifest_bytes"`
	// ScannedUntil is a time before which every session that ended has nothing left to expire early.
	ScannedUntil format.Timestamp `json:"scanned_until"`
	RefusedCopy  RefusedCopy      `json:"refused_copy,omitzero"`
	// CompressedUntil is a time before which every transaction has been compressed.
	CompressedUntil format.Timestamp `json:"compressed"`
	Clock           ClockState       `json:"clock"`
}

// RefusedCopy describes the last copy that failed at the free-space floor. Its caller received only ENOSPC.
type RefusedCopy struct {
	Time       format.Timestamp `json:"time"`
	CopyBytes  int64            `json:"copy_bytes"`
	FloorBytes int64            `json:"floor_bytes"`
}

// ClockState is what expiry stores to detect a jump of the wall clock.
type ClockState struct {
	Seen format.Timestamp `json:"seen"` // the time of the last maintenance run
	From format.Timestamp `json:"from"` // the time before an unconfirmed jump, or 0
	To   format.Timestamp `json:"to"`   // the time after it, or 0
}

// IncludeTime lowers Oldest to start, the start of a transaction.
func (u *Usage) IncludeTime(start format.Timestamp) {
	if u.Oldest == 0 || start < u.Oldest {
		u.Oldest = start
	}
}

// AddUsage adds byteCount, which may be negative, to the usage of root.
func (s *UsageStats) AddUsage(root *ObjectRoot, byteCount int64) {
	s.Bytes += byteCount
	if root.NearPath == "" {
		return
	}
	if s.NearBytes == nil {
		s.NearBytes = map[format.Path]int64{}
	}
	s.NearBytes[root.NearPath] += byteCount
	if s.NearBytes[root.NearPath] <= 0 {
		delete(s.NearBytes, root.NearPath)
	}
}

// GetRootUsage returns the bytes in the object root with nearPath, which is empty for the primary root.
func (s *UsageStats) GetRootUsage(nearPath format.Path) int64 {
	if nearPath != "" {
		return s.NearBytes[nearPath]
	}
	primaryBytes := s.Bytes
	for _, byteCount := range s.NearBytes {
		primaryBytes -= byteCount
	}
	return max(primaryBytes, 0)
}

func (s *UsageStats) clone() UsageStats {
	duplicate := *s
	duplicate.NearBytes = maps.Clone(s.NearBytes)
	return duplicate
}

// ReadStats returns the counters of the open [StatsCache] if there is one, and otherwise the stored ones.
func (ws *Workspace) ReadStats() UsageStats {
	if cache := ws.openStats.Load(); cache != nil {
		return cache.Get()
	}
	return ws.ReadStoredStats()
}

// ReadStoredStats returns the counters that were last saved, or zero if they cannot be read.
func (ws *Workspace) ReadStoredStats() UsageStats {
	var stats UsageStats
	data, err := os.ReadFile(filepath.Join(ws.Dir(), statsFile))
	if err != nil || json.Unmarshal(data, &stats) != nil {
		return UsageStats{}
	}
	return stats
}

// HasRecoveryMarkers reports whether a writer has, or has left, unfinished transactions.
func (ws *Workspace) HasRecoveryMarkers() bool {
	markers, _ := os.ReadDir(filepath.Join(ws.Dir(), RecoveryMarkersDir))
	return len(markers) > 0
}

// IsUnchangedSince reports whether it is certain that nothing was recorded at or after since.
func (ws *Workspace) IsUnchangedSince(since format.Timestamp) bool {
	if ws.HasRecoveryMarkers() { // a writer saves the counters before it removes its markers
		return false
	}
	last := ws.ReadStats().Last
	return last != 0 && last < since
}

// StatsCache holds the UsageStats of a workspace that is open for writing. It is safe for concurrent use.
type StatsCache struct {
	roots *RootSet

	mu      sync.Mutex // guards the rest
	current UsageStats
	saved   UsageStats
}

// OpenStats loads the stored counters. Until the cache is closed, [Workspace.ReadStats] reads from it.
func (s *RootSet) OpenStats() *StatsCache {
	cache := &StatsCache{roots: s, current: s.workspace.ReadStoredStats()}
	cache.saved = cache.current.clone()
	if reflect.ValueOf(cache.current).IsZero() {
		ids, err := s.workspace.ListTransactions()
		cache.current.Counted = err == nil && len(ids) == 0
	}
	s.workspace.openStats.Store(cache)
	return cache
}

// Close detaches the cache from its workspace. It does not save.
func (c *StatsCache) Close() { c.roots.workspace.openStats.Store(nil) }

// Get returns a copy of the current counters.
func (c *StatsCache) Get() UsageStats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current.clone()
}

// GetSaved returns a copy of the counters that were last loaded or saved.
func (c *StatsCache) GetSaved() UsageStats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.saved.clone()
}

// Update calls update with the cache locked. update must take no other lock.
func (c *StatsCache) Update(update func(*UsageStats)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	update(&c.current)
	c.current.Bytes = max(c.current.Bytes, 0)
	c.current.ExhaustedAtBytes = min(c.current.ExhaustedAtBytes, c.current.Bytes)
}

// AddUsage adds byteCount, which may be negative, to the usage of root.
func (c *StatsCache) AddUsage(root *ObjectRoot, byteCount int64) {
	c.Update(func(stats *UsageStats) { stats.AddUsage(root, byteCount) })
}

// NextTimestamp returns the current time or, if the clock has gone back, 1 ns after the previous result.
func (c *StatsCache) NextTimestamp() format.Timestamp {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current.Last = max(c.current.Last+1, format.Now())
	return c.current.Last
}

// Save writes the counters if they have changed. After a failure, the next call tries again. The roots must be open.
func (c *StatsCache) Save() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if reflect.DeepEqual(c.current, c.saved) {
		return
	}
	data, err := json.Marshal(c.current)
	if err != nil {
		return
	}
	f, err := c.roots.Primary.Dir.Open(statsFile, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	defer func() { _ = f.Close() }()
	block := bytes.Repeat([]byte{' '}, max(len(data)+1, statsBlockSize))
	copy(block, data)
	block[len(block)-1] = '\n'
	_, err = f.WriteAt(block, 0)
	if err == nil && f.Truncate(int64(len(block))) == nil {
		c.saved = c.current.clone()
	}
}
