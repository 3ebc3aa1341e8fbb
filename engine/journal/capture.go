package journal

import (
	"errors"
	"fmt"
	"syscall"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
	"stet/platform/failpoint"
)

var errNearRootFull = errors.New("move into the near root: no space for a directory entry")

// Remove captures the file at, whose status is st, and removes its name. A regular file is moved if it can no longer
// change, and otherwise copied. Remove sets the Path and Before of e.
func (t *Txn) Remove(e format.Entry, caller *platform.Process, at store.PathAt, st *platform.Stat) error {
	err := t.removeWithMethod(e, caller, at, st, format.Moved)
	if errors.Is(err, syscall.EXDEV) || errors.Is(err, errNearRootFull) {
		// A rename can fail within one mount: across subvolumes, project quotas and encrypted directories.
		err = t.removeWithMethod(e, caller, at, st, format.Copied)
	}
	return err
}

func (t *Txn) removeWithMethod(
	e format.Entry, caller *platform.Process, at store.PathAt, st *platform.Stat, preferred format.Method,
) error {
	intent, err := t.captureWithMethod(e, caller, at, st, preferred)
	if err != nil {
		return err
	}
	switch {
	case intent.entry.Method == format.Moved:
		err = t.moveIntoStore(intent, at)
	case st.Kind() == platform.KindDir:
		err = failpoint.Run(stepRemove, func() error { return at.Dir.Rmdir(at.Name) })
	default:
		err = failpoint.Run(stepRemove, func() error { return at.Dir.Unlink(at.Name) })
	}
	if err != nil {
		intent.Abort()
		return err
	}
	intent.Commit(nil)
	return nil
}

// moveIntoStore renames the file at to the object of intent.
func (t *Txn) moveIntoStore(intent *Intent, at store.PathAt) error {
	dir := intent.objectDir
	rename := func() error { return at.Dir.Rename(at.Name, dir.Dir, intent.seq.ObjectName(), 0) }
	err := t.withReserveIn(dir.Root, func() error { return failpoint.Run(stepMove, rename) })
	if platform.IsDiskFull(err) && dir.Root != t.writer.Roots.Primary {
		return errNearRootFull
	}
	return err
}

// Capture captures the file at, whose status is st, before the caller unlinks it or renames over it. A regular file
// is hard-linked into the store if it can no longer change, and otherwise copied. Capture sets the Path and Before
// of e.
func (t *Txn) Capture(e format.Entry, caller *platform.Process, at store.PathAt, st *platform.Stat) (*Intent, error) {
	return t.captureWithMethod(e, caller, at, st, format.Linked)
}

// CaptureCopy is [Txn.Capture] for an operation that may not happen. It never links, which would change the ctime.
func (t *Txn) CaptureCopy(
	e format.Entry, caller *platform.Process, at store.PathAt, st *platform.Stat,
) (*Intent, error) {
	return t.captureWithMethod(e, caller, at, st, format.Copied)
}

// CaptureByLink is [Txn.Capture] for a regular file that has one link and that no other process has open. It links
// or fails. e needs its Before.
func (t *Txn) CaptureByLink(e format.Entry, caller *platform.Process, at store.PathAt) (*Intent, error) {
	e.Path = at.Path
	return t.storeOriginal(e, caller, at, t.writer.getWorkspaceMountRoot(), format.Linked)
}

// captureWithMethod captures the file at by the preferred method if that is safe, and otherwise by a copy.
func (t *Txn) captureWithMethod(
	e format.Entry, caller *platform.Process, at store.PathAt, st *platform.Stat, preferred format.Method,
) (_ *Intent, err error) {
	e.Path = at.Path
	if st.Kind() != platform.KindFile {
		e.Before, err = store.Describe(at, st)
		if err != nil {
			return nil, err
		}
		return t.Record(e, caller)
	}
	canStoreOriginal := st.Links == 1 && preferred.StoresOriginal()
	f, err := at.Dir.OpenReadOnly(at.Name)
	if errors.Is(err, syscall.EACCES) && canStoreOriginal {
		// Another user's private file cannot be copied, but it can be moved or linked.
		root := t.writer.Roots.FindOrCreate(at.Path, st)
		if root == nil {
			return nil, err
		}
		e.Before, err = store.Describe(at, st)
		if err != nil {
			return nil, err
		}
		return t.storeOriginal(e, caller, at, root, preferred)
	}
	if err != nil {
		return nil, err
	}
	e.Before, err = format.DescribeFile(f, st)
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	var root *store.ObjectRoot
	if canStoreOriginal && f.ProbeWriters() == platform.NotShared {
		root = t.writer.Roots.FindOrCreate(at.Path, st)
	}
	if root != nil {
		intent, err := t.storeOriginal(e, caller, at, root, preferred)
		if err == nil {
			intent.original = &f
			return intent, nil
		}
	}
	defer func() { _ = f.Close() }()
	return t.copyCurrentVersion(e, caller, f)
}

// copyCurrentVersion is [Txn.Copy], but first updates e.Before if f has changed since it was read.
func (t *Txn) copyCurrentVersion(e format.Entry, caller *platform.Process, f platform.File) (*Intent, error) {
	current, err := f.Stat()
	if err == nil && e.Before.Differs(&current) {
		e.Before, err = format.DescribeFile(f, &current)
		if err != nil {
			return nil, err
		}
	}
	return t.Copy(e, caller, f)
}

// storeOriginal records e with the file at as its object in root. For format.Linked it creates the link. For
// format.Moved the caller moves the file.
func (t *Txn) storeOriginal(
	e format.Entry, caller *platform.Process, at store.PathAt, root *store.ObjectRoot, method format.Method,
) (*Intent, error) {
	e.Method, e.Base = method, nil
	return t.storeObject(e, caller, root, func(intent *Intent) error {
		// The record comes first, so that no crash leaves an unrecorded link from the store to a live file.
		if err := t.writeEntry(intent); err != nil || method == format.Moved {
			return err
		}
		return failpoint.Run(stepLink, func() error {
			return at.Dir.Link(at.Name, intent.objectDir.Dir, intent.seq.ObjectName())
		})
	})
}

// storeObject creates an intent with an object directory in root, and calls write to store its entry and its object.
func (t *Txn) storeObject(
	e format.Entry, caller *platform.Process, root *store.ObjectRoot, write func(*Intent) error,
) (*Intent, error) {
	if t.getReserveFloor() == store.FloorCapture {
		t.writer.maintainer.ApplyBackpressure()
	}
	intent := t.newIntent(e, caller)
	dir, err := t.getObjectDir(root)
	if err == nil {
		intent.objectDir = &dir
		err = write(intent)
	}
	if err != nil {
		intent.Abort()
		return nil, wrapCaptureError(e.Path, err)
	}
	return intent, nil
}

func wrapCaptureError(path format.Path, err error) error {
	return fmt.Errorf("capture %s: %w", path, err)
}

// getObjectDir returns the transaction's directory in root, and creates it on first use. It stays open with the
// manifest.
func (t *Txn) getObjectDir(root *store.ObjectRoot) (store.ObjectDir, error) {
	w := t.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, dir := range t.objectDirs {
		if dir.Root == root {
			return dir, nil
		}
	}
	if t.marker == nil {
		if err := t.openManifestLocked(0); err != nil {
			return store.ObjectDir{}, err
		}
	}
	dir := store.ObjectDir{Root: root, Txn: t.ID}
	create := func() (err error) {
		if root != w.Roots.Primary {
			// After a power failure, this filesystem may have changes whose marker the primary one has lost.
			t.marker.isInNearRoot = true
			if err := createMarkerFile(root, t.ID); err != nil {
				return err
			}
		}
		dir.Dir, err = store.OpenOrCreateDir(root.Objects, string(t.ID))
		return err
	}
	if err := t.withReserveIn(root, func() error { return failpoint.Run(stepMakeDir, create) }); err != nil {
		return store.ObjectDir{}, err
	}
	t.objectDirs = append(t.objectDirs, dir)
	t.marker.hasNewObjects = true
	w.markDirtyLocked(t.ID).paths.ForRoot(root).AddDir(store.ObjectsDir)
	return dir, nil
}

// withReserveIn calls write, with the reserve if that is on the filesystem of root.
func (t *Txn) withReserveIn(root *store.ObjectRoot, write func() error) error {
	if root != t.writer.Roots.Primary {
		return write()
	}
	return t.writer.Workspace.WithReserve(t.getReserveFloor(), write)
}
