package journal

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// ErrLocked reports that another process is the workspace's writer.
var ErrLocked = errors.New("another stet process is writing this workspace's history")

// Writer appends to a workspace's history. Its methods are safe for concurrent use.
type Writer struct {
	Workspace   *store.Workspace
	Tree        *store.Tree // nil if the workspace no longer exists
	Roots       *store.RootSet
	Stats       *store.StatsCache
	ManifestDir platform.Dir

	fileLock   *flock.Flock
	observer   Observer
	maintainer Maintainer
	recovery   Recovery

	checkpointMu sync.Mutex // serializes checkpoints
	syncMu       sync.Mutex // serializes syncs
	// urgentCount counts the changes that a caller's fsync must wait for, and syncedCount those that are durable.
	urgentCount, syncedCount atomic.Int64
	syncRequests             chan struct{} // wakes RunSyncLoop

	mu           sync.Mutex // guards the rest, and every Txn and Intent
	recent       recentTxns
	unflushedTxn *Txn // the only transaction with buffered done records
	openTxns     map[format.TxnID]*Txn
	updatedTxns  map[format.TxnID]format.SessionID // see TakeUpdatedTxns
	markers      map[format.TxnID]*recoveryMarker
	dirty        map[format.TxnID]*dirtySet
	onlyTxn      format.TxnID // the newest transaction, if it is also the oldest
	buffer       []byte       // reused to encode records
	isClosed     bool
}

// OpenWriter takes the lock of ws, or fails with [ErrLocked], and recovers what an earlier writer left unfinished.
// tree is nil if the workspace no longer exists. observer may be nil.
func OpenWriter(ws *store.Workspace, tree *store.Tree, observer Observer) (*Writer, error) {
	if observer == nil {
		observer = noopObserver{}
	}
	w := &Writer{
		Workspace:    ws,
		Tree:         tree,
		fileLock:     flock.New(ws.LockPath()),
		observer:     observer,
		maintainer:   noopMaintainer{},
		syncRequests: make(chan struct{}, 1),
		openTxns:     map[format.TxnID]*Txn{},
		updatedTxns:  map[format.TxnID]format.SessionID{},
		markers:      map[format.TxnID]*recoveryMarker{},
		dirty:        map[format.TxnID]*dirtySet{},
	}
	isLocked, err := w.fileLock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the store: %w", err)
	}
	if !isLocked {
		return nil, ErrLocked
	}
	if err := w.openStore(); err != nil {
		return nil, errors.Join(fmt.Errorf("open the store: %w", err), w.fileLock.Unlock())
	}
	w.recent = newRecentTxns(max(w.Stats.Get().Last, format.Now()))
	w.recoverMarkedTxns()
	w.Roots.FillReserve()
	return w, nil
}

func (w *Writer) openStore() (err error) {
	w.Roots, err = w.Workspace.OpenRoots(w.Tree)
	if err != nil {
		return err
	}
	w.ManifestDir, err = w.Roots.Primary.Dir.OpenDir(store.ManifestsDir)
	if err != nil {
		w.Roots.Close()
		return err
	}
	w.Stats = w.Roots.OpenStats()
	return nil
}

// SetMaintainer must be called before the writer is used concurrently.
func (w *Writer) SetMaintainer(maintainer Maintainer) { w.maintainer = maintainer }

// Active reports that a filesystem call has arrived, so that background work is throttled. It is cheap.
func (w *Writer) Active() { w.maintainer.MarkActive() }

// StagingName is [RootSet.StagingName].
func (w *Writer) StagingName() string { return w.Roots.StagingName() }

// CreateScratchFile creates an empty file in the store, on the workspace's mount if possible. The caller renames or
// removes it. After a crash, the next writer removes it.
func (w *Writer) CreateScratchFile() (platform.File, store.PathAt, error) {
	at := store.PathAt{Dir: w.getWorkspaceMountRoot().Dir, Name: format.NewID() + store.PartSuffix}
	f, err := store.CreateFile(at.Dir, at.Name)
	return f, at, err
}

// getWorkspaceMountRoot returns the object root on the workspace's mount, or else the primary root.
func (w *Writer) getWorkspaceMountRoot() *store.ObjectRoot {
	return cmp.Or(w.Roots.Near, w.Roots.Primary)
}

// Flush writes all that is buffered, so that readers see the current history.
func (w *Writer) Flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	err := w.flushLocked()
	for _, t := range w.openTxns {
		t.notifyFlushedLocked()
	}
	w.saveStatsLocked()
	return err
}

// flushLocked writes the buffered done records.
func (w *Writer) flushLocked() error {
	if w.unflushedTxn == nil {
		return nil
	}
	return w.unflushedTxn.writeLocked()
}

func (w *Writer) saveStatsLocked() {
	if !w.isClosed {
		w.Stats.Save()
	}
}

// EndTransactions calls [Txn.Close] on every open transaction.
func (w *Writer) EndTransactions() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, t := range w.openTxns {
		t.isClosed = true
		t.endIfIdleLocked()
	}
}

// Close ends the open transactions, makes them durable and releases the workspace's lock.
func (w *Writer) Close() error {
	if w.IsClosed() {
		return errWriterClosed
	}
	w.EndTransactions()
	err := w.Checkpoint()
	w.Roots.RemoveEmpty()
	w.checkpointMu.Lock()
	defer w.checkpointMu.Unlock()
	w.syncMu.Lock()
	defer w.syncMu.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.saveStatsLocked()
	return errors.Join(err, w.releaseLocked())
}

// CloseWithoutFlush releases the workspace's lock and writes nothing. It leaves the store as a crash would.
func (w *Writer) CloseWithoutFlush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.releaseLocked()
}

var errWriterClosed = errors.New("the store has been closed")

func (w *Writer) releaseLocked() error {
	if w.isClosed {
		return errWriterClosed
	}
	w.isClosed = true
	w.Stats.Close()
	w.ManifestDir.Close()
	w.Roots.Close()
	return w.fileLock.Unlock()
}

// IsClosed reports whether the writer has released the workspace's lock.
func (w *Writer) IsClosed() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.isClosed
}
