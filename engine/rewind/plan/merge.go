package plan

import (
	"bytes"
	"maps"
	"slices"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/namespace"
	"stet/engine/store"
	"stet/engine/textmerge"
)

// maxMergedBytes bounds the merged content that a plan holds in memory.
const maxMergedBytes = 256 << 20

// interference is a change of node by an unrelated process between two replayed entries.
type interference struct {
	node      namespace.ID
	wasMerged bool // the second entry is of an earlier undo, which kept that change
}

// mergeCandidate is a path that both the selection and something else have edited.
type mergeCandidate struct {
	origin  namespace.ID   // the slot that the file returns to
	slot    namespace.ID   // the one that it is in
	slots   []namespace.ID // all that it has been in
	path    format.Path
	current *format.State
	edits   []pathEdit   // of the selection, oldest first
	txn     format.TxnID // the first that changed the path
}

// mergeSource describes what a planned merge was computed from.
type mergeSource struct {
	current *format.State
	txn     format.TxnID
}

// planMerges reverts only the selection's own lines in each text file that has other edits too. It leaves a file that
// cannot be merged to checkSources.
func (p *planner) planMerges() {
	candidates := p.findMergeCandidates()
	var entries []*format.Entry
	for _, candidate := range candidates {
		for _, edit := range candidate.edits {
			entries = append(entries, edit.first, edit.last)
		}
	}
	index := p.reader.NewContentIndex(p.history, entries)
	mergedBytes := int64(0)
	for i, candidate := range candidates {
		if p.plan.Err() != nil || mergedBytes > maxMergedBytes {
			break
		}
		p.env.Progress(store.Progress{Task: "merging", Done: int64(i), Total: int64(len(candidates))})
		mergedBytes += p.planMerge(candidate, index)
	}
	// Without another merge, repeating an undo would revert its own merge.
	for _, slot := range slices.Sorted(maps.Keys(p.interferences)) {
		wasMerged := slices.ContainsFunc(p.interferences[slot], func(i interference) bool { return i.wasMerged })
		candidate := &mergeCandidate{origin: p.getOriginSlot(slot), slot: slot, slots: []namespace.ID{slot}}
		if p.tree.Node(slot).Occupant == namespace.None {
			candidate.slot = candidate.origin
		}
		occupant := p.tree.Node(candidate.slot).Occupant
		if wasMerged && occupant != namespace.None && !p.tree.Node(occupant).Has(namespace.Checked) {
			p.skipCandidate(candidate, detailChangedBetween)
		}
	}
}

// planMerge plans the merge of candidate or reports its conflicts, and returns the size of the planned content.
func (p *planner) planMerge(candidate *mergeCandidate, index *history.ContentIndex) int64 {
	current := p.readFile(candidate.path)
	state, isMerged := mergeMetadata(candidate)
	if !isMerged || int64(len(current)) != candidate.current.Size || !textmerge.IsText(current) {
		return 0
	}
	merged := current
	for _, edit := range slices.Backward(candidate.edits) {
		if !edit.changesContent {
			continue
		}
		var conflicts []textmerge.Conflict
		var err error
		merged, conflicts, err = p.revertEdit(edit, merged, index)
		if err != nil {
			return 0
		}
		if len(conflicts) > 0 {
			p.skipCandidate(candidate, detailChangedSince+", in the same lines")
			p.plan.Report.addConflicts(candidate.path, conflicts)
			return 0
		}
	}
	id := p.replaceOccupant(candidate)
	node := p.tree.Node(id)
	if !bytes.Equal(merged, current) || state.Mode != candidate.current.Mode {
		node.Flags |= namespace.Rewritten | namespace.Revert | namespace.NewMtime
		p.plan.inlineContent[id] = merged
	} else if !node.Has(namespace.Move) {
		node.Flags |= namespace.UpToDate
		return 0
	}
	state.Size = int64(len(merged))
	p.plan.states[id] = state
	p.plan.merges[id] = mergeSource{current: candidate.current, txn: candidate.txn}
	if stat, _ := p.disk.Stat(candidate.path); stat != nil {
		p.checkWriters(id, candidate.path, stat)
	}
	return state.Size
}

// revertEdit returns content without the changes of edit.
func (p *planner) revertEdit(
	edit pathEdit, content []byte, index *history.ContentIndex,
) ([]byte, []textmerge.Conflict, error) {
	before, err := readVersion(index.OpenBefore(edit.first, p.openLive))
	if err != nil {
		return nil, nil, err
	}
	after, err := readVersion(index.OpenAfter(edit.last, p.openLive))
	if err != nil {
		return nil, nil, err
	}
	return textmerge.Merge(after, content, before)
}

func readVersion(version *history.Version, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return version.ReadPrefix(version.Size)
}

// openLive is the [history.LiveOpener] that bypasses the mount.
func (p *planner) openLive(path format.Path, state *format.State) *history.Version {
	stat, _ := p.disk.Stat(path)
	if !isMergeableState(state) || stat == nil || !format.StateOf(stat).IsSameVersion(state) ||
		p.plan.CheckAccess(Sandbox.CheckRead, path) != nil {
		return nil
	}
	return history.NewMemoryVersion(state.Mode, p.readFile(path))
}

// mergeMetadata returns the current state without the selection's changes of mode. It returns false if the selection
// changed the owner, or may have changed the extended attributes.
func mergeMetadata(candidate *mergeCandidate) (_ *format.State, isMerged bool) {
	state := *candidate.current
	for _, edit := range slices.Backward(candidate.edits) {
		before, after := edit.first.Before, edit.last.After
		if before.UID != after.UID || before.GID != after.GID || before.Flags != after.Flags ||
			edit.changesMetadata && !edit.first.Op.IsRename() && !format.HasSameXattrs(before.Xattrs, state.Xattrs) {
			return nil, false
		}
		changedBits := before.Mode ^ after.Mode
		state.Mode = state.Mode&^changedBits | before.Mode&changedBits
	}
	return &state, true
}

// replaceOccupant excludes the replayed files of candidate from the plan, and returns a node without entries for the
// current one. If the selection kept the original as a backup, it counts as created there.
func (p *planner) replaceOccupant(candidate *mergeCandidate) namespace.ID {
	const excluded = namespace.Known | namespace.Checked
	p.excludeReplacedFiles(candidate)
	id, occupant := candidate.origin, p.tree.Node(candidate.slot).Occupant
	p.tree.Node(occupant).Flags = excluded
	p.tree.SetSlot(occupant, namespace.None)
	if original := p.tree.Node(id); original.Slot != namespace.None {
		original.Flags |= namespace.Created
		id = p.tree.AddDisplaced(candidate.slot)
	}
	p.tree.SetSlot(id, candidate.slot)
	delete(p.plan.contentRefs, id)
	node := p.tree.Node(id)
	node.First, node.Last, node.Flags = 0, 0, node.Flags&namespace.Displaced|excluded|namespace.UserData
	if candidate.current.Links > 1 {
		node.Flags |= namespace.Linked
	}
	if candidate.slot != candidate.origin {
		node.Flags |= namespace.Move
	}
	return id
}

// skipCandidate leaves the file of candidate unchanged, and reports that once with detail.
func (p *planner) skipCandidate(candidate *mergeCandidate, detail string) {
	p.excludeReplacedFiles(candidate)
	occupant := p.tree.Node(candidate.slot).Occupant
	p.skip(occupant, ReasonChanged, detail)
	p.skip(candidate.origin, "", "")
	p.tree.Node(candidate.origin).Flags |= namespace.Checked
	p.tree.Node(occupant).Flags |= namespace.Checked
}

// excludeReplacedFiles keeps checkSources from reporting the interferences in the files that candidate has replaced.
func (p *planner) excludeReplacedFiles(candidate *mergeCandidate) {
	for _, slot := range candidate.slots {
		for _, interference := range p.interferences[slot] {
			for _, node := range []*namespace.Node{p.tree.Node(interference.node), p.tree.Node(slot)} {
				if node.Slot == namespace.None {
					node.Flags |= namespace.Checked
				}
			}
		}
	}
}

// IsMerged reports whether the planned change of id keeps edits that are not undone.
func (p *Plan) IsMerged(id namespace.ID) bool { return p.merges[id].current != nil }
