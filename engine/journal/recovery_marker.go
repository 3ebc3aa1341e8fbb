package journal

import (
	"os"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// recoveryMarker is the state of a file in RecoveryMarkersDir, which makes the next writer recover a transaction.
// A checkpoint removes the file once refCount is 0 and the transaction is durable.
type recoveryMarker struct {
	refCount      int
	hasNewObjects bool // the file moves to UnfinalizedDir instead of being removed
	isInNearRoot  bool // a near root has a marker file too
	// unsyncedData holds the moved or linked objects that were written less than writebackDelay before their capture.
	unsyncedData store.SyncSet
}

// acquireMarkerLocked keeps a recovery marker for the transaction id until the matching releaseMarkerLocked.
func (w *Writer) acquireMarkerLocked(id format.TxnID, floor store.ReserveFloor) (*recoveryMarker, error) {
	if w.isClosed {
		return nil, os.ErrClosed
	}
	marker := w.markers[id]
	if marker == nil {
		err := w.Workspace.WithReserve(floor, func() error { return createMarkerFile(w.Roots.Primary, id) })
		if err != nil {
			return nil, err
		}
		marker = &recoveryMarker{}
		w.markers[id] = marker
	}
	marker.refCount++
	return marker, nil
}

func (w *Writer) releaseMarkerLocked(marker *recoveryMarker) {
	marker.refCount--
	w.requestSync()
}

func createMarkerFile(root *store.ObjectRoot, id format.TxnID) error {
	dir, err := root.Dir.OpenDir(store.RecoveryMarkersDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	return store.WriteFile(dir, string(id), nil)
}

// removeMarkerFilesLocked removes the files of marker, which belongs to the transaction id.
func (w *Writer) removeMarkerFilesLocked(id format.TxnID, marker *recoveryMarker) error {
	name, primary := string(id), w.Roots.Primary
	for _, root := range w.Roots.List() {
		if marker.isInNearRoot && root != primary {
			_ = root.WithSubdir(store.RecoveryMarkersDir, func(dir platform.Dir) error { return dir.Unlink(name) })
		}
	}
	return primary.WithSubdir(store.RecoveryMarkersDir, func(dir platform.Dir) error {
		if !marker.hasNewObjects {
			return store.IgnoreNotExist(dir.Unlink(name))
		}
		defer w.maintainer.NotifyTxnDurable(id)
		return primary.WithSubdir(store.UnfinalizedDir, func(destination platform.Dir) error {
			return store.IgnoreNotExist(dir.Rename(name, destination, name, 0))
		})
	})
}

// HasRecoveryMarker reports whether this writer holds a recovery marker for the transaction id.
func (w *Writer) HasRecoveryMarker(id format.TxnID) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.markers[id] != nil
}

// WithRecoveryMarker calls modify, a change to the transaction id that recovery must complete or revert if it is
// interrupted.
func (w *Writer) WithRecoveryMarker(id format.TxnID, modify func() error) error {
	w.mu.Lock()
	marker, err := w.acquireMarkerLocked(id, store.FloorRecovery)
	w.mu.Unlock()
	if err != nil && !platform.IsDiskFull(err) { // on a full disk, modify may be what frees space
		return err
	}
	err = modify()
	if marker != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.releaseMarkerLocked(marker)
	}
	return err
}
