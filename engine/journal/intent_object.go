package journal

import (
	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
	"stet/platform/failpoint"
)

// maxUnshareSize is the size from which [Intent.Unshare] does not copy.
const maxUnshareSize = 8 << 20

// isolatedObject describes an object that can no longer change.
type isolatedObject struct {
	allocatedBytes int64
	isCopied       bool // a copy has replaced the moved or linked file
	// revisedBefore is the object's state if that differs from the entry's Before. A process that stet does not
	// intercept can write or replace the file between its stat and its move.
	revisedBefore *format.State
}

// isolateObject ensures that a moved or linked object can no longer change.
func (i *Intent) isolateObject() (object isolatedObject) {
	if i.original == nil {
		return isolatedObject{allocatedBytes: i.statAllocatedSize()}
	}
	f, name, before := *i.original, i.seq.ObjectName(), i.entry.Before
	i.original = nil
	defer func() { _ = f.Close() }()
	hasWriters := f.ProbeWriters() == platform.Shared // before Stat, so that st includes the last writer's changes
	st, err := i.objectDir.Stat(name)
	object.allocatedBytes = store.AllocatedSize(&st)
	if err == nil && st.ID != before.ID {
		replacement, err := i.objectDir.OpenReadOnly(name)
		if err != nil {
			return object
		}
		_ = f.Close()
		f = replacement
	}
	if err != nil || hasWriters || st.Links > 1 || st.ID != before.ID {
		// If this fails, the object is unshared before it is hashed.
		st, object.isCopied, _ = store.UnshareFile(f, i.objectDir.Dir, name, format.MaxSize)
		object.allocatedBytes = i.statAllocatedSize()
	}
	if before.Differs(&st) {
		object.revisedBefore, _ = format.DescribeFile(f, &st)
	}
	return object
}

// Unshare replaces a small linked object by a copy if any process has the file open. It is for an operation outside
// the mount, where that process would see an extra link and could reopen the object for writing. If a process still
// has the object itself open, Unshare returns the file's identity and true.
func (i *Intent) Unshare() (id platform.FileID, isShared bool) {
	if i.original == nil || i.original.ProbeOpeners() != platform.Shared {
		return id, false
	}
	before, name := i.entry.Before, i.seq.ObjectName()
	if before.Size >= maxUnshareSize {
		return before.ID, true
	}
	_, isCopied, _ := store.UnshareFile(*i.original, i.objectDir.Dir, name, before.Size)
	if !isCopied {
		return before.ID, true
	}
	// The original may change from now on, so Commit must not copy it again.
	_ = i.original.Close()
	i.original = nil
	i.txn.writer.mu.Lock()
	defer i.txn.writer.mu.Unlock()
	i.markCopyDirtyLocked(name)
	return id, false
}

// ContentEquals reports whether f has exactly the bytes that the intent captured, as a full copy or as a delta. It
// must precede the intent's outcome. On a read error it reports false.
func (i *Intent) ContentEquals(f platform.File) bool {
	if i.objectDir == nil {
		return false
	}
	size := i.entry.Before.Size
	st, err := f.Stat()
	if err != nil || st.Size != size {
		return false
	}
	comparedBytes, err := i.objectDir.WriteContent(i.entry, &blockDiffer{base: format.NewFileReader(f)})
	return err == nil && comparedBytes == size
}

// publishCopy calls writeCopy with a temporary name, writes the entry, and only then renames the copy.
func (i *Intent) publishCopy(writeCopy func(temporaryName string) error) error {
	name := i.entry.ObjectNames()[0]
	temporaryName, dir := name+store.PartSuffix, i.objectDir.Dir
	if err := failpoint.Run(stepCopy, func() error { return writeCopy(temporaryName) }); err != nil {
		return err
	}
	if err := i.txn.writeEntry(i); err != nil {
		return err
	}
	if err := failpoint.Run(stepPublish, func() error { return dir.Rename(temporaryName, dir, name, 0) }); err != nil {
		return err
	}
	i.txn.writer.mu.Lock()
	defer i.txn.writer.mu.Unlock()
	i.markCopyDirtyLocked(name)
	return nil
}
