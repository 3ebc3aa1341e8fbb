package journal

import (
	"context"
	"fmt"
	"time"

	"stet/engine/format"
	"stet/engine/store"
)

const (
	// syncDelay is the time from a change to its sync, which then completes within a second of the change.
	syncDelay = 700 * time.Millisecond
	// writebackDelay is how long the kernel may keep a file's data only in memory.
	writebackDelay = 35 * time.Second
)

// dirtySet is what one transaction has changed since its last sync.
type dirtySet struct {
	paths    store.SyncSet
	isUrgent bool // it includes more than housekeeping, so Sync must wait for it
}

// markDirtyLocked adds the manifest of the transaction id to its dirty set, and returns the set.
func (w *Writer) markDirtyLocked(id format.TxnID) *dirtySet {
	dirty := w.dirty[id]
	if dirty == nil {
		dirty = &dirtySet{paths: store.SyncSet{}}
		dirty.paths.ForRoot(w.Roots.Primary).AddFile(store.ManifestsDir + "/" + id.ManifestName())
		w.dirty[id] = dirty
		w.requestSync()
	}
	return dirty
}

// requestSync wakes RunSyncLoop. It never blocks.
func (w *Writer) requestSync() {
	select {
	case w.syncRequests <- struct{}{}:
	default:
	}
}

// RunSyncLoop makes each change durable within a second, until ctx ends. While nothing changes it has no timer.
func (w *Writer) RunSyncLoop(ctx context.Context) {
	var previousTimestamp format.Timestamp
	var postponedAt time.Time
	isIdleOrOverdue := func() bool {
		timestamp := w.Stats.Get().Last
		isDue := timestamp == previousTimestamp || !postponedAt.IsZero() && time.Since(postponedAt) > writebackDelay
		previousTimestamp = timestamp
		if isDue {
			postponedAt = time.Time{}
		} else if postponedAt.IsZero() {
			postponedAt = time.Now()
		}
		return isDue
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.syncRequests:
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(syncDelay):
		}
		_ = w.runCheckpoint(isIdleOrOverdue) // a failure requests another sync
	}
}

// Sync makes every record and object durable, except housekeeping. It returns at once if they already are.
func (w *Writer) Sync() error {
	if w.syncedCount.Load() >= w.urgentCount.Load() {
		return nil
	}
	return w.syncDirty(func(dirty *dirtySet) bool { return dirty.isUrgent })
}

// syncDirty syncs the dirty sets that filter accepts, which must include the urgent ones.
func (w *Writer) syncDirty(filter func(*dirtySet) bool) error {
	w.syncMu.Lock()
	defer w.syncMu.Unlock()
	w.mu.Lock()
	if w.isClosed {
		w.mu.Unlock()
		return nil
	}
	_ = w.flushLocked() // recovery can infer an outcome from the file itself
	urgentCount := w.urgentCount.Load()
	paths, selected := store.SyncSet{}, map[format.TxnID]*dirtySet{}
	for id, dirty := range w.dirty {
		if filter(dirty) {
			paths.Merge(dirty.paths)
			selected[id] = dirty
			delete(w.dirty, id)
		}
	}
	w.mu.Unlock()

	err := paths.Sync()
	if err == nil {
		w.syncedCount.Store(urgentCount)
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, failed := range selected {
		dirty := w.markDirtyLocked(id)
		dirty.paths.Merge(failed.paths)
		dirty.isUrgent = dirty.isUrgent || failed.isUrgent
	}
	return fmt.Errorf("sync the store: %w", err)
}

// Checkpoint makes everything durable, and then removes the recovery markers of the transactions that have ended.
func (w *Writer) Checkpoint() error { return w.runCheckpoint(func() bool { return true }) }

// runCheckpoint is Checkpoint. If the data of moved files needs a sync of a whole filesystem, which slows other
// programs down, it postpones that unless canSyncFilesystem returns true. That is called with w.mu held.
func (w *Writer) runCheckpoint(canSyncFilesystem func() bool) error {
	w.checkpointMu.Lock()
	defer w.checkpointMu.Unlock()
	if err := w.syncDirty(func(*dirtySet) bool { return true }); err != nil {
		return err
	}
	if w.IsClosed() {
		return nil
	}
	err := w.syncObjectData(canSyncFilesystem)

	w.mu.Lock()
	defer w.mu.Unlock()
	// The counters are saved first: without a marker, readers trust their last timestamp.
	w.saveStatsLocked()
	for id, marker := range w.markers {
		isDurable := marker.refCount == 0 && marker.unsyncedData == nil && w.dirty[id] == nil
		if isDurable && w.removeMarkerFilesLocked(id, marker) == nil {
			delete(w.markers, id)
		}
	}
	return err
}

// syncObjectData syncs the unsyncedData of every marker. If that fails or is postponed, the markers keep it.
// The caller holds w.checkpointMu.
func (w *Writer) syncObjectData(canSyncFilesystem func() bool) error {
	w.mu.Lock()
	w.saveStatsLocked()
	paths, selected := store.SyncSet{}, map[*recoveryMarker]store.SyncSet{}
	for _, marker := range w.markers {
		if marker.unsyncedData != nil {
			paths.Merge(marker.unsyncedData)
			selected[marker] = marker.unsyncedData
			marker.unsyncedData = nil
		}
	}
	isPostponed := paths.NeedsFilesystemSync() && !canSyncFilesystem()
	w.mu.Unlock()
	if len(paths) == 0 {
		return nil
	}
	var err error
	if !isPostponed {
		err = paths.Sync()
		if err == nil {
			return nil
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for marker, unsynced := range selected {
		unsynced.Merge(marker.unsyncedData)
		marker.unsyncedData = unsynced
	}
	w.requestSync()
	return err
}
