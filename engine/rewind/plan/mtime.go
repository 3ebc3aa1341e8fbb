package plan

import (
	"time"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/namespace"
	"stet/engine/rewind/disk"
	"stet/platform"
)

// planMtimes marks each regular file whose path gets different content, so that build tools see a new mtime there.
func (p *planner) planMtimes() {
	if p.options.PreserveTimes {
		return
	}
	for id, node := range p.tree.All() {
		if !node.Will(namespace.Move|namespace.Recreate|namespace.Revert) || p.plan.Err() != nil {
			continue
		}
		occupant, _ := p.disk.Stat(p.tree.OriginalPath(id))
		switch {
		case node.Has(namespace.Directory):
			if node.Has(namespace.Move) && disk.IsDirectory(occupant) {
				p.planMtimesInDirectory(id)
			}
		case node.Has(namespace.Revert):
			p.planRevertedMtime(id, occupant != nil)
		case occupant != nil && !node.Has(namespace.CaseOnlyRename):
			node.Flags |= namespace.NewMtime
		}
	}
}

// planRevertedMtime chooses the mtime of id, which is reverted in place.
func (p *planner) planRevertedMtime(id namespace.ID, isDestinationOccupied bool) {
	node, version := p.tree.Node(id), p.plan.GetVersionSpec(id)
	stat, _ := p.disk.Stat(p.tree.CurrentPath(id))
	switch {
	case stat == nil || stat.Kind() != platform.KindFile || version.State == nil:
	case version.IsRewritten || stat.Size != version.State.Size || node.Has(namespace.Move) && isDestinationOccupied:
		if isDestinationOccupied || !node.Has(namespace.Move) {
			node.Flags |= namespace.NewMtime
		}
	case stat.Mtime != version.State.Mtime && p.plan.hasSameMtime(format.StateOf(stat), version.State):
		// An earlier undo assigned this mtime. Reverting only metadata must not set it back.
		state := *version.State
		state.Mtime = stat.Mtime
		p.plan.states[id] = &state
	}
}

// planMtimesInDirectory marks the files that return with dir, and take the paths of files in the directory it replaces.
func (p *planner) planMtimesInDirectory(dir namespace.ID) {
	source, destination := p.tree.CurrentPath(dir), p.tree.OriginalPath(dir)
	var replacements []format.Path
	p.disk.Walk(source, func(path format.Path, stat *platform.Stat) bool {
		if stat.Kind() == platform.KindFile {
			occupant, _ := p.disk.Stat(destination + path[len(source):])
			if occupant != nil && !p.plan.isSameState(format.StateOf(occupant), format.StateOf(stat)) {
				replacements = append(replacements, path)
			}
		}
		return p.plan.Err() == nil
	})
	for _, path := range replacements {
		if id := p.tree.Node(p.resolveSlot(path)).Occupant; id != namespace.None &&
			!p.tree.Node(id).Has(namespace.AnyAction|namespace.Skipped|namespace.Created) {
			p.tree.Node(id).Flags |= namespace.NewMtime
		}
	}
}

// mtimeIndex maps each modification time that an undo or a restore assigned to the one that the content had before.
// Comparisons with the history go through it, so an assigned time is never mistaken for an edit.
type mtimeIndex struct {
	entries   *entryTable
	unread    history.Summaries
	originals map[mtimeKey]platform.Time
}

type mtimeKey struct {
	mtime platform.Time
	size  int64
}

// mtimeGranularity is the coarsest resolution of a filesystem's timestamps.
const mtimeGranularity = format.Timestamp(2 * time.Second)

func newMtimeIndex(entries *entryTable, summaries history.Summaries) *mtimeIndex {
	return &mtimeIndex{entries, summaries.Filter((*history.Summary).IsRewind), map[mtimeKey]platform.Time{}}
}

// getOriginal returns the modification time that a file of the given size had before an undo or a restore assigned
// mtime, or mtime itself if none did.
func (x *mtimeIndex) getOriginal(mtime platform.Time, size int64) platform.Time {
	const maxChainLength = 1000 // a damaged manifest could form a cycle
	for range maxChainLength {
		x.readTransactionsAt(toTimestamp(mtime))
		original, assigned := x.originals[mtimeKey{mtime, size}]
		if !assigned || original == mtime {
			break
		}
		mtime = original
	}
	return mtime
}

func (x *mtimeIndex) readTransactionsAt(timestamp format.Timestamp) {
	remaining := x.unread[:0]
	for _, txn := range x.unread {
		if timestamp < txn.Time-mtimeGranularity || timestamp > txn.LastTime+mtimeGranularity {
			remaining = append(remaining, txn)
			continue
		}
		for entry := range x.entries.scanEntries(txn) {
			if entry.OriginalMtime != nil && entry.After != nil {
				x.originals[mtimeKey{entry.After.Mtime, entry.After.Size}] = *entry.OriginalMtime
			}
		}
	}
	x.unread = remaining
}

// isSameState reports whether a and b agree in every attribute that an edit changes. It ignores the times of
// directories and special files, which change when they are used.
func (p *Plan) isSameState(a, b *format.State) bool {
	switch {
	case a.Kind != b.Kind || a.Mode != b.Mode || a.UID != b.UID || a.GID != b.GID:
		return false
	case a.Kind != platform.KindFile && a.Kind != platform.KindSymlink:
		return true
	}
	return a.Size == b.Size && p.hasSameMtime(a, b)
}

func (p *Plan) hasSameMtime(a, b *format.State) bool {
	return a.Mtime == b.Mtime || p.mtimes.getOriginal(a.Mtime, a.Size) == p.mtimes.getOriginal(b.Mtime, b.Size)
}

func toTimestamp(t platform.Time) format.Timestamp { return format.TimestampOf(t.Std()) }
