package intercept

import (
	"sync"

	"stet/engine/format"
	"stet/platform"
)

// temporaryFiles tracks the files of a session in temporary and cache directories. The zero value is ready for use.
type temporaryFiles struct {
	creators  temporaryCreators
	creations creationLog

	mutex sync.Mutex // guards the rest
	// created has the files that each open transaction has created, and that have no entry.
	created map[*txn]map[platform.FileID]struct{}
	// recorded has the paths that have an entry. Any later file at such a path needs an entry too.
	recorded map[format.Path]struct{}
}

func (t *temporaryFiles) addCreated(creator *txn, id platform.FileID) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.created == nil {
		t.created = map[*txn]map[platform.FileID]struct{}{}
	}
	if t.created[creator] == nil {
		t.created[creator] = map[platform.FileID]struct{}{}
	}
	t.created[creator][id] = struct{}{}
}

func (t *temporaryFiles) isCreatedBy(creator *txn, id platform.FileID) bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	_, ok := t.created[creator][id]
	return ok
}

// forgetFile makes id an ordinary file for every transaction.
func (t *temporaryFiles) forgetFile(id platform.FileID) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, files := range t.created {
		delete(files, id)
	}
}

func (t *temporaryFiles) forgetTransaction(creator *txn) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	delete(t.created, creator)
}

func (t *temporaryFiles) addRecorded(path format.Path) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.recorded == nil {
		t.recorded = map[format.Path]struct{}{}
	}
	t.recorded[path] = struct{}{}
}

func (t *temporaryFiles) isRecorded(path format.Path) bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	_, ok := t.recorded[path]
	return ok
}

func (t *temporaryFiles) hasRecordedWithin(directory format.Path) bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for path := range t.recorded {
		if path.IsWithin(directory) {
			return true
		}
	}
	return false
}

// isTemporary reports whether path is in a temporary or cache directory and the request has PassTemporary set.
func (r *request) isTemporary(path format.Path) bool {
	return r.options.PassTemporary && path.IsExternal() &&
		r.caller.session.Rules.IsScratch(r.interceptor.Tree().Abs(path)) && !r.isProtected(path)
}

// isUnrecordedTemporary reports whether the transaction itself created the temporary file at path, which then needs no
// entry. If not, an entry must follow.
func (r *request) isUnrecordedTemporary(path format.Path, status *platform.Stat) bool {
	if !r.isTemporary(path) {
		return false
	}
	if r.caller.session.temporary.isCreatedBy(r.txn, status.ID) {
		return true
	}
	r.noteRecorded(path, status.ID)
	return false
}

// noteRecorded notes that an entry refers to path and the file id, so that both are recorded from now on.
func (r *request) noteRecorded(path format.Path, id platform.FileID) {
	if !r.options.PassTemporary {
		return
	}
	r.caller.session.temporary.forgetFile(id)
	if r.isTemporary(path) {
		r.caller.session.temporary.addRecorded(path)
	}
}

// noteNewPath is noteRecorded for a file that a rename or a link brings to path.
func (r *request) noteNewPath(path format.Path, id platform.FileID) {
	r.noteRecorded(path, id)
	if r.isTemporary(path) {
		r.caller.session.temporary.creators.forget(path)
	}
}

// prepareTemporaryCreate prepares the creation of a temporary file that needs no entry.
func (r *request) prepareTemporaryCreate(path format.Path) *Prepared {
	files := &r.caller.session.temporary
	tool := r.caller.getTool()
	sessionID, _ := r.caller.session.Identity()
	return newPrepared(nil, func(after *platform.Stat) {
		files.addCreated(r.txn, after.ID)
		files.creators.add(path, tool)
		files.creations.add(after.ID, sessionID)
	})
}

// isUnrecordedPath reports whether a file that is about to appear at path needs no entry.
func (r *request) isUnrecordedPath(path format.Path) bool {
	return r.isTemporary(path) && !r.caller.session.temporary.isRecorded(path)
}

// prepareTemporaryRemove prepares the removal of a temporary file that needs no entry.
func (r *request) prepareTemporaryRemove(status *platform.Stat) *Prepared {
	return newPrepared(nil, func(*platform.Stat) {
		if status.Links == 1 || status.Kind() == platform.KindDir {
			r.caller.session.temporary.forgetFile(status.ID)
			r.caller.session.temporary.creations.remove(status.ID)
		}
	})
}

// prepareContents adds to p the entries for the contents of the temporary directory from, which has no entry and is
// being renamed to to. Files that the transaction created are recorded as created if isRecorded is set, and all others
// as renamed.
func (r *request) prepareContents(p *Prepared, from, to format.Path, isRecorded bool) error {
	files := &r.caller.session.temporary
	directory, err := r.interceptor.Tree().OpenDir(from)
	if err != nil {
		return nil //nolint:nilerr // A rename destroys no data, so an unreadable directory stays unrecorded.
	}
	defer directory.Close()
	names, _ := directory.Names()
	for _, name := range names {
		status, err := directory.Stat(name)
		if err != nil {
			continue
		}
		isOwn := files.isCreatedBy(r.txn, status.ID)
		e := r.newEntry(format.OpCreate, to.Join(name))
		if !isOwn {
			e.Op, e.From, e.Before = format.OpRename, from.Join(name), format.StateOf(&status)
		}
		if !isOwn || isRecorded {
			intent, err := r.recordIntent(e)
			if err != nil {
				return err
			}
			p.add(intent, func(*platform.Stat) {
				r.commitIntent(intent, &status, nil)
				r.noteRecorded(e.Path, status.ID)
			})
		}
		if isOwn && status.Kind() == platform.KindDir {
			if err := r.prepareContents(p, from.Join(name), e.Path, isRecorded); err != nil {
				return err
			}
		}
	}
	return nil
}
