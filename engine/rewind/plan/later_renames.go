package plan

import (
	"maps"
	"slices"
	"strings"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/namespace"
	"stet/engine/rewind/disk"
	"stet/platform"
)

// findCancelledTransactions returns the transactions that began after timestamp and were undone completely, and
// their undos. An undo may recreate a directory instead of renaming it back, so their renames do not pair up.
func findCancelledTransactions(summaries history.Summaries, timestamp format.Timestamp) map[format.TxnID]bool {
	later, cancelled := map[format.TxnID]bool{}, map[format.TxnID]bool{}
	for _, txn := range summaries {
		later[txn.ID] = txn.Time > timestamp
	}
	for _, txn := range summaries {
		undoesEarlier := slices.ContainsFunc(txn.Undoes, func(undone format.TxnID) bool { return !later[undone] })
		if txn.Kind != format.TxnUndo || txn.Outcome != format.OutcomeComplete || undoesEarlier || cancelled[txn.ID] {
			continue
		}
		cancelled[txn.ID] = true
		for _, undone := range txn.Undoes {
			cancelled[undone] = true
		}
	}
	return cancelled
}

// followUnrelatedRename applies a directory rename that is not undone, so that the undo acts under the new name.
func (p *planner) followUnrelatedRename(entry *format.Entry) {
	source, target := p.tree.Find(entry.From), p.tree.Find(entry.Path)
	if entry.Op == format.OpExchange {
		p.moveUnrelatedDirectory(target, entry.From)
	} else if target != namespace.None && target != source && source != namespace.None &&
		p.tree.Node(target).Has(namespace.Created) {
		p.tree.SetSlot(target, namespace.None)
	}
	p.moveUnrelatedDirectory(source, entry.Path)
}

func (p *planner) moveUnrelatedDirectory(dir namespace.ID, destination format.Path) {
	if dir <= namespace.Outside || !p.tree.Node(dir).Has(namespace.Directory) {
		return
	}
	node, slot := p.tree.Node(dir), p.resolveSlot(destination)
	parent := p.tree.Node(slot).Parent
	switch {
	case p.tree.IsWithin(parent, dir):
	case node.Slot == dir:
		if _, seen := p.originalKeys[dir]; !seen {
			p.originalKeys[dir] = namespace.SlotKey{Parent: node.Parent, Name: p.tree.Name(dir)}
		}
		p.tree.Rekey(dir, namespace.SlotKey{Parent: parent, Name: p.tree.Name(slot)})
	default:
		// The selected transactions moved it too.
		if _, seen := p.recordedSlots[dir]; !seen {
			p.recordedSlots[dir] = node.Slot
		}
		p.tree.SetSlot(dir, slot)
	}
}

// dropStaleRenames gives each renamed directory that no longer exists its recorded name again.
func (p *planner) dropStaleRenames() {
	for _, dir := range slices.Sorted(maps.Keys(p.originalKeys)) {
		key := p.originalKeys[dir]
		if stat, _ := p.disk.Stat(p.tree.CurrentPath(dir)); p.tree.Node(dir).Slot == dir && !disk.IsDirectory(stat) &&
			!p.tree.IsWithin(key.Parent, dir) {
			p.tree.Rekey(dir, key)
		}
	}
}

// wasMovedSince reports whether an unrelated rename has taken id from where the selected transactions moved it.
func (p *planner) wasMovedSince(id namespace.ID) bool {
	slot, moved := p.recordedSlots[id]
	node := p.tree.Node(id)
	return moved && node.Slot != slot && node.Slot != id && !node.Has(namespace.Created)
}

// renamedFiles tracks the files that the selection edited and something else then renamed. The slot of such a file
// takes the new name, so that the undo reverts the edit there.
type renamedFiles struct {
	origins map[namespace.ID]fileOrigin      // by slot
	vacated map[format.Path]namespace.ID     // the slot that each recorded rename took from a path
	missing map[platform.FileID]namespace.ID // the cache of findMissingFiles in followFileIdentity
}

type fileOrigin struct {
	key          namespace.SlotKey // the recorded name
	isUnrecorded bool              // no entry has the rename
}

// isEditedSlot reports whether slot had a file before the selection, which changed or replaced it without moving it.
func (p *planner) isEditedSlot(slot namespace.ID) bool {
	if slot == namespace.None {
		return false
	}
	original := p.tree.Node(slot)
	if original.First == 0 || original.Occupant == namespace.None || !original.Has(namespace.UserData) ||
		original.Has(namespace.Created|namespace.Directory) {
		return false
	}
	occupant := p.tree.Node(original.Occupant)
	isReplaced := original.Slot == namespace.None && occupant.Has(namespace.Created) &&
		!occupant.Has(namespace.Directory)
	return occupant == original || isReplaced
}

// renameSlot gives slot the name path, and reports whether it has. It does not if path has entries, or is in a git
// directory or in the desktop's trash.
func (p *planner) renameSlot(slot namespace.ID, path format.Path, isUnrecorded bool) bool {
	if trashInfo := format.GetTrashInfoPath(path); strings.Contains("/"+string(path), "/.git/") ||
		trashInfo != "" && p.exists(trashInfo) {
		return false
	}
	target := p.tree.Node(p.resolveSlot(path))
	if target.Has(namespace.Known) {
		return false
	}
	// A suffix may mark an editor's backup, and the file that was saved instead may have been renamed unseen too.
	if name := p.tree.Name(slot); isUnrecorded && path.Base() != name && strings.HasPrefix(path.Base(), name) {
		return false
	}
	origin, isRenamed := p.renamedFiles.origins[slot]
	if !isRenamed {
		origin.key = namespace.SlotKey{Parent: p.tree.Node(slot).Parent, Name: p.tree.Name(slot)}
	}
	origin.isUnrecorded = origin.isUnrecorded || isUnrecorded
	p.renamedFiles.origins[slot] = origin
	p.tree.Rekey(slot, namespace.SlotKey{Parent: target.Parent, Name: path.Base()})
	return true
}

func (p *planner) exists(path format.Path) bool {
	stat, err := p.disk.Stat(path)
	return stat != nil || err != nil
}

// followFileRename applies entry, which is not undone, if it renames an edited file. The old name takes precedence
// once it has a file again, because an editor saves by renaming the old file to a backup.
func (p *planner) followFileRename(entry *format.Entry) {
	if slot, isVacated := p.renamedFiles.vacated[entry.Path]; isVacated && entry.After != nil {
		delete(p.renamedFiles.vacated, entry.Path)
		p.renameSlot(slot, entry.Path, false)
	}
	if entry.Op != format.OpRename {
		return
	}
	slot := p.tree.FindSlot(entry.From)
	if !p.isEditedSlot(slot) || p.exists(entry.From) {
		return
	}
	if p.renameSlot(slot, entry.Path, false) {
		p.renamedFiles.vacated[entry.From] = slot
	}
}

// followFileIdentity detects an unrecorded rename of an edited file from entry, a later change under its new name.
func (p *planner) followFileIdentity(entry *format.Entry) {
	if entry.Time <= p.endTime || entry.Before == nil || entry.Before.Kind != platform.KindFile ||
		entry.Op.IsRename() || entry.Op == format.OpUnlink || p.isEditedSlot(p.tree.FindSlot(entry.Path)) {
		return
	}
	if p.renamedFiles.missing == nil {
		p.renamedFiles.missing = p.findMissingFiles()
	}
	if slot, isMissing := p.renamedFiles.missing[entry.Before.ID]; isMissing {
		p.renameSlot(slot, entry.Path, true)
	}
}

// findMissingFiles returns the slot of each edited file that has left a directory that still exists. It omits a file
// with several hard links, whose identity does not show a rename.
func (p *planner) findMissingFiles() map[platform.FileID]namespace.ID {
	missing := map[platform.FileID]namespace.ID{}
	for slot, node := range p.tree.All() {
		if !p.isEditedSlot(slot) || p.exists(p.tree.DestinationPath(slot)) {
			continue
		}
		last := p.entries.getEntry(p.tree.Node(node.Occupant).Last)
		if last != nil && last.After != nil && last.After.Links <= 1 && last.After.ID.Birth != 0 &&
			p.exists(p.tree.DestinationPath(slot).Parent()) {
			missing[last.After.ID] = slot
		}
	}
	return missing
}

// locateRenamedFiles searches the workspace for the edited files that are missing. One that is not found gets its
// recorded name again.
func (p *planner) locateRenamedFiles() {
	if missing := p.findMissingFiles(); len(missing) > 0 {
		p.disk.Walk(".", func(path format.Path, stat *platform.Stat) bool {
			if slot, isMissing := missing[stat.ID]; isMissing && p.isPermittedPath(path) {
				p.renameSlot(slot, path, true)
				delete(missing, stat.ID)
			}
			return len(missing) > 0 && p.plan.Err() == nil
		})
	}
	for _, slot := range slices.Sorted(maps.Keys(p.renamedFiles.origins)) {
		key := p.renamedFiles.origins[slot].key
		placeholder := p.tree.Node(p.tree.EnsureSlot(key.Parent, key.Name))
		if !placeholder.Has(namespace.Known) && !p.exists(p.tree.DestinationPath(slot)) {
			p.tree.Rekey(slot, key)
		}
	}
}

// resolveCurrentPath returns the path of entry, one of txns, after the later renames of its parent directories.
func (r *restorePlanner) resolveCurrentPath(txns history.Summaries, entry *format.Entry) format.Path {
	path := entry.Path
	if r.renames.ResolvePath(path, entry.Time) == path {
		return path
	}
	// A directory that txns removed was not renamed later: that was another one with its name.
	top, removed := path, r.getRelatedRemovals(txns).directories
	for dir := path.Parent(); dir.Parent() != dir; dir = dir.Parent() {
		if removal := removed[dir]; removal != nil && removal.Time > entry.Time {
			top = dir
		}
	}
	current := r.renames.ResolvePath(top, entry.Time) + path[len(top):]
	newName, oldName := current, path
	for newName.Base() == oldName.Base() && newName.Parent() != newName && oldName.Parent() != oldName {
		newName, oldName = newName.Parent(), oldName.Parent()
	}
	if stat, _ := r.disk.Stat(newName); stat == nil && removed[newName] == nil {
		return path
	}
	return current
}
