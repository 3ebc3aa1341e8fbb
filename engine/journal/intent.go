package journal

import (
	"slices"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
	"stet/platform/failpoint"
)

// maxBufferedDoneRecords bounds Txn.bufferedDone.
const maxBufferedDoneRecords = 64

// Intent is a recorded change that awaits its outcome. Its owner calls either Abort once or Commit any number of
// times, and never concurrently.
type Intent struct {
	txn        *Txn
	seq        format.Seq
	isRecorded bool
	// onCommit is the function that [TxnObserver.EntryCommitted] returned.
	onCommit func(after *format.State)

	// The first commit clears the rest, to bound the memory of a long transaction.
	entry     *format.Entry
	caller    *platform.Process
	objectDir *store.ObjectDir // nil for an entry without an object
	original  *platform.File   // the captured file, if it becomes the object by a move or a link
}

// Object returns the ID of the content that the intent captured.
func (i *Intent) Object() format.ObjectID { return format.ObjectID{Txn: i.txn.ID, Seq: i.seq} }

// Before returns the entry's Before. It is nil for a new name, and after Commit.
func (i *Intent) Before() *format.State {
	if i.entry == nil {
		return nil
	}
	return i.entry.Before
}

// HasHappened is [format.Entry.HasHappened] for the intent's entry. It is true after Commit.
func (i *Intent) HasHappened(current *platform.Stat) bool {
	return i.entry == nil || i.entry.HasHappened(current)
}

// Commit records that the operation happened and left the file after at the entry's path; after is nil for no file.
// A later call updates that state. The record is buffered: after a crash, recovery infers it from the file.
func (i *Intent) Commit(after *platform.Stat) {
	t, w := i.txn, i.txn.writer
	object := i.isolateObject()
	record := format.DoneRecord{Seq: i.seq, After: format.StateOf(after)}
	w.mu.Lock()
	defer w.mu.Unlock()
	mayNeedResult := t.Kind == format.TxnCommand
	if i.entry != nil {
		if object.revisedBefore != nil {
			i.reviseLocked(object.revisedBefore)
		}
		mayNeedResult = mayNeedResult || i.entry.Merged
		i.markObjectDirtyLocked(object.isCopied)
		i.finishFirstCommitLocked(object.allocatedBytes)
	}
	if i.onCommit != nil {
		i.onCommit(record.After)
	}
	if record.After != nil && mayNeedResult {
		w.updatedTxns[t.ID] = t.Session
	}
	t.bufferDoneLocked(record)
	t.endIfIdleLocked()
}

// CommitAt is [Intent.Commit] with the current status of at.
func (i *Intent) CommitAt(at store.PathAt) {
	after, _ := at.Stat()
	i.Commit(after)
}

// Abort records that the operation did not happen, and removes what was captured for it.
func (i *Intent) Abort() {
	t := i.txn
	if i.original != nil {
		_ = i.original.Close()
	}
	var discardErr, writeErr error
	if i.objectDir != nil && i.entry.Method != format.Moved {
		discardErr = failpoint.Run(stepDiscard, func() error { return i.objectDir.Discard(i.entry) })
	}
	t.writer.mu.Lock()
	defer t.writer.mu.Unlock()
	if i.isRecorded {
		writeErr = t.writeLocked(format.Record{Drop: &format.DropRecord{Seq: i.seq}})
	}
	if discardErr != nil || writeErr != nil {
		t.requireRecoveryLocked()
	}
	t.pendingCount--
	t.endIfIdleLocked()
}

// reviseLocked writes the entry again, with before as the state of its object.
func (i *Intent) reviseLocked(before *format.State) {
	i.entry.Before, i.entry.Revised = before, true
	if i.txn.writeLocked(format.Record{Entry: i.entry}) != nil {
		i.txn.requireRecoveryLocked()
	}
}

// finishFirstCommitLocked counts the entry, whose object takes allocatedBytes, and releases it.
func (i *Intent) finishFirstCommitLocked(allocatedBytes int64) {
	t, w := i.txn, i.txn.writer
	if i.objectDir != nil {
		w.Stats.AddUsage(i.objectDir.Root, allocatedBytes)
	}
	w.maintainer.NotifyEntryCommitted()
	i.onCommit = t.observer.EntryCommitted(i.entry, i.caller)
	t.lastEntryTime = max(t.lastEntryTime, i.entry.Time)
	t.pendingCount--
	i.entry, i.caller, i.objectDir = nil, nil, nil
}

// bufferDoneLocked buffers record in place of an earlier one for the same entry.
func (t *Txn) bufferDoneLocked(record format.DoneRecord) {
	w := t.writer
	if previous := w.unflushedTxn; previous != t {
		if w.flushLocked() != nil {
			previous.requireRecoveryLocked()
		}
		w.unflushedTxn = t
		w.requestSync()
	}
	t.bufferedDone = slices.DeleteFunc(t.bufferedDone, func(d format.DoneRecord) bool { return d.Seq == record.Seq })
	t.bufferedDone = append(t.bufferedDone, record)
	if len(t.bufferedDone) > maxBufferedDoneRecords {
		_ = w.flushLocked() // the next write retries
	}
}

// statAllocatedSize returns the disk space of the intent's object, or 0 if it has none or is committed.
func (i *Intent) statAllocatedSize() int64 {
	if i.objectDir == nil {
		return 0
	}
	st, err := i.objectDir.Stat(i.entry.ObjectNames()[0])
	if err != nil {
		return 0
	}
	return store.AllocatedSize(&st)
}

// markDirtyLocked adds the intent's manifest and object directory to the dirty set, and returns the set.
func (i *Intent) markDirtyLocked() *dirtySet {
	w := i.txn.writer
	dirty := w.markDirtyLocked(i.txn.ID)
	if i.objectDir != nil {
		dirty.paths.ForRoot(i.objectDir.Root).AddDir(i.objectDir.RelativePath())
	}
	if !i.entry.Housekeeping {
		dirty.isUrgent = true
		w.urgentCount.Add(1)
	}
	return dirty
}

// markCopyDirtyLocked is markDirtyLocked, and also adds the new file name in the object directory.
func (i *Intent) markCopyDirtyLocked(name string) {
	i.markDirtyLocked().paths.ForRoot(i.objectDir.Root).AddFile(i.objectDir.RelativePath() + "/" + name)
}

// markObjectDirtyLocked schedules the sync of a moved or linked object. isCopied is true if a copy replaced it.
func (i *Intent) markObjectDirtyLocked(isCopied bool) {
	e, marker := i.entry, i.txn.marker
	if !e.Method.StoresOriginal() {
		return
	}
	if isCopied {
		i.markCopyDirtyLocked(i.seq.ObjectName())
	} else {
		// The object's name was created after its record, so a sync may have come in between.
		i.markDirtyLocked()
	}
	isWrittenBack := e.Time.Std().Sub(e.Before.Ctime.Std()) > writebackDelay
	if marker == nil || e.Before.Size == 0 || isWrittenBack {
		return
	}
	if marker.unsyncedData == nil {
		marker.unsyncedData = store.SyncSet{}
	}
	list := marker.unsyncedData.ForRoot(i.objectDir.Root)
	if !list.SyncFilesystem {
		list.AddFile(i.objectDir.RelativePath() + "/" + i.seq.ObjectName())
	}
}
