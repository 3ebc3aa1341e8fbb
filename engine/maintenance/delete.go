package maintenance

import (
	"errors"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// entryFilter returns the predicate that selects entries of manifest. A nil entryFilter selects the transaction as
// a whole.
type entryFilter func(manifest *format.Manifest) func(*format.Entry) bool

// deleteContent deletes the content of the entries of the transaction id that filter selects and that are no newer
// than asOf. If reason is empty, it only counts them.
func (t *task) deleteContent(
	id format.TxnID, filter entryFilter, asOf format.Timestamp, reason format.RemovalReason,
) (result PurgedTxn, err error) {
	if err := t.throttle(); err != nil {
		return result, err
	}
	manifest, err := t.workspace.OpenManifest(id)
	if err != nil {
		return result, err
	}
	defer manifest.Close()
	isComplete := filter == nil && manifest.LastEntryTime <= asOf && !t.writer.IsOpen(id)
	result = PurgedTxn{ID: id, Time: manifest.Time, IsComplete: isComplete}
	isSelected := func(*format.Entry) bool { return true }
	if filter != nil {
		isSelected = filter(manifest)
	}
	isDryRun := reason == ""
	var batch []*format.Entry
	counted := seqSet{}
	for entry := range manifest.EntriesAndResults() {
		if !hasStoredContent(entry) || entry.Time > asOf || !isSelected(entry) {
			continue
		}
		if !counted.contains(entry.Seq.SourceSeq()) { // a capture and the result of its entry count as one file
			counted.add(entry.Seq)
			result.Files++
			result.Bytes += entry.Before.Size
		}
		if !isDryRun {
			batch = append(batch, entry)
		}
		if len(batch) == batchSize {
			if err := t.deleteObjects(id, batch, false, reason); err != nil {
				return result, err
			}
			batch = nil
		}
	}
	if isDryRun || len(batch) == 0 && !isComplete {
		return result, nil
	}
	return result, t.deleteObjects(id, batch, isComplete, reason)
}

// deleteObjects records the removal of entries, or of the whole transaction id if isComplete, and then deletes the
// objects. If the disk is too full for the records, it deletes first.
func (t *task) deleteObjects(
	id format.TxnID, entries []*format.Entry, isComplete bool, reason format.RemovalReason,
) error {
	if err := t.throttle(); err != nil {
		return err
	}
	var records []format.Record
	if isComplete {
		records = append(records, format.NewRemovalRecord(0, reason))
	} else {
		for _, entry := range entries {
			records = append(records, format.NewRemovalRecord(entry.Seq, reason))
		}
	}
	return t.writer.WithRecoveryMarker(id, func() error {
		appendErr := t.writer.AppendRecords(id, records...)
		if appendErr != nil && !platform.IsDiskFull(appendErr) {
			return appendErr
		}
		err := t.unlinkObjects(id, entries, isComplete)
		if appendErr != nil {
			t.remover.PruneHashIndexes()
			err = errors.Join(err, t.writer.AppendRecords(id, records...))
		}
		return err
	})
}

// unlinkObjects removes the objects of entries, and the object directories of the transaction id if isComplete.
func (t *task) unlinkObjects(id format.TxnID, entries []*format.Entry, isComplete bool) (err error) {
	for _, root := range t.writer.Roots.List() {
		stat, statErr := root.Objects.Stat(string(id))
		if statErr == nil && stat.Mode&0o700 != 0o700 {
			_ = root.Objects.Chmod(string(id), 0o700)
		}
	}
	dirs := t.writer.Roots.OpenObjectDirs(id)
	defer dirs.Close()
	for _, entry := range entries {
		err = errors.Join(err, t.remover.RemoveEntry(dirs, entry))
		t.countProgress()
	}
	if isComplete && !t.writer.IsOpen(id) {
		err = errors.Join(err, t.remover.RemoveDirs(dirs))
	}
	return err
}

// finishDeletion prunes the hash indexes, updates the statistics, and logs event with the IDs and size of txns.
func (t *task) finishDeletion(event store.Event, txns []PurgedTxn) error {
	t.remover.PruneHashIndexes()
	oldest := findOldestStoredTime(t.workspace)
	t.writer.Stats.Update(func(stats *store.UsageStats) { stats.Oldest = oldest })
	t.includeOpenTransactions()
	t.writer.Roots.FillReserve()
	if len(txns) == 0 {
		return nil
	}
	for _, txn := range txns {
		event.Txns = append(event.Txns, txn.ID)
		event.Bytes += txn.Bytes
	}
	return t.workspace.AppendEvent(event)
}
