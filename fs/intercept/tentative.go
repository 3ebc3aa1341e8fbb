package intercept

import (
	"slices"

	"stet/engine/format"
	"stet/engine/journal"
	"stet/engine/store"
	"stet/platform"
)

// maxHoleBytes bounds the holes of a file whose content is compared with its copy.
const maxHoleBytes = 1 << 30

// tentativeEdit is the capture for a descriptor whose writes are not intercepted. It is committed when the file
// changes, and dropped if the file is closed unchanged. The mutex of its file guards it.
type tentativeEdit struct {
	request *request
	intent  *journal.Intent
	edit    edit
	before  platform.Stat
	// comparedMtime is the mtime at which the file was last known to equal the copy.
	comparedMtime platform.Time
	// isSuperseded says that a later entry found the file unchanged, and records its state from then on.
	isSuperseded bool
	// foundByMount is the state in which the mount's next entry found the file while the call was pending, or nil.
	foundByMount *platform.Stat
}

func (t *tentativeEdit) hasCopy() bool { return t.edit.from < t.before.Size }

// prepareEdit treats e as all the writes that a descriptor of file allows.
func (r *request) prepareEdit(at store.PathAt, file platform.File, e edit) (*Prepared, error) {
	status, err := file.Stat()
	if err != nil {
		return nil, err
	}
	at, hasCollision := resolveNameCase(at)
	if r.isUnrecordedTemporary(at.Path, &status) {
		r.trace(decisionPassed, e.op, at.Path)
		return &Prepared{}, nil
	}
	f := r.interceptor.files.lock(status.ID)
	defer r.interceptor.files.unlock(f)
	t, err := r.captureTentatively(f, e, editTarget{file, at.Path, &status, hasCollision})
	if err != nil || t == nil {
		return &Prepared{}, err
	}
	if e.op == format.OpTruncate && t.hasCopy() {
		// The new copy replaces unused ones, so that an open and then ftruncate are one truncation.
		f.resolveTentative(file, &status, true)
	}
	f.pendingEdit = t
	return newPrepared(t.intent, func(*platform.Stat) {
		f := r.interceptor.files.lock(status.ID)
		defer r.interceptor.files.unlock(f)
		f.addTentative(t)
	}), nil
}

// addTentative adds t, whose call has returned. The mount does not wait for pending calls, so it may have recorded a
// later entry through another link of the file. The caller holds f.mutex.
func (f *fileState) addTentative(t *tentativeEdit) {
	f.pendingEdit = nil
	if t.foundByMount != nil && t.differsFrom(t.foundByMount) {
		t.intent.Commit(t.foundByMount)
		return
	}
	t.isSuperseded = t.foundByMount != nil
	f.tentative = append(f.tentative, t)
}

func (t *tentativeEdit) differsFrom(status *platform.Stat) bool {
	return status.Size != t.before.Size || status.Mtime != t.before.Mtime
}

// captureTentatively returns the capture for e, or nil if the transaction needs none. The caller holds f.mutex.
func (r *request) captureTentatively(f *fileState, e edit, s editTarget) (t *tentativeEdit, err error) {
	f.revalidate(s.status)
	needsCopy := e.from < s.status.Size
	isCovered := slices.ContainsFunc(f.tentative, func(t *tentativeEdit) bool {
		return t.request.txn == r.txn && (!needsCopy || t.hasCopy() && e.op != format.OpTruncate)
	})
	if !isCovered && r.needsEntry(f, e, s.status) {
		f.delta = nil
		t = &tentativeEdit{request: r, edit: e, before: *s.status, comparedMtime: s.status.Mtime}
		t.intent, err = r.recordEdit(f, e, s)
	}
	return t, err
}

// resolveTentative commits the tentative edits that file, whose status is now, shows to have happened.
// If isFinal is set, it drops the others. The caller holds f.mutex.
func (f *fileState) resolveTentative(file platform.File, now *platform.Stat, isFinal bool) {
	all := f.tentative
	f.tentative = nil // a commit supersedes only earlier ones
	for _, t := range all {
		switch {
		case t.hasHappened(file, now, isFinal):
			f.commitTentative(t, now)
		case isFinal:
			t.intent.Abort()
		default:
			f.tentative = append(f.tentative, t)
		}
	}
}

func (t *tentativeEdit) hasHappened(file platform.File, now *platform.Stat, isFinal bool) bool {
	switch {
	// A write of equal bytes counts, since undo must know which transaction changed the mtime.
	case now.Size != t.before.Size, now.Mtime != t.before.Mtime && !t.isSuperseded:
		return true
	case !t.hasCopy():
		return false
	case now.Size-now.Blocks*512 > maxHoleBytes:
		return now.Mtime != t.before.Mtime
	case now.Mtime == t.comparedMtime && !isFinal: // a store to a mapping need not change the mtime
		return false
	}
	t.comparedMtime = now.Mtime
	return !t.intent.ContentEquals(file)
}

func (f *fileState) commitTentative(t *tentativeEdit, now *platform.Stat) {
	if t.isSuperseded {
		t.intent.Commit(&t.before)
	} else {
		t.request.commitEdit(f, t.edit, t.before.Size, t.intent, now)
	}
	if t.hasCopy() {
		f.overwriter = nil // what follows a truncation is nearly always output, which only grows
		if t.edit.op == format.OpOverwrite {
			f.overwriter = t.request.caller
		}
	}
}

// supersede precedes the commit of next, an entry for a file whose status is now. If the file is open, a write can
// come at any time, so the earlier entries are ended with exactly the state that next found. The caller holds f.mutex.
func (f *fileState) supersede(next *journal.Intent, now *platform.Stat) {
	if f.trackCount == 0 {
		return
	}
	found := *now
	if before := next.Before(); before != nil {
		found.Size, found.Mtime, found.Ctime = before.Size, before.Mtime, before.Ctime
		found.Mode, found.UID, found.GID = before.Kind.Mode()|before.Mode, before.UID, before.GID
	}
	if f.pendingEdit != nil {
		f.pendingEdit.foundByMount, f.pendingEdit = new(found), nil
	}
	all := f.tentative
	f.tentative = nil
	for _, t := range all {
		if !t.isSuperseded && t.differsFrom(&found) {
			f.commitTentative(t, &found)
			continue
		}
		t.isSuperseded = true
		f.tentative = append(f.tentative, t)
	}
	f.commitIfDirty(&found)
}

// hasNewestTentative reports whether the file's newest entry is a tentative one.
func (f *fileState) hasNewestTentative() bool {
	return len(f.tentative) > 0 && !f.tentative[len(f.tentative)-1].isSuperseded
}
