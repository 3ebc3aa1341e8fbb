package journal

import (
	"fmt"
	"syscall"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// Record records the intent of a change that needs no object. caller may be nil. Equal processes must be passed as
// the same pointer, here and in every other method of Txn.
func (t *Txn) Record(e format.Entry, caller *platform.Process) (*Intent, error) {
	intent := t.newIntent(e, caller)
	if err := t.writeEntry(intent); err != nil {
		intent.Abort()
		return nil, err
	}
	return intent, nil
}

// RecordAction records e for the path at, calls action, which destroys no content, and commits or aborts the entry.
func (t *Txn) RecordAction(e format.Entry, caller *platform.Process, at store.PathAt, action func() error) error {
	e.Path = at.Path
	intent, err := t.Record(e, caller)
	if err != nil {
		return err
	}
	if err := action(); err != nil {
		intent.Abort()
		return err
	}
	intent.CommitAt(at)
	return nil
}

// newIntent assigns e its sequence number, and keeps the transaction open until the intent has an outcome.
func (t *Txn) newIntent(e format.Entry, caller *platform.Process) *Intent {
	t.writer.Active()
	t.writer.mu.Lock()
	defer t.writer.mu.Unlock()
	t.lastSeq++
	t.pendingCount++
	e.Txn, e.Seq = t.ID, t.lastSeq
	return &Intent{txn: t, seq: e.Seq, entry: &e, caller: caller}
}

// writeEntry writes the entry of intent, after the process and root records that it refers to.
func (t *Txn) writeEntry(intent *Intent) error {
	w := t.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	e := intent.entry
	if e.Op != format.OpRefused && (store.IsInNearDir(e.Path) || store.IsInNearDir(e.From)) {
		return fmt.Errorf("%s %s: the path is part of the store: %w", e.Op, e.Path, syscall.EPERM)
	}
	var records []format.Record
	e.Process = t.processes[intent.caller].number
	if e.Process == 0 && intent.caller != nil {
		e.Process = t.processCount + 1
		records = append(records, format.Record{Process: newProcessRecord(e.Process, intent.caller)})
	}
	for _, path := range []format.Path{e.Path, e.From} {
		if path.IsExternal() && !t.externalRoots.Contains(path) {
			t.externalRoots[path.Parent()] = true
			records = append(records, format.Record{Root: path.Parent()})
		}
	}
	e.Time = w.Stats.NextTimestamp()
	w.recent.add(t.ID, e.Time)
	// A reader would skip an invalid entry as damaged, so the change must not go ahead.
	err := e.Validate(t.externalRoots)
	if err != nil {
		err = fmt.Errorf("record %s: %w: %w", e.Path, err, syscall.EINVAL)
	} else {
		err = t.writeLocked(append(records, format.Record{Entry: e})...)
	}
	if err != nil {
		for _, record := range records {
			delete(t.externalRoots, record.Root)
		}
		return err
	}
	intent.isRecorded = true
	if e.Process > t.processCount {
		t.cacheProcessLocked(intent.caller, processRef{number: e.Process})
	}
	intent.markDirtyLocked()
	return nil
}
