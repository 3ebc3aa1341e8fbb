package execute

import (
	"errors"

	"stet/engine/format"
	"stet/engine/namespace"
	"stet/engine/rewind/disk"
)

// moveToOriginalPath moves id back, or recreates it if it is a directory, after its ancestors and after the occupant of
// its slot.
func (e *executor) moveToOriginalPath(id namespace.ID) {
	node := e.tree.Node(id)
	if node.Has(namespace.Relocating) || e.plan.Err() != nil ||
		!node.Will(namespace.Move) && (!node.Will(namespace.Recreate) || !node.Has(namespace.Directory)) {
		return
	}
	node.Flags |= namespace.Relocating
	for dir := node.Parent; dir != namespace.None &&
		!e.tree.Node(dir).Has(namespace.Relocating); dir = e.tree.Node(dir).Parent {
		e.moveToOriginalPath(dir)
	}
	if other := node.Occupant; other != namespace.None && other != id &&
		e.tree.Node(other).Will(namespace.Move|namespace.Remove) {
		if e.canMoveFirst(other) {
			e.moveToOriginalPath(other)
		}
		if node.Occupant == other && e.tree.Node(other).Will(namespace.Move|namespace.Remove) {
			e.skipOnError(other, e.rename(other, e.tree.EnsureSlot(node.Parent, e.txn.ID.SwapName(int(other)))))
		}
	}
	if node.Has(namespace.CaseOnlyRename) {
		e.skipOnError(id, e.rename(id, e.tree.EnsureSlot(node.Parent, e.txn.ID.SwapName(int(id)))))
	}
	if node.Will(namespace.Move) {
		e.skipOnError(id, e.rename(id, id))
	} else if node.Will(namespace.Recreate) {
		e.skipOnError(id, e.recreateDirectory(id))
	}
}

// canMoveFirst reports whether id can move before the directories that are being relocated.
func (e *executor) canMoveFirst(id namespace.ID) bool {
	for dir := e.tree.Node(id).Parent; dir != namespace.None; dir = e.tree.Node(dir).Parent {
		if node := e.tree.Node(dir); node.Has(namespace.Relocating) && node.Slot != dir &&
			!node.Has(namespace.Skipped) {
			return false
		}
	}
	return true
}

// rename moves id into slot, which must be free.
func (e *executor) rename(id, slot namespace.ID) error {
	if e.tree.IsWithin(e.tree.Node(slot).Parent, id) {
		return errors.New("the original parent directory is now inside the directory")
	}
	e.disk.Close()
	defer e.disk.Close()
	from, err := e.resolveWritable(e.disk, e.tree.CurrentParent(id), e.tree.CurrentPath(id), false)
	if err != nil {
		return err
	}
	other := e.disk.Clone()
	defer other.Close()
	to, err := e.resolveWritable(&other, e.tree.Node(slot).Parent, e.tree.DestinationPath(slot), true)
	if err != nil {
		return err
	}
	stat, err := from.Dir.Stat(from.Name)
	if err != nil {
		return err
	}
	e.plan.Grants.Mask(&stat)
	if disk.IsDirectory(&stat) {
		e.makeWritable(id, from) // a rename updates the directory's ".." entry
	}
	entry := format.Entry{Op: format.OpRename, From: from.Path, Before: format.StateOf(&stat)}
	entry.Merged = e.plan.IsMerged(id)
	err = e.txn.RecordAction(entry, e.env.Process, to,
		func() error {
			return runStep(stepRename, func() error {
				return from.Dir.RenameNoReplace(from.Name, to.Dir, to.Name)
			})
		})
	if err == nil {
		e.tree.SetSlot(id, slot)
	}
	return err
}
