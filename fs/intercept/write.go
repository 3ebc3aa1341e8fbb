package intercept

import (
	"syscall"
	"time"

	"stet/engine/format"
	"stet/engine/journal"
	"stet/platform"
)

// recaptureInterval is how long a transaction may overwrite a file before it is captured again.
const recaptureInterval = time.Minute

// appendOffset is the offset of an append.
const appendOffset = maxOffset - 1

// edit is a change to a range of a file's bytes.
type edit struct {
	op           format.Op // applies if the range includes existing bytes
	from, length int64
}

// WriteAt writes at an offset, after capturing the data that this overwrites.
func (h *Handle) WriteAt(tid platform.PID, p []byte, offset int64) (n int, err error) {
	err = h.applyEdit(tid, edit{format.OpOverwrite, offset, int64(len(p))}, func() error {
		n, err = h.file.WriteAt(p, offset)
		return err
	})
	return n, err
}

// Append writes at the end of the file in the backing directory.
func (h *Handle) Append(tid platform.PID, p []byte) (n int, err error) {
	err = h.applyEdit(tid, edit{format.OpAppend, appendOffset, 0}, func() error {
		n, err = h.file.Append(p)
		return err
	})
	return n, err
}

// CopyFrom copies a range of src into the file, after capturing the data that this overwrites.
func (h *Handle) CopyFrom(tid platform.PID, src platform.File, srcOffset, offset, length int64) (n int64, err error) {
	status, err := src.Stat()
	length = min(length, status.Size-srcOffset)
	if err != nil || length <= 0 {
		return 0, err
	}
	err = h.applyEdit(tid, edit{format.OpOverwrite, offset, length}, func() error {
		n, err = h.file.CopyRange(src, srcOffset, offset, length)
		return err
	})
	return n, err
}

// Truncate sets the file's size, after capturing the data that this discards.
func (h *Handle) Truncate(tid platform.PID, size int64) error {
	e := edit{format.OpTruncate, size, maxOffset - size}
	return h.applyEdit(tid, e, func() error { return h.file.Truncate(size) })
}

// Allocate reserves, zeroes or frees a range, after capturing the data that this destroys.
func (h *Handle) Allocate(tid platform.PID, mode platform.AllocateMode, offset, length int64) error {
	e := edit{format.OpAppend, appendOffset, 0}
	switch {
	case mode&(platform.AllocateCollapse|platform.AllocateInsert) != 0:
		e = edit{format.OpOverwrite, offset, maxOffset - offset}
	case mode&^platform.AllocateKeepSize != 0:
		e = edit{format.OpOverwrite, offset, length}
	}
	return h.applyEdit(tid, e, func() error { return h.file.Allocate(mode, offset, length) })
}

// isAlreadyCaptured reports whether the request can apply e to f without a further capture or entry.
func (r *request) isAlreadyCaptured(f *fileState, e edit) bool {
	return f.lastWriter == r.txn && e.from >= f.capturedFrom && e.op != format.OpTruncate &&
		(e.from == appendOffset || time.Since(f.captureTime) < recaptureInterval)
}

// applyEdit captures or records what e requires, and calls perform with the file locked.
func (h *Handle) applyEdit(tid platform.PID, e edit, perform func() error) error {
	f := h.state
	if f == nil {
		return syscall.EBADF
	}
	r := h.beginRequest(tid)
	defer r.end()
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.delta == nil && r.isAlreadyCaptured(f, e) {
		f.isDirty = true
		return perform()
	}
	status, err := h.file.Stat()
	if err != nil {
		return err
	}
	if status.Links == 0 {
		return perform()
	}
	if f.delta != nil && f.delta.lastStamp != getChangeStamp(&status) {
		f.delta, f.lastWriter = nil, nil
	}
	var intent *journal.Intent
	if r.needsEntry(f, e, &status) {
		r.refreshCaller(tid)
		if e.op == format.OpTruncate && e.from == 0 && status.Size >= largeFileSize {
			swapped, err := r.truncateByReplacement(h, &status)
			if swapped || err != nil {
				return err
			}
		}
		intent, err = r.recordEdit(f, e, h.newEditTarget(&status))
		if err != nil {
			return err
		}
	}
	size := status.Size
	err = perform()
	f.isDirty = true
	if intent == nil && f.delta == nil {
		return err
	}
	if now, statErr := h.file.Stat(); statErr == nil {
		status = now
	}
	if intent != nil && err != nil && !intent.HasHappened(&status) {
		intent.Abort()
		f.isDirty = false
		return err
	}
	if intent != nil {
		r.commitEdit(f, e, size, intent, &status)
		if e.from < size && f.delta == nil && size >= largeFileSize && status.Size >= largeFileSize {
			r.interceptor.startDelta(f, intent.Object(), size)
		}
	}
	if f.delta != nil {
		f.delta.addEdit(e, &status)
	}
	return err
}

// needsEntry reports whether an edit of the file must be captured or recorded.
func (r *request) needsEntry(f *fileState, e edit, status *platform.Stat) bool {
	if e.from >= status.Size {
		return f.lastWriter != r.txn || f.capturedFrom > status.Size
	}
	return !r.isAlreadyCaptured(f, e)
}

// editTarget is a regular file that is about to be edited.
type editTarget struct {
	file         platform.File
	path         format.Path
	status       *platform.Stat
	hasCollision bool
}

func (h *Handle) newEditTarget(status *platform.Stat) editTarget {
	return editTarget{h.file, h.resolvePath(status), status, h.hasCollision}
}

// readTailChecksum returns the checksum of the file's end, or 0: an append may be allowed where reading is not.
func (s editTarget) readTailChecksum() format.Checksum {
	if s.status.Size == 0 {
		return 0
	}
	src, err := s.file.ReopenReadOnly()
	if err != nil {
		return 0
	}
	defer func() { _ = src.Close() }()
	return format.ComputeTailChecksum(src, s.status.Size)
}

// recordEdit captures the file if the edit destroys bytes, and records an append if not.
func (r *request) recordEdit(f *fileState, e edit, s editTarget) (*journal.Intent, error) {
	entry, err := r.newEditEntry(f, e, s)
	if err != nil {
		return nil, err
	}
	if entry.Op == format.OpAppend {
		entry.TailChecksum = s.readTailChecksum()
		return r.recordIntent(entry)
	}
	manifest, process, err := r.getManifest(&entry)
	if err != nil {
		return nil, err
	}
	src, err := s.file.ReopenReadOnly()
	if err != nil {
		return nil, err
	}
	defer func() { _ = src.Close() }()
	if f.delta != nil && r.interceptor.writer.HasObject(f.delta.base) {
		entry.Base = f.delta.describeChanges(s.status.Size)
	}
	if entry.Base == nil {
		f.delta = nil
	}
	intent, err := manifest.Copy(entry, process, src)
	if err == nil {
		r.trace(decisionCaptured, entry.Op, entry.Path)
	}
	return intent, err
}

// newEditEntry returns the entry for an edit, if the rules allow it.
func (r *request) newEditEntry(f *fileState, e edit, s editTarget) (entry format.Entry, err error) {
	if e.from >= s.status.Size {
		e.op = format.OpAppend
	}
	if err := r.checkRules(e.op, s.path, s.status); err != nil {
		return entry, err
	}
	entry = r.newEntry(e.op, s.path)
	entry.Collision = s.hasCollision && e.op != format.OpAppend
	entry.Recapture = e.op == format.OpOverwrite && f.lastWriter == r.txn && e.from >= f.capturedFrom
	f.commitIfDirty(s.status)
	entry.Before, err = format.DescribeFile(s.file, s.status)
	return entry, err
}

// commitEdit commits the intent of e. size is the size of the file before e; status is from after it.
func (r *request) commitEdit(f *fileState, e edit, size int64, intent *journal.Intent, status *platform.Stat) {
	r.setLastWriter(f, intent, status)
	if e.from >= size {
		f.markCaptured(size)
		return
	}
	f.markCaptured(0)
}
