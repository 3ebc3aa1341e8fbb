package intercept

import (
	"errors"
	"syscall"
	"time"

	"stet/engine/format"
	"stet/engine/journal"
	"stet/engine/store"
	"stet/platform"
	"stet/policy"
)

// Unlink captures and removes a file that is not a directory.
func (i *Interceptor) Unlink(tid platform.PID, at store.PathAt) error {
	r := i.beginRequest(tid)
	defer r.end()
	return r.remove(format.OpUnlink, at)
}

// Rmdir records and removes an empty directory.
func (i *Interceptor) Rmdir(tid platform.PID, at store.PathAt) error {
	r := i.beginRequest(tid)
	defer r.end()
	return r.remove(format.OpRmdir, at)
}

// remove prepares, performs and commits a removal in one step, so that a single rename both captures and removes the
// file.
func (r *request) remove(op format.Op, at store.PathAt) error {
	at, status, err := statTarget(op, at)
	if err != nil {
		return err
	}
	if err := r.checkRules(op, at.Path, &status); err != nil {
		return err
	}
	e := r.newEntry(op, at.Path)
	err = r.captureTarget(&e, at, &status, func(manifest *journal.Txn, process *platform.Process) error {
		return manifest.Remove(e, process, at, &status)
	})
	if err == nil {
		r.interceptor.forgetRemoved(&status)
	}
	return err
}

// statTarget returns at in its on-disk case, and the status of the file that op would remove.
func statTarget(op format.Op, at store.PathAt) (store.PathAt, platform.Stat, error) {
	status, err := at.Dir.Stat(at.Name)
	isDirectory := status.Kind() == platform.KindDir
	switch {
	case err != nil:
	case isDirectory && op == format.OpUnlink:
		err = syscall.EISDIR
	case !isDirectory && op == format.OpRmdir:
		err = syscall.ENOTDIR
	default:
		at, _ = resolveNameCase(at)
	}
	return at, status, err
}

func (r *request) prepareRemove(op format.Op, at store.PathAt) (*Prepared, error) {
	at, status, err := statTarget(op, at)
	if err != nil {
		return nil, err
	}
	return r.prepareTarget(op, at, &status, false)
}

// prepareTarget captures the file with the given status, which op will remove or replace.
func (r *request) prepareTarget(
	op format.Op, at store.PathAt, status *platform.Stat, hasCollision bool,
) (*Prepared, error) {
	if r.isUnrecordedTemporary(at.Path, status) {
		r.trace(decisionPassed, op, at.Path)
		return r.prepareTemporaryRemove(status), nil
	}
	if err := r.checkRules(op, at.Path, status); err != nil {
		return nil, err
	}
	e := r.newEntry(op, at.Path)
	e.Collision = hasCollision
	session := r.caller.session
	sessionID, _ := session.Identity()
	e.CreatedAt = session.temporary.creations.getTime(status.ID, sessionID)
	var intent *journal.Intent
	err := r.captureTarget(&e, at, status, func(manifest *journal.Txn, process *platform.Process) (err error) {
		if r.options.AlwaysCopy {
			intent, err = manifest.CaptureCopy(e, process, at, status)
		} else {
			intent, err = manifest.Capture(e, process, at, status)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	commit := func(after *platform.Stat) {
		if status.Links == 1 { // with another link left, the earlier entries still track the file
			f := r.interceptor.files.lock(status.ID)
			f.supersede(intent, status)
			r.interceptor.files.unlock(f)
		}
		if status.Links == 1 || status.Kind() == platform.KindDir {
			session.temporary.creations.remove(status.ID)
		}
		if op != format.OpRenameOver {
			after = nil
		}
		intent.Commit(after)
		r.interceptor.forgetRemoved(status)
	}
	// The link into the store has changed the ctime, which undo must not mistake for an unrelated change.
	afterAbort := func() {
		if now, _ := at.Stat(); now != nil && now.ID == status.ID {
			r.interceptor.commitStatus(now)
		}
	}
	return &Prepared{steps: []step{{intent, commit, afterAbort}}}, nil
}

// captureTarget calls capture for the file with the given status, while no handle can change the file.
func (r *request) captureTarget(
	e *format.Entry, at store.PathAt, status *platform.Stat, capture func(*journal.Txn, *platform.Process) error,
) error {
	manifest, process, err := r.getManifest(e)
	if err != nil {
		return err
	}
	f := r.interceptor.files.lock(status.ID)
	defer r.interceptor.files.unlock(f)
	if f.handleCount > 0 {
		if status.Size >= largeFileSize {
			f.waitUntil(func() bool { return f.handleCount == 0 })
		}
		*status, err = at.Dir.Stat(at.Name)
		if err != nil {
			return err
		}
	}
	f.revalidate(status)
	err = capture(manifest, process)
	if err == nil {
		r.trace(decisionCaptured, e.Op, e.Path)
	}
	if errors.Is(err, syscall.ENOENT) {
		if now, _ := at.Stat(); now != nil && now.ID == status.ID {
			return errStoreDeleted
		}
	}
	return err
}

// closeTimeout bounds the wait for closes that the kernel has yet to deliver, which is cheaper than a large copy.
const closeTimeout = 50 * time.Millisecond

// waitUntil polls condition for up to closeTimeout and returns its last result. The caller holds f.mutex, which is
// released between polls.
func (f *fileState) waitUntil(condition func() bool) bool {
	for start := time.Now(); !condition(); {
		if time.Since(start) > closeTimeout {
			return false
		}
		f.mutex.Unlock()
		time.Sleep(closeTimeout / 100)
		f.mutex.Lock()
	}
	return true
}

// forgetRemoved clears the state of a file whose last link was removed, because its inode may be reused.
func (i *Interceptor) forgetRemoved(status *platform.Stat) {
	if status.Links > 1 && status.Kind() != platform.KindDir {
		return
	}
	i.provenance.set(status.ID, policy.Provenance{})
	f := i.files.lock(status.ID)
	f.lastWriter, f.intents, f.delta, f.isDirty = nil, nil, nil, false
	i.files.unlock(f)
}

// resolveNameCase returns at with the name that is stored in its directory, and whether that name differs.
func resolveNameCase(at store.PathAt) (store.PathAt, bool) {
	name := at.Dir.ResolveNameCase(at.Name)
	if name == at.Name {
		return at, false
	}
	return store.PathAt{Dir: at.Dir, Name: name, Path: at.Path.Parent().Join(name)}, true
}

// Removal is an unlink or rmdir that the rules have allowed, for a front end that must reply before it performs the
// operation. Nothing is captured or changed until Execute.
type Removal struct {
	interceptor *Interceptor
	caller      *callerInfo
}

// PlanRemoval checks the rules for removing at. It records and returns a refusal.
func (i *Interceptor) PlanRemoval(tid platform.PID, at store.PathAt) (*Removal, error) {
	r := i.beginRequest(tid)
	defer r.end()
	status, err := at.Dir.Stat(at.Name)
	if err != nil {
		return nil, err
	}
	at, _ = resolveNameCase(at)
	if err := r.checkRules(getRemovalOp(status.Kind() == platform.KindDir), at.Path, &status); err != nil {
		return nil, err
	}
	return &Removal{i, r.caller}, nil
}

// Execute captures and removes the name, for a caller that may have exited by now.
func (removal *Removal) Execute(at store.PathAt, isDir bool) error {
	r := removal.interceptor.beginRequestAs(removal.caller)
	defer r.end()
	return r.remove(getRemovalOp(isDir), at)
}

func getRemovalOp(isDir bool) format.Op {
	if isDir {
		return format.OpRmdir
	}
	return format.OpUnlink
}
