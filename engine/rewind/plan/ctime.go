package plan

import (
	"cmp"
	"slices"
	"time"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/namespace"
	"stet/engine/rewind/disk"
	"stet/engine/rewind/permission"
	"stet/platform"
)

// clockTick is the maximum lag of the kernel's file timestamps behind the clock.
const clockTick = format.Timestamp(10 * time.Millisecond)

// ctimeMismatch is a file that differs from its last entry only in its ctime, or a directory that differs only in its
// inode.
type ctimeMismatch struct {
	node             namespace.ID
	stat             *platform.Stat
	isExplained      bool          // a later entry accounts for the difference
	isEdited         bool          // a later entry that is not undone changed the content
	stateBeforeChmod *format.State // the state before a later metadata change, which may have had no effect
}

// isUnchanged reports whether stat matches the state in which the history left id. A ctime mismatch counts as a match
// here, and is recorded for resolveCtimeMismatches.
func (p *planner) isUnchanged(id namespace.ID, stat *platform.Stat, version *VersionSpec) bool {
	node := p.tree.Node(id)
	switch {
	case version.expected == nil:
		// Older releases recorded no state for a workspace that had lost its search permission.
		return version.State == nil || id == namespace.Workspace ||
			p.plan.isSameState(format.StateOf(stat), version.State)
	case version.isSpeculative && !disk.IsDirectory(stat), p.isCacheRefresh(id, stat, version.expected),
		p.rewrittenReflogs[id]:
		return true
	case !p.plan.isSameState(p.ignoreGrant(id, stat, version.expected), version.expected):
		return false
	case disk.IsDirectory(stat):
		if node.Slot == id || node.Has(namespace.Created) ||
			stat.ID.Ino == version.expected.ID.Ino && stat.ID.Birth == version.expected.ID.Birth {
			return true
		}
	case stat.Kind() != platform.KindFile:
		return true // only a regular file can be edited
	case stat.Ctime == version.expected.Ctime || stat.Links > 1 || node.Has(namespace.Linked|namespace.Exchanged):
		return true
	case p.renamedFiles.origins[node.Slot].isUnrecorded:
		return true // the rename has changed the ctime
	case stat.Mode&0o400 == 0, p.plan.isResumed && toTimestamp(stat.Ctime) >= p.priorUndoTime-clockTick:
		return true // stet changes the ctime when it reads such a file, and when a capture is interrupted
	}
	if !p.options.Force {
		p.ctimeMismatches[stat.ID.Ino] = &ctimeMismatch{node: id, stat: stat}
	}
	return !p.options.Force
}

// ignoreGrant returns the state of stat, with the mode of expected if id is a directory and the two modes differ only
// because its owner was given access: by the user, or temporarily by an undo.
func (p *planner) ignoreGrant(id namespace.ID, stat *platform.Stat, expected *format.State) *format.State {
	state := format.StateOf(stat)
	wasGranted := state.Mode|permission.OwnerAll == expected.Mode &&
		(p.plan.Grants.Has(stat.ID) || p.tree.Node(id).Slot != id)
	if disk.IsDirectory(stat) && (state.Mode == expected.Mode|permission.OwnerAll || wasGranted) {
		state.Mode = expected.Mode
	}
	return state
}

// resolveCtimeMismatches skips each file with a ctime mismatch, unless later entries show that it was only renamed or
// restored. This detects an edit that preserved the size and the mtime.
func (p *planner) resolveCtimeMismatches() {
	if len(p.ctimeMismatches) == 0 {
		return
	}
	for _, txn := range slices.Backward(p.history) {
		if txn.LastTime < p.startTime || p.plan.Err() != nil {
			continue
		}
		for entry := range p.entries.scanEntries(txn) {
			p.applyLaterEntry(entry, txn)
		}
	}
	var changed []namespace.ID
	for _, mismatch := range p.ctimeMismatches {
		before := &VersionSpec{State: mismatch.stateBeforeChmod}
		altered := mismatch.stateBeforeChmod != nil &&
			p.hasDifferentMetadata(p.tree.CurrentPath(mismatch.node), mismatch.stat, before)
		if (mismatch.isEdited || altered || !mismatch.isExplained) &&
			p.tree.Node(mismatch.node).Has(namespace.AnyAction) {
			changed = append(changed, mismatch.node)
		}
	}
	for _, id := range slices.Sorted(slices.Values(changed)) {
		p.skip(id, ReasonChanged, detailChangedSince)
	}
}

// applyLaterEntry updates the ctime mismatches that entry, of the transaction in, explains.
func (p *planner) applyLaterEntry(entry *format.Entry, in *history.Summary) {
	if entry.Op == format.OpExchange {
		// An exchange entry does not identify the second file.
		for _, mismatch := range p.ctimeMismatches {
			mismatch.isExplained = mismatch.isExplained || entry.Time-clockTick <= toTimestamp(mismatch.stat.Ctime) &&
				toTimestamp(mismatch.stat.Ctime) <= entry.Time+10*clockTick
		}
	}
	if entry.Before != nil && entry.Before.Links > 1 && entry.Op.IsRemoval() {
		if mismatch := p.ctimeMismatches[entry.Before.ID.Ino]; mismatch != nil && mismatch.stat.ID == entry.Before.ID &&
			toTimestamp(mismatch.stat.Ctime) >= entry.Time-clockTick {
			mismatch.isExplained = true
		}
	}
	if entry.After == nil {
		return
	}
	mismatch := p.ctimeMismatches[entry.After.ID.Ino]
	if mismatch == nil || mismatch.stat.ID.Birth != entry.After.ID.Birth ||
		entry.Time <= p.entries.getEntry(p.tree.Node(mismatch.node).Last).Time {
		return
	}
	mismatch.isExplained = mismatch.isExplained || entry.After.Ctime == mismatch.stat.Ctime ||
		disk.IsDirectory(mismatch.stat)
	switch {
	case in.IsRewind():
		mismatch.stateBeforeChmod = nil
	case in.UndoneBy != "" || entry.Op.IsRename() || entry.Op == format.OpLink:
	case entry.Op == format.OpChmod:
		mismatch.stateBeforeChmod = cmp.Or(mismatch.stateBeforeChmod, entry.Before)
	default:
		mismatch.isEdited = true
	}
}
