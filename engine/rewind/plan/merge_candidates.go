package plan

import (
	"cmp"
	"maps"
	"slices"

	"stet/engine/format"
	"stet/engine/namespace"
	"stet/engine/store"
	"stet/engine/textmerge"
	"stet/platform"
)

// slotEntry is a replayed entry that changed, filled or emptied slot.
type slotEntry struct {
	slot        namespace.ID
	entry       namespace.EntryRef
	isSource    bool // the entry renamed the file out of slot
	isPriorUndo bool
}

// pathEdit is a change of the file at one path, in place or by replacement, from first.Before to last.After.
type pathEdit struct {
	first, last     *format.Entry
	isPriorUndo     bool
	changesContent  bool
	changesMetadata bool // it includes a format.OpChmod
}

// trackSlotEntry adds entry, which has been replayed, to p.slotEntries.
func (p *planner) trackSlotEntry(entry *format.Entry, role txnRole) {
	if p.options.Force || entry.IsDirectory() {
		return
	}
	tracked := slotEntry{entry: p.entries.getRef(entry), isPriorUndo: role == rolePriorUndo}
	tracked.slot = p.resolveSlot(entry.Path)
	if entry.Op.IsRename() {
		source := tracked
		source.slot, source.isSource = p.resolveSlot(entry.From), true
		p.slotEntries = append(p.slotEntries, source)
		origin := p.getOriginSlot(source.slot)
		if !p.tree.Node(origin).Has(namespace.Created) && p.tree.Node(tracked.slot).Has(namespace.Created) {
			p.originSlots[tracked.slot] = origin
		}
	}
	p.slotEntries = append(p.slotEntries, tracked)
}

// getOriginSlot returns the original slot of the file that was renamed to slot, or else slot.
func (p *planner) getOriginSlot(slot namespace.ID) namespace.ID {
	return cmp.Or(p.originSlots[slot], slot)
}

// listEdits converts the entries of one file to edits. It returns false unless they begin and end with a regular
// file, and each file that they removed was replaced by them.
func (p *planner) listEdits(entries []slotEntry) (edits []pathEdit, isComplete bool) {
	var removal *format.Entry
	for _, tracked := range entries {
		entry := p.entries.getEntry(tracked.entry)
		isRemoval := tracked.isSource || entry.Op.IsRemoval()
		isInsertion := !isRemoval && (entry.Op.IsRename() || entry.Before == nil)
		if entry.Op == format.OpExchange || p.plan.isSpeculative(entry) || isInsertion != (removal != nil) {
			return nil, false
		}
		if isRemoval {
			removal = entry
			continue
		}
		edit := pathEdit{first: entry, last: entry, isPriorUndo: tracked.isPriorUndo}
		edit.changesMetadata = entry.Op == format.OpChmod
		if isInsertion {
			edit.first, removal = removal, nil
		}
		edit.changesContent = !edit.changesMetadata && (!entry.Op.IsRename() || edit.first.Object() != entry.Object())
		if !isMergeableState(edit.first.Before) || !isMergeableState(edit.last.After) {
			return nil, false
		}
		edits = p.appendEdit(edits, edit)
	}
	return edits, removal == nil
}

// appendEdit appends edit to edits. An undo that returned the whole file to an earlier state instead cancels the edits
// since that state.
func (p *planner) appendEdit(edits []pathEdit, edit pathEdit) []pathEdit {
	if edit.isPriorUndo && !edit.last.Merged {
		index := slices.IndexFunc(edits, func(earlier pathEdit) bool {
			return p.plan.isSameState(earlier.first.Before, edit.last.After)
		})
		if index >= 0 {
			return edits[:index]
		}
	}
	return append(edits, edit)
}

// joinEdits joins each series of edits between which nothing else changed the file.
func (p *planner) joinEdits(edits []pathEdit) (joined []pathEdit) {
	for _, edit := range edits {
		if len(joined) > 0 && p.areConsecutive(joined[len(joined)-1].last, edit.first) {
			previous := &joined[len(joined)-1]
			previous.changesContent = previous.changesContent || edit.changesContent
			previous.last, previous.changesMetadata = edit.last, previous.changesMetadata || edit.changesMetadata
		} else {
			joined = append(joined, edit)
		}
	}
	return joined
}

// areConsecutive reports whether next found the file as previous left it, or previous tracked an open descriptor
// beyond next.
func (p *planner) areConsecutive(previous, next *format.Entry) bool {
	return p.plan.isSameState(previous.After, next.Before) ||
		toTimestamp(previous.After.Ctime) > toTimestamp(next.Before.Ctime)
}

func isMergeableState(state *format.State) bool {
	return state != nil && state.Kind == platform.KindFile && state.Size <= textmerge.MaxSize
}

// findMergeCandidates consumes p.slotEntries.
func (p *planner) findMergeCandidates() (candidates []*mergeCandidate) {
	isRenamed := map[namespace.ID]bool{}
	for _, origin := range p.originSlots {
		isRenamed[origin] = true
	}
	entriesByOrigin := map[namespace.ID][]slotEntry{}
	for _, tracked := range p.slotEntries {
		origin := p.getOriginSlot(tracked.slot)
		if isRenamed[origin] || p.isMergeableSlot(origin, origin) {
			entriesByOrigin[origin] = append(entriesByOrigin[origin], tracked)
		}
	}
	p.slotEntries = nil
	for _, origin := range slices.Sorted(maps.Keys(entriesByOrigin)) {
		if p.plan.Err() != nil {
			return nil
		}
		entries := entriesByOrigin[origin]
		edits, isComplete := p.listEdits(entries)
		if !isComplete && isRenamed[origin] {
			// The new name was that of a backup, and another file took the original name.
			entries = slices.DeleteFunc(entries, func(tracked slotEntry) bool { return tracked.slot != origin })
			edits, isComplete = p.listEdits(entries)
		}
		if !isComplete || len(entries) == 0 {
			continue
		}
		if candidate := p.newMergeCandidate(origin, entries, p.joinEdits(edits)); candidate != nil {
			candidates = append(candidates, candidate)
		}
	}
	return candidates
}

// isMergeableSlot reports whether origin had a file before the selection, and slot has that file or a new one now.
func (p *planner) isMergeableSlot(origin, slot namespace.ID) bool {
	original, id := p.tree.Node(origin), p.tree.Node(slot).Occupant
	isOriginTaken := slot != origin && original.Occupant != namespace.None
	if id == namespace.None || original.Has(namespace.Created) || isOriginTaken {
		return false
	}
	if slot != origin && p.findTrashInfo(origin) != namespace.None {
		return false // the merge would move the other edits to the desktop's trash
	}
	flags := original.Flags | p.tree.Node(id).Flags
	// After an interference under a new name, the node of that name stands for the file.
	isSameFile := id == origin ||
		p.getOriginSlot(id) == origin && p.tree.Node(id).Has(namespace.ModifiedBetweenEntries)
	return (isSameFile || p.tree.Node(id).Has(namespace.Created)) &&
		flags&(namespace.Directory|namespace.Checked) == 0 && flags&namespace.UserData != 0 &&
		!p.aliasedNodes[origin] && !p.aliasedNodes[id] && p.groups[origin] == nil && p.groups[id] == nil &&
		p.findRepository(p.tree.Node(slot).Parent, p.repositoryByDir) == nil
}

// newMergeCandidate returns nil if only the selection has changed the file of entries, or it cannot be merged.
func (p *planner) newMergeCandidate(origin namespace.ID, entries []slotEntry, edits []pathEdit) *mergeCandidate {
	slot := entries[len(entries)-1].slot
	if !p.isMergeableSlot(origin, slot) {
		return nil
	}
	original, id := p.tree.Node(origin), p.tree.Node(slot).Occupant
	hasInterference := slices.ContainsFunc(entries, func(e slotEntry) bool { return p.interferences[e.slot] != nil })
	hasBackup := original.Slot != namespace.None && id != origin
	if original.Has(namespace.ModifiedBetweenEntries) && (hasBackup || !hasInterference) {
		return nil // the other edit was made under another name
	}
	path := p.tree.CurrentPath(id)
	stat, _ := p.disk.Stat(path)
	current := format.StateOf(stat)
	if !isMergeableState(current) || hasBackup && slot != origin ||
		!hasInterference && (len(edits) == 0 || p.plan.isSameState(current, edits[len(edits)-1].last.After)) {
		return nil
	}
	at, err := p.disk.Resolve(path)
	if err != nil || p.plan.CheckAccess(Sandbox.CheckRead, path) != nil {
		return nil
	}
	current, err = store.Describe(at, stat)
	if err != nil {
		return nil
	}
	candidate := &mergeCandidate{origin: origin, slot: slot, path: path, current: current, edits: edits}
	candidate.txn = p.entries.getTxnID(entries[0].entry)
	for _, tracked := range entries {
		if !slices.Contains(candidate.slots, tracked.slot) {
			candidate.slots = append(candidate.slots, tracked.slot)
		}
	}
	return candidate
}
