package execute

import (
	"errors"
	"os"
	"syscall"

	"stet/engine/format"
	"stet/engine/journal"
	"stet/engine/rewind/disk"
	"stet/engine/rewind/plan"
	"stet/engine/store"
	"stet/platform"
)

// writeVersion creates the version of task at at in one rename. It replaces the file that old describes, unless old is
// nil.
func (e *executor) writeVersion(at store.PathAt, old *platform.Stat, task fileTask) error {
	temporary := store.PathAt{Dir: at.Dir, Name: disk.GetTemporaryName(at.Name)}
	op, err := e.buildTemporaryFile(temporary, task)
	if errors.Is(err, syscall.EEXIST) && temporary.Dir.Unlink(temporary.Name) == nil {
		op, err = e.buildTemporaryFile(temporary, task)
	}
	if err == nil {
		err = e.publish(task.version.NewRecreateEntry(op), temporary, at, old)
	}
	if err == nil {
		return nil
	}
	_ = temporary.Dir.Unlink(temporary.Name)
	version := task.version
	if platform.IsDiskFull(err) && version.IsStored() && version.Capture.Before.Size == version.State.Size {
		if moveErr := e.moveOutOfStore(at, old, version); !errors.Is(moveErr, syscall.EXDEV) {
			return moveErr
		}
	}
	return err
}

// buildTemporaryFile creates the complete file of task at temporary, and returns the operation that its rename is
// recorded as.
func (e *executor) buildTemporaryFile(temporary store.PathAt, task fileTask) (format.Op, error) {
	if task.linkSource != "" && e.plan.CheckAccess(plan.Sandbox.CheckModify, task.linkSource) == nil {
		if source, err := e.disk.Tree.Open(task.linkSource); err == nil {
			defer source.Dir.Close()
			err := source.Dir.Link(source.Name, temporary.Dir, temporary.Name)
			if err == nil || errors.Is(err, syscall.EEXIST) {
				return format.OpLink, err
			}
		}
	}
	state, finished := task.version.State, false
	err := runStep(stepFill, func() error {
		switch state.Kind {
		case platform.KindSymlink:
			return temporary.Dir.Symlink(temporary.Name, string(state.Target))
		case platform.KindFile:
			file, err := temporary.Dir.Open(temporary.Name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
			if err != nil {
				return err
			}
			err = e.writeContent(file, task.version)
			if err == nil && !task.version.IsPartial {
				finished = setPlainMetadata(file, state)
			}
			return errors.Join(err, file.Close())
		default:
			return temporary.Dir.Mknod(temporary.Name, state.Kind.Mode()|0o600, state.Rdev)
		}
	})
	if err == nil && !finished {
		err = setMetadata(temporary, state, task.version.IsPartial)
	}
	return format.OpCreate, err
}

// writeContent writes the content of version to the empty file, and fails if the content does not match its hash.
func (e *executor) writeContent(file platform.File, version *plan.VersionSpec) error {
	if version.InlineContent != nil {
		_, err := file.WriteAt(version.InlineContent, 0)
		return err
	}
	if version.LivePath != "" && version.Capture == nil {
		return e.copyLiveContent(file, version)
	}
	if !version.IsStored() {
		return nil
	}
	content, err := e.plan.OpenContent(version)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := content.Fill(file); err != nil {
		return err
	}
	if version.Capture.Before.Size > version.State.Size {
		return file.Truncate(version.State.Size)
	}
	return nil
}

func (e *executor) copyLiveContent(file platform.File, version *plan.VersionSpec) error {
	at, err := e.disk.Tree.Open(version.LivePath)
	if err != nil {
		return err
	}
	defer at.Dir.Close()
	source, err := at.Dir.OpenReadOnly(at.Name)
	if err != nil {
		return err
	}
	return errors.Join(file.CopyFrom(source, version.State.Size), source.Close())
}

func (e *executor) publish(entry format.Entry, temporary, at store.PathAt, old *platform.Stat) error {
	if old == nil {
		return e.txn.RecordAction(entry, e.env.Process, at, func() error {
			return runStep(stepPublish, func() error {
				return temporary.Dir.RenameNoReplace(temporary.Name, at.Dir, at.Name)
			})
		})
	}
	if stat, _ := temporary.Stat(); stat != nil && stat.ID == old.ID {
		return temporary.Dir.Unlink(temporary.Name) // a rename between two names of one file would leave both
	}
	replaced, err := e.txn.Capture(format.Entry{Op: format.OpRenameOver, Merged: entry.Merged}, e.env.Process, at, old)
	if err != nil {
		return err
	}
	err = runStep(stepPublish, func() error { return temporary.Dir.Rename(temporary.Name, at.Dir, at.Name, 0) })
	if err != nil {
		replaced.Abort()
		return err
	}
	replaced.Commit(nil)
	// If this intent were written before the rename, recovery would mistake the replaced file for the new one.
	return e.txn.RecordAction(entry, e.env.Process, at, func() error { return nil })
}

// moveOutOfStore moves the stored object of version to at, for a disk that has no space for a copy.
func (e *executor) moveOutOfStore(at store.PathAt, old *platform.Stat, version *plan.VersionSpec) error {
	if err := e.plan.Verify(version); err != nil {
		return err
	}
	if old != nil {
		if err := e.captureAndRemove(at, old); err != nil {
			return err
		}
	}
	var metadataErr error
	err := e.txn.RecordAction(version.NewRecreateEntry(format.OpCreate), e.env.Process, at, func() error {
		err := runStep(stepMoveBack, func() error { return e.env.Maintenance.MoveBack(version.Capture, at) })
		if err == nil {
			metadataErr = setMetadata(at, version.State, version.IsPartial)
		}
		return err
	})
	return errors.Join(err, metadataErr)
}

// revertFile reverts the content and the metadata of the file at at. It replaces the file, unless that would break its
// hard links or change its owner.
func (e *executor) revertFile(at store.PathAt, stat *platform.Stat, task fileTask) error {
	version := task.version
	if version.MergedFrom != nil && version.MergedFrom.Differs(stat) {
		return errors.New("it changed while the merge was computed")
	}
	regular := stat.Kind() == platform.KindFile
	keepsOwner := os.Geteuid() <= 0 || int(version.State.UID) == os.Geteuid()
	if version.IsRewritten && (!regular || stat.Links == 1 && keepsOwner) {
		if err := e.writeVersion(at, stat, task); !errors.Is(err, syscall.EACCES) && !errors.Is(err, syscall.EBUSY) {
			return err
		}
	}
	before, err := store.Describe(at, stat)
	if err != nil {
		return err
	}
	var intent *journal.Intent
	entry := format.Entry{Op: format.OpChmod, Path: at.Path, Before: before, OriginalMtime: version.OriginalMtime}
	entry.Merged = version.MergedFrom != nil
	if regular && (version.IsRewritten || stat.Size > version.State.Size) {
		intent, err = e.rewriteInPlace(entry, at, version)
	} else {
		intent, err = e.txn.Record(entry, e.env.Process)
	}
	if intent == nil {
		return err
	}
	if err == nil {
		err = setMetadata(at, version.State, version.IsPartial)
	}
	intent.CommitAt(at)
	return err
}

// rewriteInPlace captures the file at at, and then truncates what was appended or writes the content of version. The
// intent is nil if the file was not changed.
func (e *executor) rewriteInPlace(
	entry format.Entry, at store.PathAt, version *plan.VersionSpec,
) (*journal.Intent, error) {
	retainedSize := version.State.Size
	entry.Op = format.OpTruncate
	if version.IsRewritten {
		if err := e.plan.Verify(version); err != nil {
			return nil, err
		}
		entry.Op, retainedSize = format.OpOverwrite, 0
	}
	source, err := at.Dir.OpenReadOnly(at.Name)
	if err != nil {
		return nil, err
	}
	intent, err := e.txn.Copy(entry, e.env.Process, source)
	_ = source.Close()
	if err != nil {
		return nil, err
	}
	file, err := at.Dir.Open(at.Name, os.O_RDWR, 0)
	if errors.Is(err, syscall.EACCES) && at.Dir.Chmod(at.Name, entry.Before.Mode|0o600) == nil {
		file, err = at.Dir.Open(at.Name, os.O_RDWR, 0)
		_ = at.Dir.Chmod(at.Name, entry.Before.Mode)
	}
	if err != nil {
		intent.Abort()
		return nil, err
	}
	err = runStep(stepRewrite, func() error { return file.Truncate(retainedSize) })
	if err == nil && version.IsRewritten {
		err = runStep(stepFill, func() error { return e.writeContent(file, version) })
	}
	return intent, errors.Join(err, file.Close())
}
