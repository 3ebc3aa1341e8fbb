package journal

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// foundDir is the directory in the workspace under which an object without a record is listed and restored.
const foundDir format.Path = "stet-found"

// ReconcileObjects removes the incomplete files from dirs, which belong to a transaction that is not being written.
// An object without an entry in m is listed as found if recordFound is true, and otherwise reported. m is nil if
// there is no manifest.
func (r *Repairer) ReconcileObjects(m *format.Manifest, dirs store.ObjectDirs, recordFound bool) (errs error) {
	for _, dir := range dirs {
		fileNames, err := dir.Names()
		errs = errors.Join(errs, err)
		slices.Sort(fileNames)
		for _, fileName := range fileNames {
			errs = errors.Join(errs, r.reconcileFile(m, dir, fileName, recordFound))
		}
		r.writer.WithLock(dir.Txn, func(isOpen bool) {
			if !isOpen {
				_ = dir.Root.Objects.Rmdir(string(dir.Txn)) // fails unless it is empty
			}
		})
	}
	return errs
}

func (r *Repairer) reconcileFile(m *format.Manifest, dir store.ObjectDir, fileName string, recordFound bool) error {
	name := strings.TrimSuffix(fileName, string(store.EncodingChunked))
	name = strings.TrimSuffix(name, string(store.EncodingCompressed))
	switch {
	case strings.HasSuffix(fileName, store.PartSuffix):
		return r.remover.RemoveFile(dir, fileName, store.EncodingPlain, "")
	case m != nil && m.HasEntry(format.ParseObjectSeq(name)):
		return nil
	case !recordFound:
		return fmt.Errorf("%s has no record that can be read; it is kept", dir.JoinPath(fileName))
	case strings.HasSuffix(name, format.DeltaSuffix) || strings.HasSuffix(name, format.BaseSuffix):
		return r.remover.RemoveFile(dir, fileName, store.EncodingPlain, "") // a delta is unusable without its record
	}
	return r.recordFoundObject(dir, name)
}

// recordFoundObject moves the object name in dir into the transaction of found files.
func (r *Repairer) recordFoundObject(dir store.ObjectDir, name string) error {
	object, err := dir.Find(name)
	if err != nil {
		return store.IgnoreNotExist(err)
	}
	before, err := describeFoundObject(object)
	if err != nil {
		return err
	}
	// It may still be a link of a live file. If this fails, it is retried before the object is hashed.
	_ = object.Unshare(before.Size)
	if r.foundTxn == nil {
		r.foundTxn, err = r.writer.Begin(format.Header{Session: format.NewSessionID(), Kind: format.TxnFound})
		if err != nil {
			return err
		}
	}
	path := foundDir.Join(string(dir.Txn) + "-" + name)
	e := format.Entry{Op: format.OpUnlink, Method: format.Moved, Path: path, Before: before}
	intent, err := r.foundTxn.storeObject(e, nil, dir.Root, func(intent *Intent) error {
		if err := r.foundTxn.writeEntry(intent); err != nil {
			return err
		}
		return dir.Rename(object.FileName(), intent.objectDir.Dir, intent.seq.ObjectName()+string(object.Encoding), 0)
	})
	if err != nil {
		return err
	}
	intent.Commit(nil)
	r.Recovery.Found++
	return nil
}

// describeFoundObject returns the state of a regular file with the decoded content of object.
func describeFoundObject(object *store.Object) (*format.State, error) {
	state, path := format.StateOf(&object.Stat), object.Dir.JoinPath(object.FileName())
	state.Links = 0
	if object.Encoding == store.EncodingPlain {
		if state.Kind != platform.KindFile {
			return nil, fmt.Errorf("%s is not an object; move it out of the store", path)
		}
		return state, nil
	}
	reader, err := store.OpenObject(object.Dir.Dir, object.FileName(), object.Encoding)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	state.Kind, state.Mode = platform.KindFile, 0o600
	state.Size, err = io.Copy(io.Discard, reader)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return state, nil
}
