package plan

import (
	"slices"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/namespace"
	"stet/engine/store"
	"stet/platform"
)

// txnRole is the meaning of a transaction's entries to a replay.
type txnRole int

const (
	roleUnrelated txnRole = iota // the entries are not undone, but show which files others changed
	roleTarget
	rolePriorUndo // an earlier undo of the targets, whose entries locate the files
)

// replay applies the entries of txns in order. Each file ends with its original slot, its current slot, and its first
// and last entry. A file that was created and removed needs no action.
func (p *planner) replay(txns history.Summaries, roles map[format.TxnID]txnRole) {
	readCount := int64(0)
	for change := range p.entries.scanChanges(txns) {
		entry := change.Entry
		readCount++
		if p.plan.Err() != nil {
			return
		}
		p.env.Progress(store.Progress{Task: "reading", Done: readCount})
		role := roles[entry.Txn]
		err := p.validateEntry(entry)
		if err == nil && p.options.Force {
			p.appends.Add(entry)
		}
		switch {
		case entry.AgentState && !p.includesAgentState, entry.Time < p.since, err != nil && role != roleTarget:
		case err != nil:
			p.plan.AddProblem(entry.Path, ReasonDamaged, err.Error())
		case role == roleUnrelated && history.MovesDirectory(entry) && !change.Summary.IsTrashMove(entry) &&
			!p.cancelledTxns[entry.Txn]:
			p.followUnrelatedRename(entry)
		case role == roleUnrelated:
			p.followFileIdentity(entry)
			p.followFileRename(entry)
			p.observeUnrelatedEntry(entry)
		default:
			p.followFileIdentity(entry)
			p.applyEntry(entry, change.Caller, role)
			p.trackSlotEntry(entry, role)
		}
	}
}

func (p *planner) applyEntry(entry *format.Entry, caller *format.Process, role txnRole) {
	if role == roleTarget {
		p.until = entry.Time
		if entry.Path.Base() == "packed-refs" {
			p.packedRefsDirs[p.tree.Node(p.resolveSlot(entry.Path)).Parent] = true
		}
	}
	switch entry.Op {
	case format.OpCreate, format.OpLink:
		if entry.From != "" {
			p.addLinkSource(p.resolveSlot(entry.From), entry)
		}
		isDirectory := entry.After != nil && entry.After.Kind == platform.KindDir
		p.appendEntry(p.createNode(p.resolveSlot(entry.Path), isDirectory), entry)
	case format.OpRename, format.OpExchange:
		from, to := p.resolveSlot(entry.From), p.resolveSlot(entry.Path)
		id, other := p.resolveTarget(from, entry, caller, role), p.tree.Node(to).Occupant
		from = p.tree.CurrentSlot(id)
		if p.tree.IsWithin(p.tree.Node(to).Parent, id) || other != namespace.None && p.tree.IsWithin(id, other) {
			p.plan.AddProblem(entry.Path, ReasonDamaged,
				"transaction "+string(entry.Txn)+" says that a directory was moved into itself")
			return
		}
		if entry.Op == format.OpExchange && other != namespace.None {
			p.tree.Node(other).Flags |= namespace.Known | namespace.UserData | namespace.Exchanged
			p.tree.SetSlot(other, from)
		} else {
			p.clearSlot(to)
		}
		p.tree.SetSlot(id, to)
		p.appendEntry(id, entry)
	default:
		id := p.resolveTarget(p.resolveSlot(entry.Path), entry, caller, role)
		// An earlier undo may have removed a directory in removeEmptiedDirectories.
		wasEmptied := role == rolePriorUndo && entry.Op == format.OpRmdir && p.tree.Node(id).First == 0
		if wasEmptied || p.isCreatedInSelection(id, entry) {
			p.tree.Node(id).Flags |= namespace.Created
		}
		p.appendEntry(id, entry)
		if entry.Op.IsRemoval() {
			p.tree.SetSlot(id, namespace.None)
		}
	}
}

// isCreatedInSelection reports whether the selection includes the unrecorded creation of id, which entry removes.
func (p *planner) isCreatedInSelection(id namespace.ID, entry *format.Entry) bool {
	return p.isWholeSessions && entry.CreatedAt != 0 && entry.CreatedAt >= p.since &&
		!p.tree.Node(id).Has(namespace.ModifiedBetweenEntries)
}

// resolveSlot returns the slot that path names at this point of the replay.
func (p *planner) resolveSlot(path format.Path) namespace.ID {
	slot, names := namespace.SplitPath(path)
	for name := range names {
		dir := p.tree.Node(slot).Occupant
		if dir == namespace.None {
			dir = p.createNode(slot, true)
		}
		p.tree.Node(dir).Flags |= namespace.Known | namespace.Directory
		slot = p.tree.EnsureSlot(dir, name)
	}
	return slot
}

// clearSlot empties slot, which the next entry shows to have been free.
func (p *planner) clearSlot(slot namespace.ID) {
	id := p.tree.Node(slot).Occupant
	if id == namespace.None {
		return
	}
	switch node := p.tree.Node(id); {
	case !node.Has(namespace.Known):
		node.Flags |= namespace.Known | namespace.Created
	case !node.Has(namespace.Created) && node.First != 0 && !p.options.Force:
		node.Flags |= namespace.ModifiedBetweenEntries | namespace.Irreversible // an unrelated process removed the file
	}
	p.tree.SetSlot(id, namespace.None)
}

// createNode returns the file that an entry creates in slot. A directory created in the slot of a removed one reuses
// its node, so that their children are matched by name.
func (p *planner) createNode(slot namespace.ID, isDirectory bool) namespace.ID {
	original := p.tree.Node(slot)
	if isDirectory && original.Occupant != namespace.None && p.tree.Node(original.Occupant).Has(namespace.Directory) {
		return original.Occupant
	}
	p.clearSlot(slot)
	switch {
	case original.Slot != namespace.None:
		return p.tree.AddDisplaced(slot)
	case original.Has(namespace.Created):
		original.First, original.Last, original.Flags = 0, 0, namespace.Known|namespace.Created
		delete(p.plan.contentRefs, slot)
	case !isDirectory || !original.Has(namespace.Directory):
		return p.tree.AddDisplaced(slot)
	}
	p.tree.SetSlot(slot, slot)
	return slot
}

// resolveTarget returns the file in slot that entry acts on. If an unrelated process changed it after its last entry,
// that process's version becomes the oldest one to revert to.
func (p *planner) resolveTarget(
	slot namespace.ID, entry *format.Entry, caller *format.Process, role txnRole,
) namespace.ID {
	id, isDirectory := p.tree.Node(slot).Occupant, entry.Before.Kind == platform.KindDir
	isUnrecorded := id == namespace.None
	if isUnrecorded {
		id = p.createNode(slot, isDirectory)
	} else if node := p.tree.Node(id); !node.Has(namespace.Known) {
		if role == rolePriorUndo && entry.Op.IsRemoval() || isStaleToolFile(entry, caller) ||
			p.arrivedWithDirectory(id, entry.Before.Ctime) {
			node.Flags |= namespace.Created
		}
		return id
	}
	if isDirectory || p.options.Force || role == rolePriorUndo && !entry.Merged ||
		!isUnrecorded && !p.wasModifiedBetweenEntries(id, entry) {
		return id
	}
	p.interferences[slot] = append(p.interferences[slot], interference{node: id, wasMerged: role == rolePriorUndo})
	if original := p.tree.Node(slot); p.tree.Node(id).Has(namespace.Created) && slot != id {
		if original.Slot != namespace.None {
			p.tree.Node(id).Flags |= namespace.ModifiedBetweenEntries | namespace.Irreversible
			return id
		}
		p.tree.SetSlot(id, namespace.None)
		p.tree.SetSlot(slot, slot)
		id = slot
	}
	node := p.tree.Node(id)
	node.First, node.Flags = 0, namespace.Known|namespace.ModifiedBetweenEntries
	delete(p.plan.contentRefs, id)
	delete(p.plan.inodes, entry.Before.ID)
	return id
}

// wasModifiedBetweenEntries reports whether entry found id in another state than its last entry left.
func (p *planner) wasModifiedBetweenEntries(id namespace.ID, entry *format.Entry) bool {
	node := p.tree.Node(id)
	last := node.Last
	if shared := p.plan.inodes[entry.Before.ID]; shared != nil && shared.last != 0 {
		last = shared.last
	}
	if last == 0 || p.entries.getTxnID(last) == entry.Txn && !node.Has(namespace.TouchedByOtherTxn) {
		return false
	}
	previous := p.entries.getEntry(last)
	after := previous.After
	if after != nil && toTimestamp(after.Ctime) > toTimestamp(entry.Before.Ctime) {
		return false // the previous entry tracked an open descriptor beyond this one
	}
	return after != nil && !p.plan.isSpeculative(previous) && !p.plan.isSameState(after, entry.Before) &&
		(!entry.Housekeeping || after.Size != entry.Before.Size)
}

// assignRoles returns the transactions that affect an undo of txns, oldest first, and the role of each.
func (p *planner) assignRoles(txns history.Summaries) (history.Summaries, map[format.TxnID]txnRole) {
	roles := map[format.TxnID]txnRole{}
	start, end := txns[0].Time, txns[0].LastTime
	for _, txn := range txns {
		roles[txn.ID], start, end = roleTarget, min(start, txn.Time), max(end, txn.LastTime)
	}
	p.startTime, p.endTime, p.cancelledTxns = start, end, findCancelledTransactions(p.history, end)
	var relevant history.Summaries
	for _, txn := range slices.Backward(p.history) {
		switch {
		case len(txn.Undoes) > 0 &&
			!slices.ContainsFunc(txn.Undoes, func(id format.TxnID) bool { return roles[id] == roleUnrelated }):
			if !p.plan.isResumed {
				p.priorUndoTime = txn.Time
			}
			roles[txn.ID], p.plan.isResumed = rolePriorUndo, txn.Outcome == ""
		case roles[txn.ID] == roleTarget:
			p.plan.Report.Sources = append(p.plan.Report.Sources, *txn)
		case txn.LastTime < start ||
			txn.Time > end && !p.options.Force && (txn.Renamed == 0 || p.cancelledTxns[txn.ID]):
			continue
		}
		relevant = append(relevant, txn)
	}
	return relevant, roles
}
