package execute

import (
	"errors"
	"os"
	"syscall"

	"stet/engine/format"
	"stet/engine/journal"
	"stet/engine/namespace"
	"stet/engine/rewind/disk"
	"stet/engine/rewind/permission"
	"stet/engine/rewind/plan"
	"stet/engine/store"
	"stet/platform"
)

// removeDirectories removes the created directories that are empty. If last is true, it skips those that are not.
func (e *executor) removeDirectories(last bool) {
	directories := e.tree.ListDeepestFirst(func(node *namespace.Node) bool {
		return node.Will(namespace.Remove) && node.Has(namespace.Directory) && node.Slot != namespace.None
	})
	for _, id := range directories {
		if e.plan.Err() != nil {
			return
		}
		names, err := e.disk.ReadNames(e.tree.CurrentPath(id))
		switch {
		case err == nil && len(names) == 0:
			e.skipOnError(id, e.runTask(e.disk, e.newTask(id)))
			if !e.tree.Node(id).Has(namespace.Skipped) {
				e.tree.SetSlot(id, namespace.None)
			}
		case last && err == nil:
			e.tree.Node(id).Flags |= namespace.Skipped // the remaining children have been reported
		case last:
			e.skipOnError(id, err)
		}
	}
	e.disk.Close()
}

// deferredMode is a mode that a directory gets only at the end, because it denies its owner access.
type deferredMode struct {
	mode   platform.Mode
	intent *journal.Intent
}

// resolveWritable resolves path and makes its directory writable. If makeParents is true, it first creates missing
// parents.
func (e *executor) resolveWritable(
	cursor *disk.Cursor, parent namespace.ID, path format.Path, makeParents bool,
) (store.PathAt, error) {
	if err := e.plan.CheckAccess(plan.Sandbox.CheckReplace, path); err != nil {
		return store.PathAt{}, err
	}
	at, err := cursor.Resolve(path)
	if errors.Is(err, syscall.ENOENT) && makeParents {
		e.directoryMutex.Lock()
		err = e.createParents(cursor, path.Parent())
		e.directoryMutex.Unlock()
		cursor.Close()
		if err == nil {
			at, err = cursor.Resolve(path)
		}
	}
	if err == nil && !cursor.IsWritable && parent != namespace.None {
		e.makeWritable(parent, store.PathAt{Dir: at.Dir, Name: ".", Path: path.Parent()})
		cursor.IsWritable = true
	}
	return at, err
}

// createParents creates the unrecorded directory path and its missing ancestors. Each inherits the mode and the owner
// of its parent.
func (e *executor) createParents(cursor *disk.Cursor, path format.Path) error {
	cursor.Close()
	at, err := cursor.Resolve(path)
	if errors.Is(err, syscall.ENOENT) && path.Parent() != path {
		err = e.createParents(cursor, path.Parent())
		if err == nil {
			cursor.Close()
			at, err = cursor.Resolve(path)
		}
	}
	if err != nil {
		return err
	}
	if stat, err := at.Stat(); stat != nil || err != nil {
		return err
	}
	parentStat, err := at.Dir.Stat(".")
	if err != nil {
		return err
	}
	return e.txn.RecordAction(format.Entry{Op: format.OpCreate}, e.env.Process, at, func() error {
		err := runStep(stepMakeDir, func() error {
			return at.Dir.Mkdir(at.Name, parentStat.Mode&0o055|permission.OwnerAll)
		})
		if err == nil && os.Geteuid() == 0 {
			_ = at.Dir.Chown(at.Name, parentStat.UID, platform.NoOwner)
		}
		return err
	})
}

// makeWritable makes the user's own read-only directory dir writable until the end. If that fails, the change that
// needs it reports the error.
func (e *executor) makeWritable(dir namespace.ID, at store.PathAt) {
	if at.Dir.CheckWritable(at.Name) == nil {
		return
	}
	e.directoryMutex.Lock()
	defer e.directoryMutex.Unlock()
	stat, err := at.Dir.Stat(at.Name)
	if err != nil || int(stat.UID) != os.Geteuid() || stat.Mode&permission.OwnerAll == permission.OwnerAll {
		return
	}
	if before, err := store.Describe(at, &stat); err == nil {
		entry := format.Entry{Op: format.OpChmod, Before: before}
		_ = e.applyDirectoryState(dir, entry, at, before, false, func() error { return nil })
	}
}

// applyDirectoryState records entry, calls act and gives dir state, except that its owner has full access until the
// end.
func (e *executor) applyDirectoryState(
	dir namespace.ID, entry format.Entry, at store.PathAt, state *format.State, partial bool, act func() error,
) error {
	entry.Path = at.Path
	intent, err := e.txn.Record(entry, e.env.Process)
	if err != nil {
		return err
	}
	if err := act(); err != nil {
		intent.Abort()
		return err
	}
	accessible := *state
	accessible.Mode |= permission.OwnerAll
	err = setMetadata(at, &accessible, partial)
	intent.CommitAt(at)
	if accessible.Mode != state.Mode {
		e.deferredModes[dir] = &deferredMode{state.Mode, intent}
	}
	return err
}

// recreateDirectory recreates the directory id, unless a directory exists at its path.
func (e *executor) recreateDirectory(id namespace.ID) error {
	version, node := e.plan.GetVersionSpec(id), e.tree.Node(id)
	at, err := e.resolveWritable(e.disk, node.Parent, e.tree.DestinationPath(id), true)
	if err != nil {
		return err
	}
	if stat, _ := at.Stat(); disk.IsDirectory(stat) {
		node.Flags = node.Flags&^namespace.Recreate | namespace.UpToDate
		return nil
	}
	entry := format.Entry{Op: format.OpCreate}
	err = e.applyDirectoryState(id, entry, at, version.State, version.IsPartial, func() error {
		return runStep(stepMakeDir, func() error { return at.Dir.Mkdir(at.Name, permission.OwnerAll) })
	})
	if err == nil {
		e.tree.SetSlot(id, id)
	}
	return err
}

func (e *executor) revertDirectory(id namespace.ID) error {
	e.disk.Close()
	at, err := e.disk.Resolve(e.tree.CurrentPath(id))
	if err != nil {
		return err
	}
	stat, err := at.Dir.Stat(at.Name)
	if err != nil {
		return err
	}
	e.plan.Grants.Mask(&stat)
	before, err := store.Describe(at, &stat)
	if err != nil {
		return err
	}
	version := e.plan.GetVersionSpec(id)
	entry := format.Entry{Op: format.OpChmod, Before: before}
	return e.applyDirectoryState(id, entry, at, version.State, version.IsPartial, func() error {
		e.plan.Grants.Release(stat.ID)
		return nil
	})
}

// finalizeDirectories sets the times and the modes of directories, which earlier would have been overwritten or have
// denied access.
func (e *executor) finalizeDirectories() {
	e.disk.Close()
	isRecorded := func(node *namespace.Node) bool {
		return node.First != 0 && node.Slot != namespace.None && !node.Has(namespace.Created|namespace.Skipped)
	}
	directories := e.tree.ListDeepestFirst(func(node *namespace.Node) bool {
		return node.Has(namespace.Directory) && (isRecorded(node) || len(e.deferredModes) > 0)
	})
	for _, id := range directories {
		node, deferred := e.tree.Node(id), e.deferredModes[id]
		if node.Slot == namespace.None && node.Has(namespace.Remove) || deferred == nil && !isRecorded(node) {
			continue
		}
		at, err := e.disk.Resolve(e.tree.CurrentPath(id))
		if err == nil && isRecorded(node) && e.plan.CheckAccess(plan.Sandbox.CheckModify, at.Path) == nil {
			if version := e.plan.GetVersionSpec(id); version.State != nil && !version.IsPartial {
				// only the owner may set the times
				_ = at.Dir.SetTimes(at.Name, version.State.Atime, version.State.Mtime)
			}
		}
		if deferred == nil {
			continue
		}
		if err == nil {
			err = runStep(stepMetadata, func() error { return at.Dir.Chmod(at.Name, deferred.mode) })
			deferred.intent.CommitAt(at)
		}
		e.skipOnError(id, err)
	}
}
