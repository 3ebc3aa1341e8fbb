package journal

import (
	"errors"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// cloneFirstSize is the file size from which a reflink is preferred to a delta, which reads the whole file.
const cloneFirstSize = 64 << 20

var errNoReflink = errors.New("the filesystem has no reflinks")

// copySource is an open regular file and the entry that captures it.
type copySource struct {
	entry  format.Entry
	caller *platform.Process
	file   platform.File
	stat   platform.Stat
}

// Copy captures the content of f, a readable regular file that is about to change in place. e needs its Path and
// Before. Only the changed ranges are copied if e has a Base that is still in the store, or if f resembles the last
// full copy of its path.
func (t *Txn) Copy(e format.Entry, caller *platform.Process, f platform.File) (*Intent, error) {
	st, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if st.Size < e.Before.Size {
		// f was truncated since the caller's stat, and the copy must not be padded with zeros.
		before := *e.Before
		before.Size, before.Mtime, before.Ctime = st.Size, st.Mtime, st.Ctime
		e.Before, e.Base = &before, nil
	}
	base := e.Base
	e.Method, e.Base = format.Copied, nil
	source := &copySource{entry: e, caller: caller, file: f, stat: st}
	if base != nil {
		intent, err := t.copyDelta(source, *base)
		if err == nil {
			return intent, nil
		}
	}
	if e.Before.Size >= cloneFirstSize {
		intent, err := t.cloneFile(source)
		if err == nil {
			return intent, nil
		}
	}
	intent := t.copyChangedBlocks(source)
	if intent != nil {
		return intent, nil
	}
	intent, err = t.copyFull(source)
	if err == nil && isDeltaCandidate(&st) {
		t.writer.saveDeltaBase(e.Path, deltaBase{Object: intent.Object()})
	}
	if floorErr, isAtFloor := errors.AsType[*store.FloorError](err); isAtFloor {
		t.writer.recordRefusedCopy(floorErr)
	}
	return intent, err
}

// copyFull copies source to the first object root with enough free space: the workspace's, if the file is on its
// mount, where the copy can be a reflink; the primary root; one on the file's mount.
func (t *Txn) copyFull(source *copySource) (*Intent, error) {
	roots, mount := t.writer.Roots, source.stat.Mount
	isOnWorkspaceMount := roots.Near != nil && mount == roots.Near.Mount
	if isOnWorkspaceMount {
		intent, err := t.copyToRoot(source, roots.Near)
		if !platform.IsDiskFull(err) {
			return intent, err
		}
	}
	intent, err := t.copyToRoot(source, roots.Primary)
	if !platform.IsDiskFull(err) || isOnWorkspaceMount || mount == roots.Primary.Mount {
		return intent, err
	}
	root := roots.FindOrCreate(source.entry.Path, &source.stat)
	if root == nil {
		return nil, err
	}
	return t.copyToRoot(source, root)
}

func (t *Txn) copyToRoot(source *copySource, root *store.ObjectRoot) (*Intent, error) {
	size := source.entry.Before.Size
	release, err := t.reserveSpace(root, min(size, store.AllocatedSize(&source.stat)))
	if err != nil {
		if root.Mount == source.stat.Mount {
			intent, err := t.cloneFile(source) // a reflink needs no space
			if err == nil {
				return intent, nil
			}
		}
		return nil, wrapCaptureError(source.entry.Path, err)
	}
	defer release()
	return t.storeObject(source.entry, source.caller, root, func(intent *Intent) error {
		return intent.publishCopy(func(name string) error {
			return source.file.CopyTo(intent.objectDir.Dir, name, size)
		})
	})
}

// cloneFile captures source by a reflink or fails.
func (t *Txn) cloneFile(source *copySource) (*Intent, error) {
	root := t.writer.Roots.Find(source.stat.Mount)
	if root == nil {
		return nil, errNoReflink
	}
	return t.storeObject(source.entry, source.caller, root, func(intent *Intent) error {
		return intent.publishCopy(func(name string) error {
			if !source.file.CloneTo(intent.objectDir.Dir, name, source.entry.Before.Size) {
				return errNoReflink
			}
			return nil
		})
	})
}

// reserveSpace reserves copyBytes in root until release is called. It expires content early if that is needed to
// stay above the free-space floor. Restore and undo have no floor, because they must work on a full disk.
func (t *Txn) reserveSpace(root *store.ObjectRoot, copyBytes int64) (release func(), err error) {
	reservedBytes := root.AddReservedBytes(copyBytes)
	release = func() { root.AddReservedBytes(-copyBytes) }
	if t.getReserveFloor() != store.FloorCapture {
		return release, nil
	}
	floorErr := root.CheckFloor(copyBytes)
	if floorErr != nil {
		t.writer.maintainer.ReclaimSpace(root, reservedBytes+floorErr.FloorBytes)
		floorErr = root.CheckFloor(copyBytes)
	}
	if floorErr != nil {
		release()
		return nil, floorErr
	}
	return release, nil
}

func (w *Writer) recordRefusedCopy(err *store.FloorError) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.Stats.Update(func(stats *store.UsageStats) {
		stats.RefusedCopy = store.RefusedCopy{Time: format.Now(), CopyBytes: err.CopyBytes, FloorBytes: err.FloorBytes}
	})
	w.saveStatsLocked()
}
