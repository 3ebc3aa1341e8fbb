package plan

import (
	"maps"
	"slices"

	"stet/engine/format"
	"stet/engine/namespace"
	"stet/engine/rewind/disk"
	"stet/engine/rewind/gitdir"
)

var packedRefsComponent = gitdir.Component{Kind: gitdir.PackedRefs}

// readPackedRefs returns repo's packed refs before the transactions and now. before is nil if it is unknown, because
// the transactions did not change the file or its content is unavailable.
func (p *planner) readPackedRefs(repo *repository) (before, current gitdir.RefTable) {
	current = gitdir.ParsePackedRefs(p.readFile(p.tree.CurrentPath(repo.dir).Join("packed-refs")))
	members := repo.getGroup(packedRefsComponent).members
	if len(members) == 0 {
		return nil, current
	}
	var content []byte
	if original := p.tree.LookupSlot(repo.dir, "packed-refs"); original != namespace.None {
		var err error
		content, err = p.readOriginalContent(original)
		if err != nil {
			return nil, current
		}
	}
	return gitdir.ParsePackedRefs(content), current
}

// dropUnselectedPackedRefs excludes packed-refs from the plan if its entries come only from an earlier undo.
func (p *planner) dropUnselectedPackedRefs(repo *repository) {
	group := repo.getGroup(packedRefsComponent)
	if len(group.members) == 0 || p.packedRefsDirs[repo.dir] {
		return
	}
	for _, id := range group.members {
		p.skip(id, "", "")
	}
	group.members, group.cause = nil, Problem{}
}

// isPackedRefsChanged reports whether anything but the selected transactions has written repo's packed-refs.
func (p *planner) isPackedRefsChanged(repo *repository) bool {
	group := repo.getGroup(packedRefsComponent)
	return group.cause.Reason != "" || p.priorUndoTime != 0 ||
		slices.ContainsFunc(group.members, func(id namespace.ID) bool {
			return p.tree.Node(id).Has(
				namespace.Changed | namespace.ModifiedBetweenEntries | namespace.TouchedByOtherTxn)
		})
}

// checkPackedRefConflicts blocks each ref that a later command has packed with another value than the undo restores.
func (p *planner) checkPackedRefConflicts(repo *repository) {
	before, current := p.readPackedRefs(repo)
	conflict := Problem{p.tree.CurrentPath(repo.dir).Join("packed-refs"), ReasonChanged, detailChangedSince}
	for ref := range repo.lockedRefs {
		group := repo.getGroup(gitdir.Component{Kind: gitdir.Ref, Name: ref})
		_, isOnlyPacked := repo.packedLines[ref]
		switch {
		case current[ref] == "" || isOnlyPacked:
		case before != nil:
			if current[ref] != before[ref] && !p.options.Force && p.priorUndoTime == 0 && p.isPackedRefsChanged(repo) {
				group.block(conflict)
			}
		case p.wasPackedSince(group) && (!p.options.Force || !p.isNewRef(group)):
			group.block(conflict) // the packed value that the loose ref had hidden is lost
		}
	}
}

// wasPackedSince reports whether the transactions created the loose file of the ref group, and it has been removed
// since.
func (p *planner) wasPackedSince(group *atomicGroup) bool {
	slot := p.tree.FindSlot(p.tree.CurrentPath(group.dir).Join(group.component.Name))
	if slot == namespace.None || !p.tree.Node(slot).Has(namespace.Created) {
		return false
	}
	return slices.ContainsFunc(group.members, func(id namespace.ID) bool {
		node := p.tree.Node(id)
		return node.Has(namespace.Created) && node.Has(namespace.Changed) && node.Slot == namespace.None
	})
}

// isNewRef reports whether the transactions created the reflog of the ref group, and so the ref itself.
func (p *planner) isNewRef(group *atomicGroup) bool {
	reflog := p.tree.FindSlot(p.tree.CurrentPath(group.dir).Join("logs/" + group.component.Name))
	return reflog != namespace.None && p.tree.Node(reflog).Has(namespace.Created)
}

// planPackedRefs reverts only the lines of the refs that are undone, unless the whole file can be reverted.
func (p *planner) planPackedRefs(repo *repository) {
	packed := repo.getGroup(packedRefsComponent)
	before, current := p.readPackedRefs(repo)
	if len(repo.lockedRefs) == 0 || before == nil && len(packed.members) > 0 {
		return
	}
	merged, anyBlocked := maps.Clone(current), false
	for ref := range repo.lockedRefs {
		group := repo.getGroup(gitdir.Component{Kind: gitdir.Ref, Name: ref})
		line, isOnlyPacked := repo.packedLines[ref]
		switch {
		case group.cause.Reason != "":
			anyBlocked = anyBlocked || current[ref] != before[ref]
		case isOnlyPacked && line == "":
			delete(merged, ref)
		case isOnlyPacked:
			merged[ref] = line
		case before[ref] != "":
			merged[ref] = before[ref]
			if p.options.Force && current[ref] == "" {
				p.removeNewerLooseRef(group)
			}
		case before != nil || p.wasPackedSince(group):
			delete(merged, ref)
		}
	}
	isWholeRevert := !anyBlocked && !p.isPackedRefsChanged(repo) || maps.Equal(merged, before)
	if before != nil && packed.cause.Reason == "" && isWholeRevert || packed.cause.Reason.isRetryable() {
		return
	}
	packed.cause = Problem{}
	for _, id := range packed.members {
		p.skip(id, "", "")
	}
	if !maps.Equal(merged, current) {
		p.planInlineContent(p.tree.CurrentPath(repo.dir).Join("packed-refs"), merged.Encode())
	}
}

// removeNewerLooseRef plans to remove a loose file without entries that would hide the packed value of the ref group.
func (p *planner) removeNewerLooseRef(group *atomicGroup) {
	path := p.tree.CurrentPath(group.dir).Join(group.component.Name)
	stat, _ := p.disk.Stat(path)
	if id := p.tree.Find(path); stat == nil || disk.IsDirectory(stat) ||
		id != namespace.None && p.tree.Node(id).Has(namespace.AnyAction|namespace.UpToDate|namespace.Skipped) {
		return
	}
	if p.isWrittenAfter(stat, p.until) {
		p.planUnrecordedRemoval(p.resolveSlot(path), stat)
	}
}

// planInlineContent plans to replace the content of the existing file at path.
func (p *planner) planInlineContent(path format.Path, content []byte) {
	stat, err := p.disk.Stat(path)
	if err != nil || stat == nil {
		p.plan.AddProblem(path, ReasonChanged, detailRemovedSince)
		return
	}
	id := p.tree.AddDisplaced(p.resolveSlot(path))
	p.tree.Node(id).Flags = namespace.Known | namespace.Displaced | namespace.Checked | namespace.UserData |
		namespace.Rewritten | namespace.Revert | namespace.NewMtime
	state := format.StateOf(stat)
	state.Size, state.Atime = int64(len(content)), stat.Atime
	p.plan.states[id], p.plan.inlineContent[id] = state, content
}
