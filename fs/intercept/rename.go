package intercept

import (
	"errors"
	"syscall"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
	"stet/policy"
)

// Rename renames a file, after capturing the file that it replaces.
func (i *Interceptor) Rename(tid platform.PID, from, to store.PathAt, flags platform.RenameFlags) error {
	r := i.beginRequest(tid)
	defer r.end()
	for {
		// A target that is created concurrently in the backing directory must be captured too.
		if err := r.rename(from, to, flags); !errors.Is(err, ErrTargetCreated) {
			return err
		}
	}
}

// ErrTargetCreated is the result of [RenameToUnusedName] for a name that is in use.
var ErrTargetCreated = errors.New("rename: the target was created concurrently")

func (r *request) rename(from, to store.PathAt, flags platform.RenameFlags) error {
	prepared, plan, err := r.prepareRename(from, to, flags)
	if err != nil || len(prepared.steps) == 0 {
		return err
	}
	from, to = plan.from, plan.to
	_, err = prepared.perform(to, func() error {
		if plan.target != nil || plan.hasCollision || flags != 0 {
			return from.Dir.Rename(from.Name, to.Dir, to.Name, flags)
		}
		return RenameToUnusedName(from, to)
	})
	return err
}

// RenameToUnusedName renames from to a name at which nothing was captured. It records nothing.
func RenameToUnusedName(from, to store.PathAt) error {
	err := from.Dir.Rename(from.Name, to.Dir, to.Name, platform.RenameNoReplace)
	switch {
	case errors.Is(err, syscall.EEXIST):
		return ErrTargetCreated
	case errors.Is(err, syscall.EINVAL), errors.Is(err, syscall.ENOTSUP): // a filesystem without the flag
		return from.Dir.Rename(from.Name, to.Dir, to.Name, 0)
	default:
		return err
	}
}

// renamePlan is a rename with its names in their on-disk case, and the status of the files at them.
type renamePlan struct {
	from, to     store.PathAt
	source       platform.Stat
	target       *platform.Stat // nil if there is none
	hasCollision bool           // the caller's new name differs from the on-disk name by case or Unicode form
}

// prepareRename returns no steps for a rename of one name of a file onto another, which does nothing.
func (r *request) prepareRename(from, to store.PathAt, flags platform.RenameFlags) (*Prepared, *renamePlan, error) {
	source, err := from.Dir.Stat(from.Name)
	if err != nil {
		return nil, nil, err
	}
	target, err := to.Stat()
	if err != nil {
		return nil, nil, err
	}
	if err := checkRename(&source, target, flags); err != nil {
		return nil, nil, err
	}
	plan := &renamePlan{source: source, target: target}
	plan.from, _ = resolveNameCase(from)
	plan.to, plan.hasCollision = resolveNameCase(to)
	if target != nil && target.ID == source.ID {
		if plan.to.Path != plan.from.Path || !plan.hasCollision {
			return &Prepared{}, plan, nil
		}
		plan.to, plan.target = to, nil // only the case changes
	}
	if err := r.checkRules(format.OpRename, plan.from.Path, &source); err != nil {
		return nil, nil, err
	}
	// The mount may need these paths before the guard has committed the rename.
	r.interceptor.outsidePaths.addMoved(plan.to.Path, &source)
	prepare := r.prepareMove
	if flags&platform.RenameExchange != 0 {
		r.interceptor.outsidePaths.addMoved(plan.from.Path, target)
		prepare = r.prepareExchange
	}
	prepared, err := prepare(plan)
	return prepared, plan, err
}

func (r *request) prepareMove(plan *renamePlan) (prepared *Prepared, err error) {
	provenance := r.getRenamedProvenance(plan.from.Path, plan.to.Path, &plan.source, plan.target)
	if plan.target == nil {
		prepared, err = &Prepared{}, r.checkCreate(plan.to.Path)
	} else {
		prepared, err = r.prepareTarget(format.OpRenameOver, plan.to, plan.target, plan.hasCollision)
	}
	if err != nil {
		return nil, err
	}
	isOwn := r.isUnrecordedTemporary(plan.from.Path, &plan.source)
	isRecorded := !isOwn || !r.isUnrecordedPath(plan.to.Path)
	if isRecorded {
		err = r.recordMove(prepared, plan, isOwn, provenance)
	} else {
		r.trace(decisionPassed, format.OpRename, plan.to.Path)
	}
	if err == nil && isOwn && plan.source.Kind() == platform.KindDir &&
		(isRecorded || r.caller.session.temporary.hasRecordedWithin(plan.from.Path)) {
		err = r.prepareContents(prepared, plan.from.Path, plan.to.Path, isRecorded)
	}
	if err != nil {
		prepared.Abort()
		return nil, err
	}
	return prepared, nil
}

// recordMove adds the entry for the moved file. If isNew is set, the file has no entry yet.
func (r *request) recordMove(prepared *Prepared, plan *renamePlan, isNew bool, provenance policy.Provenance) error {
	from, to := plan.from.Path, plan.to.Path
	e := r.newEntry(format.OpRename, to)
	e.ShadowsRef = plan.target == nil && policy.ShadowsPackedRef(string(to), string(from), r.readFile)
	if isNew {
		e.Op, e.MovedIn = format.OpCreate, true
	} else {
		e.From, e.Before = from, format.StateOf(&plan.source)
		e.Housekeeping = policy.IsHousekeeping(string(to), policy.RenameOver, r.caller.program) &&
			policy.IsHousekeeping(string(from), policy.RenameAway, r.caller.program)
		r.interceptor.revalidateFile(&plan.source)
	}
	intent, err := r.recordIntent(e)
	if err != nil {
		return err
	}
	prepared.add(intent, func(after *platform.Stat) {
		r.noteNewPath(to, plan.source.ID)
		r.commitIntent(intent, after, nil)
		r.interceptor.applyRename(from, to, false)
		r.interceptor.provenance.setRenamed(to, &plan.source, provenance)
	})
	return nil
}

// checkRename returns the error of a rename that cannot succeed, before anything is captured for it.
func checkRename(src, target *platform.Stat, flags platform.RenameFlags) error {
	exchange := flags&platform.RenameExchange != 0
	switch {
	case target == nil && exchange:
		return syscall.ENOENT
	case target == nil || exchange:
		return nil
	case flags&platform.RenameNoReplace != 0:
		return syscall.EEXIST
	case src.Kind() == platform.KindDir && target.Kind() != platform.KindDir:
		return syscall.ENOTDIR
	case src.Kind() != platform.KindDir && target.Kind() == platform.KindDir:
		return syscall.EISDIR
	}
	return nil
}

// prepareReplacement prepares a rename over the file at at, whose source does not exist yet.
func (r *request) prepareReplacement(at store.PathAt) (*Prepared, error) {
	target, err := at.Dir.Stat(at.Name)
	if err != nil {
		return nil, err
	}
	at, hasCollision := resolveNameCase(at)
	prepared, err := r.prepareTarget(format.OpRenameOver, at, &target, hasCollision)
	if err != nil {
		return nil, err
	}
	intent, err := r.recordIntent(r.newEntry(format.OpCreate, at.Path))
	if err != nil {
		prepared.Abort()
		return nil, err
	}
	prepared.add(intent, func(*platform.Stat) { intent.Commit(nil) })
	return prepared, nil
}

func (r *request) prepareExchange(plan *renamePlan) (*Prepared, error) {
	from, to := plan.from.Path, plan.to.Path
	if plan.target == nil { // the names differ only by case
		return &Prepared{}, nil
	}
	if err := r.checkRules(format.OpExchange, to, plan.target); err != nil {
		return nil, err
	}
	r.interceptor.revalidateFile(&plan.source)
	r.interceptor.revalidateFile(plan.target)
	e := r.newEntry(format.OpExchange, to)
	e.From, e.Before = from, format.StateOf(&plan.source)
	intent, err := r.recordIntent(e)
	if err != nil {
		return nil, err
	}
	return newPrepared(intent, func(after *platform.Stat) {
		r.noteNewPath(to, plan.source.ID)
		r.noteNewPath(from, plan.target.ID)
		r.commitIntent(intent, after, nil)
		r.interceptor.applyRename(from, to, true)
	}), nil
}

// applyRename updates the paths that the interceptor holds after a rename or an exchange.
func (i *Interceptor) applyRename(from, to format.Path, isExchange bool) {
	i.provenance.removeDirectory(from)
	i.handles.applyRename(from, to, isExchange)
}
