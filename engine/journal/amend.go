package journal

import (
	"fmt"
	"os"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// AppendRecords appends records to the manifest of the transaction id, open or ended. If the first is a hash record,
// all must be, and likewise for a result.
func (w *Writer) AppendRecords(id format.TxnID, records ...format.Record) error {
	lines, err := encodeRecords(nil, records)
	if err != nil || len(records) == 0 {
		return err
	}
	keepsSummary := records[0].Hash != nil || records[0].Result != nil
	w.mu.Lock()
	defer w.mu.Unlock()
	if t := w.openTxns[id]; t != nil {
		t.hasUnobservedRecords = t.hasUnobservedRecords || !keepsSummary
		return t.writeLocked(records...)
	}
	f, err := w.ManifestDir.Open(id.ManifestName(), os.O_RDWR, 0)
	if err != nil {
		return fmt.Errorf("open %s: %w", w.Workspace.ManifestPath(id), err)
	}
	defer func() { _ = f.Close() }()
	size, err := format.TruncateTornLine(f)
	switch {
	case err != nil:
	case keepsSummary: // these records can wait for free space, so they use none of the reserve
		err = w.observer.ObserveHashAppend(id, func() error {
			return w.appendLinesLocked(f, size, lines, stepAmend, store.ReserveFileCount)
		})
	default:
		err = w.appendLinesLocked(f, size, lines, stepAmend, store.FloorRecovery)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", w.Workspace.ManifestPath(id), err)
	}
	w.markDirtyLocked(id)
	return nil
}

// RecordOutcome records that the entry id, of any transaction, left the file after at its path. after is nil for
// no file.
func (w *Writer) RecordOutcome(id format.ObjectID, after *platform.Stat) error {
	if !format.IsValidID(string(id.Txn)) {
		return fmt.Errorf("record the outcome of entry %d: %q is not the ID of a transaction", id.Seq, id.Txn)
	}
	defer w.MarkUpdated(id.Txn)
	return w.AppendRecords(id.Txn, format.Record{Done: &format.DoneRecord{Seq: id.Seq, After: format.StateOf(after)}})
}

// ReplaceManifest calls replace while nothing can append to the manifest of id. replace renames a new file over the
// manifest, and returns that file and its size. If the transaction is open, it continues in the new file, and
// *newFile becomes the old one. The caller closes *newFile in either case.
func (w *Writer) ReplaceManifest(
	id format.TxnID, replace func() (newFile *platform.File, size int64, err error),
) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	newFile, size, err := replace()
	if err != nil {
		return err
	}
	if t := w.openTxns[id]; t != nil {
		t.manifest, *newFile = *newFile, t.manifest
		t.manifestSize = size
		t.hasUnobservedRecords = true
	}
	return nil
}

// Discard deletes the manifest and the objects of the ended transaction id, which was a self-test of the mount. It
// does not wait for maintenance, because that would delay the start of a session.
func (w *Writer) Discard(id format.TxnID) error {
	w.mu.Lock()
	if !format.IsValidID(string(id)) || w.openTxns[id] != nil {
		w.mu.Unlock()
		return fmt.Errorf("discard %q: not a closed transaction", id)
	}
	marker, err := w.acquireMarkerLocked(id, store.FloorRecovery)
	if err != nil {
		w.mu.Unlock()
		return err
	}
	err = w.ManifestDir.Unlink(id.ManifestName())
	w.mu.Unlock()

	if err == nil {
		dirs := w.Roots.OpenObjectDirs(id)
		err = store.NewObjectRemover(w.Roots, w.Stats).RemoveDirs(dirs)
		dirs.Close()
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.dirty, id)
	marker.refCount--
	if err == nil && w.removeMarkerFilesLocked(id, &recoveryMarker{isInNearRoot: marker.isInNearRoot}) == nil {
		delete(w.markers, id)
	}
	if w.onlyTxn == id {
		w.Stats.Update(func(stats *store.UsageStats) { stats.Oldest = 0 })
	}
	return err
}
