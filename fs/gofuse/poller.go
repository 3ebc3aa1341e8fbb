//go:build linux || darwin

package gofuse

import (
	"sync"
	"time"
)

// poller invalidates unwatched listings and open files, which the kernel caches without a timeout. Its timer runs only
// while there are any. It also runs the tasks that a request handler must not wait for.
type poller struct {
	fs    *filesystem
	tasks sync.WaitGroup

	mu          sync.Mutex
	listedDirs  map[*node]struct{}
	isScheduled bool
	isStopped   bool
}

// runAsync runs task in a new goroutine, unless the poller has stopped.
func (p *poller) runAsync(task func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.isStopped {
		p.tasks.Go(task)
	}
}

func (p *poller) stop() {
	p.mu.Lock()
	p.isStopped = true
	p.mu.Unlock()
	p.tasks.Wait()
}

// addListedDir invalidates the kernel's listing of dir at the next poll.
func (p *poller) addListedDir(dir *node) {
	p.mu.Lock()
	if p.listedDirs == nil {
		p.listedDirs = map[*node]struct{}{}
	}
	p.listedDirs[dir] = struct{}{}
	p.mu.Unlock()
	p.schedulePoll()
}

func (p *poller) schedulePoll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.isScheduled {
		p.isScheduled = true
		time.AfterFunc(unwatchedCacheTimeout, func() { p.runAsync(p.poll) })
	}
}

func (p *poller) poll() {
	fs := p.fs
	p.mu.Lock()
	dirs := p.listedDirs
	p.listedDirs = nil
	p.isScheduled = false
	p.mu.Unlock()
	for dir := range dirs {
		fs.invalidateNode(dir)
	}
	for _, n := range fs.handles.listOpenNodes(func(n *node) bool { return n.open.isUnwatched }) {
		p.schedulePoll()
		r := fs.beginRequest(n)
		t, err := r.resolve(n)
		r.end()
		attrHash := hashAttrs(&t.stat)
		fs.nodes.mu.Lock()
		hasChanged := err == nil && n.open != nil && n.open.polledAttrHash != attrHash
		if hasChanged {
			n.open.polledAttrHash = attrHash
		}
		fs.nodes.mu.Unlock()
		if hasChanged {
			fs.invalidateNode(n)
		}
	}
}
