package journal

import (
	"errors"

	"stet/engine/format"
	"stet/engine/store"
)

// Result is the content that Entry left in its file.
type Result struct {
	Entry   *format.Entry
	Content []byte
}

// StoreResults adds results to the transaction id, open or ended. The caller must exclude maintenance.
func (w *Writer) StoreResults(id format.TxnID, results []Result) error {
	return w.WithRecoveryMarker(id, func() (err error) {
		dir := store.ObjectDir{Root: w.Roots.Primary, Txn: id}
		dir.Dir, err = store.OpenOrCreateDir(dir.Root.Objects, string(id))
		if err != nil {
			return err
		}
		defer dir.Close()
		records := make([]format.Record, len(results))
		for index, result := range results {
			records[index].Result = format.NewResult(result.Entry)
		}
		// The records come first, so that a crash leaves no object that recovery would list as found.
		if err := w.AppendRecords(id, records...); err != nil {
			return err
		}
		var errs []error
		for index, result := range results {
			seq := records[index].Result.Seq
			if err := w.writeResult(dir, seq.ObjectName(), result.Content); err != nil {
				errs = append(errs, err, w.AppendRecords(id, format.Record{Drop: &format.DropRecord{Seq: seq}}))
			}
		}
		return errors.Join(errs...)
	})
}

func (w *Writer) writeResult(dir store.ObjectDir, name string, content []byte) error {
	temporaryName := name + store.PartSuffix
	err := store.WriteFile(dir.Dir, temporaryName, content)
	if err == nil {
		err = dir.Rename(temporaryName, dir.Dir, name, 0)
	}
	if err != nil {
		_ = dir.Unlink(temporaryName)
		return err
	}
	stat, statErr := dir.Stat(name)
	w.mu.Lock()
	defer w.mu.Unlock()
	if statErr == nil {
		w.Stats.AddUsage(dir.Root, store.AllocatedSize(&stat))
	}
	paths := w.markDirtyLocked(dir.Txn).paths.ForRoot(dir.Root)
	paths.AddDir(store.ObjectsDir)
	paths.AddDir(dir.RelativePath())
	paths.AddFile(dir.RelativePath() + "/" + name)
	if marker := w.markers[dir.Txn]; marker != nil {
		marker.hasNewObjects = true
	}
	return nil
}

// TakeUpdatedTxns returns each transaction that has recorded a new After since it was last returned. With a session,
// it returns that session's, open or not. Without one, it returns all that have ended.
func (w *Writer) TakeUpdatedTxns(session format.SessionID) (ids []format.TxnID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, txnSession := range w.updatedTxns {
		if session == "" && w.openTxns[id] == nil || session != "" && txnSession == session {
			ids = append(ids, id)
			delete(w.updatedTxns, id)
		}
	}
	return ids
}

// MarkUpdated makes [Writer.TakeUpdatedTxns] return ids again, to a call without a session.
func (w *Writer) MarkUpdated(ids ...format.TxnID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, id := range ids {
		w.updatedTxns[id] = ""
	}
}
