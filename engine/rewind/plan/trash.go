package plan

import (
	"fmt"
	"slices"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/namespace"
	"stet/engine/rewind/disk"
)

// pairTrashInfoFiles pairs each file that moves into or out of a desktop's trash with its info file there. The desktop
// needs both, so an undo changes both or neither.
func (p *planner) pairTrashInfoFiles() {
	for id, node := range p.tree.All() {
		if node.Slot == namespace.None || node.Slot == id || p.plan.Err() != nil {
			continue
		}
		for _, slot := range []namespace.ID{node.Slot, id} {
			if info := p.findTrashInfo(slot); info != namespace.None {
				p.plan.TrashPairs[id], p.plan.TrashPairs[info] = info, id
				p.tree.Node(info).Flags |= namespace.TrashInfo
			}
		}
	}
}

// findTrashInfo returns the recorded info file for slot, which is in a trash, or namespace.None.
func (p *planner) findTrashInfo(slot namespace.ID) namespace.ID {
	path := format.GetTrashInfoPath(p.tree.DestinationPath(slot))
	if path == "" {
		return namespace.None
	}
	dir := p.tree.Find(path.Parent())
	if dir == namespace.None {
		return namespace.None
	}
	info := p.tree.LookupChild(dir, path.Base())
	if info == namespace.None {
		info = p.tree.LookupSlot(dir, path.Base()) // the info file has been removed, and is to be recreated
	}
	if info == namespace.None || p.tree.Node(info).First == 0 {
		return namespace.None
	}
	return info
}

// describeEmptiedTrash says that what an entry moved to the desktop's trash cannot be had.
func describeEmptiedTrash(entry *format.Entry) string {
	return fmt.Sprintf("%s moved %s to the trash, which no longer has it, and stet captured no copy",
		entry.Txn, entry.From)
}

// getTrashEntry returns the last entry of id if that moved it to the desktop's trash, and otherwise nil.
func (p *planner) getTrashEntry(id namespace.ID) *format.Entry {
	entry := p.entries.getEntry(p.tree.Node(id).Last)
	if entry == nil {
		return nil
	}
	index := slices.IndexFunc(p.history, func(txn *history.Summary) bool { return txn.ID == entry.Txn })
	if index < 0 || !p.history[index].IsTrashMove(entry) {
		return nil
	}
	return entry
}

// findTrashedPart returns what entry moved to the trash at or below queryPath, or anywhere if that is empty. Path is
// empty if it moved nothing there, and Live is empty if the trash has been emptied.
func (r *restorePlanner) findTrashedPart(entry *format.Entry, queryPath format.Path) history.PathSnapshot {
	part := history.PathSnapshot{Path: entry.From}
	if queryPath != "" && !entry.From.IsWithin(queryPath) {
		if !queryPath.IsWithin(entry.From) || !entry.IsDirectory() {
			return history.PathSnapshot{}
		}
		part.Path = queryPath
	}
	// The item may have been restored, and a later item may have its name in the trash.
	for _, item := range []format.Path{entry.Path, entry.From} {
		stat, _ := r.disk.Stat(item)
		if stat == nil || entry.Before == nil || !r.plan.isSameState(format.StateOf(stat), entry.Before) ||
			disk.IsDirectory(stat) && stat.ID.Birth != entry.Before.ID.Birth {
			continue
		}
		part.LivePath = item + part.Path[len(entry.From):]
		if stat, _ := r.disk.Stat(part.LivePath); stat == nil {
			return history.PathSnapshot{}
		}
		break
	}
	return part
}

// isLossAt reports whether change destroyed a file at or below path, or moved it to the trash.
func (r *restorePlanner) isLossAt(change history.Change, path format.Path) bool {
	return change.Op.IsDestructive() ||
		change.Summary.IsTrashMove(change.Entry) && r.findTrashedPart(change.Entry, path).Path != ""
}

// selectTrashed selects what entry moved to the trash at or below queryPath, and reports whether there was any. A
// restore only adds, so the item is copied and stays in the trash.
func (r *restorePlanner) selectTrashed(entry *format.Entry, queryPath format.Path) bool {
	part := r.findTrashedPart(entry, queryPath)
	if part.Path == "" {
		return false
	}
	if part.LivePath == "" {
		r.plan.AddProblem(part.Path, ReasonContentRemoved, describeEmptiedTrash(entry))
		return true
	}
	then := *r
	then.selection.At = entry.Time
	if !then.selectLiveFile(part, pathSet{}, true) {
		return false
	}
	if id := r.getDestination(part.Path); id != namespace.None && r.plan.livePaths[id] == part.LivePath {
		r.tree.Node(id).Flags |= namespace.FromTrash
	}
	r.sources[entry.Txn] = true
	return true
}
