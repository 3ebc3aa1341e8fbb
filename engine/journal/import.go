package journal

import (
	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// Import records e, a change that has already happened, with content that was saved before it. writeObject creates
// that content as name in dir, which is in root. e needs its Path and Before. There is no free-space floor, because the
// content has no other copy.
func (t *Txn) Import(
	e format.Entry, caller *platform.Process, root *store.ObjectRoot,
	writeObject func(dir platform.Dir, name string) error,
) (*Intent, error) {
	e.Method = format.Copied
	return t.storeObject(e, caller, root, func(intent *Intent) error {
		return intent.publishCopy(func(name string) error { return writeObject(intent.objectDir.Dir, name) })
	})
}

// RecordNotCovered records e, a change that has already happened and that destroyed content of which there is no copy.
func (t *Txn) RecordNotCovered(e format.Entry, caller *platform.Process) (*Intent, error) {
	if e.Before.Kind == platform.KindFile {
		e.Method = format.Copied
	}
	intent, err := t.Record(e, caller)
	if err != nil {
		return nil, err
	}
	if err := t.writer.AppendRecords(t.ID, format.NewRemovalRecord(intent.seq, format.NotCovered)); err != nil {
		intent.Abort()
		return nil, err
	}
	return intent, nil
}
