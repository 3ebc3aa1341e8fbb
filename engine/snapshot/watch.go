package snapshot

import (
	"context"
	"hash/maphash"
	"sync"
	"time"

	"stet/platform"
	"stet/platform/dirwatch"
)

// watchState lets a walk skip the directories that have not changed. Scanner.semaphore guards it, and the fields token
// and isStale of every directory.
type watchState struct {
	tracker      *dirwatch.Tracker // nil until a request allows it, and if the system has none
	fullWalkTime time.Time         // the start of the last completed walk that skipped nothing
	mappedInodes map[uint64]bool   // as of the previous walk
}

// CanWatch reports whether this process could watch directories.
func CanWatch() bool { return canWatch() }

var canWatch = sync.OnceValue(func() bool {
	tracker, err := dirwatch.OpenTracker()
	if err == nil {
		tracker.Close()
	}
	return err == nil
})

func (w *watchState) close() {
	if w.tracker != nil {
		w.tracker.Close()
		w.tracker = nil
	}
}

// prepareWalk reads the queued events, and reports whether request lets the walk skip the directories below top that
// are not stale.
func (w *watchState) prepareWalk(top *directory, request *Request) bool {
	if w.tracker == nil && request.MaxWatchAge > 0 {
		w.tracker, _ = dirwatch.OpenTracker() // without one, every walk is full
	}
	if w.tracker == nil {
		return false
	}
	// A mapping that ends between these two calls raises an event.
	previous := w.mappedInodes
	w.mappedInodes = dirwatch.ListMappedInodes()
	w.tracker.Update()
	// The monotonic clock stops during a suspension.
	if top == nil || time.Since(w.fullWalkTime.Round(0)).Abs() >= request.MaxWatchAge {
		return false
	}
	top.markStale(func(n *node) bool {
		if n.gap != "" || n.isMissing {
			return n.gap != ReasonExcluded || request.Filter == nil
		}
		inode := n.stat.ID.Ino
		return !n.isDirectory() && (n.isRacy || n.stat.Links > 1 || w.mappedInodes[inode] || previous[inode])
	})
	return true
}

// markStale sets isStale in d and its descendants. needsStat selects the nodes that may change without an event.
func (d *directory) markStale(needsStat func(*node) bool) {
	d.isStale = !d.token.IsCurrent()
	for index := range d.nodes {
		n := &d.nodes[index]
		if n.dir != nil && n.gap == "" {
			n.dir.markStale(needsStat)
			d.isStale = d.isStale || n.dir.isStale
		}
		d.isStale = d.isStale || needsStat(n)
	}
}

// isUnchangedSubtree reports whether the directory n needs no walk, because old still describes all below it.
func (w *walker) isUnchangedSubtree(n, old *node) bool {
	return w.isPartial && old != nil && old.dir != nil && old.gap == "" && !old.dir.isStale &&
		isSameVersion(&old.stat, &n.stat)
}

// watchDirectory returns the token for a listing of dir that starts now. n is the node of dir, and old may be nil.
func (w *walker) watchDirectory(dir platform.Dir, n, old *node) dirwatch.Token {
	var previous dirwatch.Token
	if old != nil && old.dir != nil && old.stat.ID == n.stat.ID {
		previous = old.dir.token
	}
	if w.tracker == nil || w.deferral.isActive() {
		return previous
	}
	if previous.IsWatched() {
		return previous.Renew()
	}
	token := w.tracker.Add(dir)
	// A change between the stat of n and the start of the watch has raised no event.
	stat, err := dir.Stat(".")
	if err != nil || !isSameVersion(&stat, &n.stat) {
		return dirwatch.Token{}
	}
	return token
}

var fingerprintSeed = maphash.MakeSeed()

// hashListing returns a hash of the names and versions in d.
func (d *directory) hashListing() (sum uint64) {
	type fileKey struct {
		name         string
		size         int64
		mtime, ctime platform.Time
	}
	for index := range d.nodes {
		n := &d.nodes[index]
		key := fileKey{name: n.name, size: n.stat.Size, mtime: n.stat.Mtime, ctime: n.stat.Ctime}
		sum += maphash.Comparable(fingerprintSeed, key)
	}
	return sum + 1
}

// Probe returns a fingerprint of what a scan with request would find changed, or 0 if that is nothing. It copies and
// records nothing, but starts the watch if request.MaxWatchAge allows one.
func (s *Scanner) Probe(ctx context.Context, request Request) (fingerprint uint64, err error) {
	if err := s.acquire(ctx); err != nil {
		return 0, err
	}
	defer s.release()
	if err := s.load(); err != nil {
		return 0, err
	}
	current := &scan{scanner: s, request: &request}
	_, fingerprint = current.buildTree(ctx)
	return fingerprint, ctx.Err()
}
