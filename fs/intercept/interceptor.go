package intercept

import (
	"sync"
	"sync/atomic"

	"stet/engine/format"
	"stet/engine/journal"
	"stet/engine/store"
	"stet/platform"
	"stet/policy"
)

// Interceptor applies the rules to one workspace. Its methods are safe for concurrent use.
type Interceptor struct {
	writer *journal.Writer
	selfID platform.FileID

	sessions     sessionTable
	processes    processCache
	txns         txnTable
	files        fileTable
	handles      handleTable
	provenance   provenanceTable
	inodes       inodeRemap
	outsidePaths outsidePathLog
	swapMutex    sync.RWMutex // excludes opens while a large file is replaced by an empty one
	mount        atomic.Pointer[attachedMount]

	trackerMutex sync.Mutex
	tracker      Tracker // nil until a guard attaches one
}

// New returns an interceptor that records through w. self identifies stet's own executable, which records its
// changes itself, so its calls outside a mount are not intercepted.
func New(w *journal.Writer, self platform.FileID) *Interceptor {
	i := &Interceptor{writer: w, selfID: self, processes: newProcessCache()}
	i.sessions.runs = map[platform.PID]*Session{}
	i.sessions.bindings.Store(new([]*binding))
	i.txns.byKey = map[txnKey]*txn{}
	i.files.byID = map[platform.FileID]*fileState{}
	i.handles.open = map[*Handle]struct{}{}
	i.provenance.byFile = map[platform.FileID]policy.Provenance{}
	i.provenance.byDirectory = map[format.Path]policy.Provenance{}
	return i
}

// Tree returns the workspace.
func (i *Interceptor) Tree() *store.Tree { return i.writer.Tree }

// HiddenName returns a name in the workspace's top directory that a mount must not show, or "".
func (i *Interceptor) HiddenName() string { return i.writer.StagingName() }

// MarkActive tells background work that a request is being served.
func (i *Interceptor) MarkActive() { i.writer.Active() }

// Sync makes the captures and records so far durable. It precedes a caller's fsync.
func (i *Interceptor) Sync() error { return i.writer.Sync() }

// Flush writes the outcome of every finished operation to the manifests.
func (i *Interceptor) Flush() error {
	i.flushPending()
	return i.writer.Flush()
}

// flushPending records the outcome of pending calls and the status of open files.
func (i *Interceptor) flushPending() {
	if tracker := i.getTracker(); tracker != nil {
		tracker.Flush()
	}
	for _, h := range i.handles.list() {
		h.flushStatus()
	}
}

// CloseTransactions ends every open transaction, so that later changes start new ones. It must precede an undo, or
// anything else that treats a transaction as finished.
func (i *Interceptor) CloseTransactions() { i.closeTransactionsIf(func(*txn) bool { return true }) }

func (i *Interceptor) closeTransactionsIf(isSelected func(*txn) bool) {
	i.flushPending()
	for _, t := range i.txns.removeIf(isSelected) {
		t.close()
	}
}

// Close ends all transactions. No front end may be running.
func (i *Interceptor) Close() {
	i.endTracking(nil)
	i.CloseTransactions()
	i.processes.clear()
}

// MountOptions tell a front end where to serve an [Interceptor]. Each front end has a function Mount that takes both
// and returns a [Mount] once it serves requests, or an error that names the cause and the fix.
type MountOptions struct {
	Point  string // the workspace itself, or a separate view
	Source string // what the mount table shows as the source; the type is fuse.stet
}

// Mount is a running front end.
type Mount interface {
	// Invalidate drops the cached state of paths, which the server has changed in the backing directory. A directory
	// includes its descendants.
	// With notifyWatchers, it also raises file events in the mount, where the front end can.
	Invalidate(paths []format.Path, notifyWatchers bool)
	// Unmount fails with EBUSY while a process is inside, unless force is set.
	Unmount(force bool) error
	// Done is closed when the mount has ended, for any reason.
	Done() <-chan struct{}
}
