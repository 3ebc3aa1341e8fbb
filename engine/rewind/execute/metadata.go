package execute

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"stet/engine/format"
	"stet/engine/namespace"
	"stet/engine/rewind/plan"
	"stet/engine/store"
	"stet/platform"
)

// setMetadata gives the file at at the owner, extended attributes, mode, times and flags of state, in that order
// because chown clears capabilities and set-ID bits. Like `cp -a`, it omits what the user may not set or the filesystem
// does not support.
func setMetadata(at store.PathAt, state *format.State, partial bool) error {
	return runStep(stepMetadata, func() error {
		current, err := at.Dir.Stat(at.Name)
		if err != nil {
			return err
		}
		mode, atime := state.Mode&platform.ModePerm, state.Atime
		if current.UID != state.UID || current.GID != state.GID {
			if err := at.Dir.Chown(at.Name, state.UID, state.GID); isNotPermitted(err) {
				_ = at.Dir.Chown(at.Name, platform.NoOwner, state.GID)
				mode &^= 0o6000 // the program would run as a different user
			} else if err != nil {
				return err
			}
		}
		if partial {
			atime = platform.TimeOmit
		} else if err := setXattrs(at, &current, state.Xattrs); err != nil {
			return err
		}
		if state.Kind != platform.KindSymlink {
			err = at.Dir.Chmod(at.Name, mode)
		}
		if err == nil {
			err = at.Dir.SetTimes(at.Name, atime, state.Mtime)
		}
		if err == nil && current.Flags != state.Flags {
			err = at.Dir.SetFlags(at.Name, state.Flags)
		}
		if isNotPermitted(err) && current.Mode&platform.ModePerm == mode {
			return nil // the file is another user's, and this user may only write it
		}
		return err
	})
}

// setPlainMetadata is a faster setMetadata for a new file that needs only its mode and times. It reports whether that
// sufficed.
func setPlainMetadata(file platform.File, state *format.State) bool {
	current, err := file.Stat()
	if err != nil || current.UID != state.UID || current.GID != state.GID || current.Flags != state.Flags ||
		len(state.Xattrs) > 0 {
		return false
	}
	inherited, err := file.Xattrs()
	return err == nil && len(inherited) == 0 && file.Chmod(state.Mode&platform.ModePerm) == nil &&
		file.SetTimes(state.Atime, state.Mtime) == nil
}

func isNotPermitted(err error) bool {
	return errors.Is(err, syscall.EPERM) || errors.Is(err, syscall.EACCES) || errors.Is(err, syscall.EINVAL) ||
		errors.Is(err, errors.ErrUnsupported)
}

func setXattrs(at store.PathAt, stat *platform.Stat, expected []format.Xattr) error {
	actual, err := at.Dir.Xattrs(at.Name)
	if err != nil || len(actual)+len(expected) == 0 {
		return err
	}
	if stat.Mode&0o200 == 0 && stat.Kind() != platform.KindSymlink {
		_ = at.Dir.Chmod(at.Name, stat.Mode&platform.ModePerm|0o600)
	}
	for _, x := range actual {
		if !slices.ContainsFunc(expected, func(w format.Xattr) bool { return string(w.Name) == x.Name }) {
			if err := at.Dir.RemoveXattr(at.Name, x.Name); err != nil && !isNotPermitted(err) {
				return err
			}
		}
	}
	for _, x := range expected {
		if err := at.Dir.SetXattr(at.Name, platform.Xattr{Name: string(x.Name), Value: x.Value}); err != nil &&
			!isNotPermitted(err) {
			return err
		}
	}
	return nil
}

func getCurrentTime() platform.Time {
	current := time.Now()
	return platform.Time{current.Unix(), int64(current.Nanosecond())}
}

// touchMovedFiles sets the new mtime of the files that were renamed or linked, and not written.
func (e *executor) touchMovedFiles() {
	e.disk.Close()
	for id, node := range e.tree.All() {
		if node.Will(namespace.NewMtime) &&
			(!node.Has(namespace.Recreate|namespace.Revert) || node.Has(namespace.Linked)) && e.plan.Err() == nil {
			e.skipOnError(id, e.touchFile(e.tree.CurrentPath(id)))
		}
	}
}

func (e *executor) touchFile(path format.Path) error {
	if err := e.plan.CheckAccess(plan.Sandbox.CheckModify, path); err != nil {
		return err
	}
	at, err := e.disk.Resolve(path)
	if err != nil {
		return err
	}
	stat, err := at.Stat()
	if err != nil || stat == nil || stat.Kind() != platform.KindFile {
		return err
	}
	before, err := store.Describe(at, stat)
	if err != nil {
		return err
	}
	entry := format.Entry{Op: format.OpChmod, Before: before, OriginalMtime: &before.Mtime}
	err = e.txn.RecordAction(entry, e.env.Process, at, func() error {
		return runStep(stepMetadata, func() error {
			return at.Dir.SetTimes(at.Name, platform.TimeOmit, getCurrentTime())
		})
	})
	if isNotPermitted(err) {
		return nil // only the file's owner may set its times
	}
	return err
}
