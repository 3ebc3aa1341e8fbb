package plan

import (
	"fmt"
	"slices"

	"stet/engine/format"
	"stet/engine/namespace"
	"stet/engine/rewind/disk"
	"stet/platform"
)

// checkDestinations checks the destination of each file that is moved or recreated.
func (p *planner) checkDestinations() { p.checkDestinationsReplacing(nil) }

// checkDestinationsReplacing is checkDestinations, with Options.Force implied for the files in isReplacing.
func (p *planner) checkDestinationsReplacing(isReplacing map[namespace.ID]bool) {
	for id, node := range p.tree.All() {
		if p.plan.Err() != nil {
			return
		}
		if !node.Will(namespace.Move | namespace.Recreate) {
			continue
		}
		p.markRequiredParents(node.Parent)
		switch parent := p.tree.Node(node.Parent); {
		case parent.Has(namespace.Recreate) && parent.Has(namespace.Skipped):
			p.skip(id, "", "")
		case !parent.Has(namespace.Recreate) || p.mergesWithExisting(node.Parent):
			p.checkDestination(id, p.options.Force || isReplacing[id])
		}
		if node.Will(namespace.Recreate) && !node.Has(namespace.Directory) &&
			(node.Has(namespace.Expired) || !node.Has(namespace.FirstHasContent)) {
			p.checkContent(id, p.plan.GetVersionSpec(id), false)
		}
		p.checkListing(id)
	}
}

// markRequiredParents sets namespace.RequiredParent on dir and on its original ancestors.
func (p *planner) markRequiredParents(dir namespace.ID) {
	for dir != namespace.None && !p.tree.Node(dir).Has(namespace.RequiredParent) {
		p.tree.Node(dir).Flags |= namespace.RequiredParent
		dir = p.tree.Node(dir).Parent
	}
}

// mergesWithExisting reports whether dir, which is to be recreated, may reuse a directory that exists at its path.
func (p *planner) mergesWithExisting(dir namespace.ID) bool {
	return p.tree.Node(dir).Has(namespace.Replaces) && p.tree.Node(dir).Has(namespace.Directory)
}

func (p *planner) checkDestination(id namespace.ID, mayReplace bool) {
	node, path := p.tree.Node(id), p.tree.DestinationPath(id)
	stat, err := p.disk.Stat(path)
	switch {
	case err != nil:
		p.skip(id, ReasonFailed, err.Error())
		return
	case stat == nil:
		if p.disk.HasNonDirectoryAncestor() {
			p.skip(id, ReasonOccupied, "a parent directory has been replaced by a file or a symlink")
		}
		return
	}
	other := p.tree.Find(path)
	if other != namespace.None && !p.tree.Node(other).Has(namespace.AnyAction|namespace.Skipped) {
		other = namespace.None
	}
	isOtherRemoved := other != namespace.None && p.tree.Node(other).Will(namespace.Remove)
	switch {
	case other != namespace.None && p.tree.Node(other).Will(namespace.Move):
		p.addDependency(id, other)
	case other == namespace.None && node.Has(namespace.Move) && (disk.IsDirectory(stat) || stat.Links == 1) &&
		p.plan.HasIdentity(id, stat):
		node.Flags |= namespace.CaseOnlyRename
	case node.Has(namespace.Recreate) && node.Has(namespace.Directory) && disk.IsDirectory(stat):
		node.Flags = node.Flags&^namespace.Recreate | namespace.UpToDate
		if isOtherRemoved {
			node.Flags = node.Flags&^namespace.UpToDate | namespace.Recreate | namespace.Replaces
		}
	case node.Has(namespace.Recreate) && p.canKeepOccupant(path, stat, p.plan.GetVersionSpec(id), isOtherRemoved):
		node.Flags = node.Flags&^namespace.Recreate | namespace.UpToDate
		if isOtherRemoved {
			p.tree.Node(other).Flags &^= namespace.Remove
		}
	case other != namespace.None && p.tree.Node(other).Has(namespace.Skipped):
		if p.tree.Node(other).Has(namespace.Created) && node.Has(namespace.Recreate) {
			p.skip(id, "", "") // the path has been reported
		} else {
			p.skip(id, ReasonOccupied, fmt.Sprintf("another file exists at %s", path))
		}
	case other != namespace.None && p.tree.Node(other).Has(namespace.Remove):
		p.planReplacement(id, other, stat)
	case !mayReplace:
		p.skip(id, ReasonOccupied, describeOccupied(node, path))
	case node.Has(namespace.Recreate) && !p.plan.isCopy && p.isSharedInode(id, stat):
		node.Flags = node.Flags&^namespace.Recreate | namespace.Revert | namespace.Rewritten
		p.tree.SetSlot(id, id)
		p.checkContent(id, p.plan.GetVersionSpec(id), false)
		p.checkWriters(id, path, stat)
	default:
		p.planEviction(id, path, stat)
	}
}

// isSharedInode reports whether stat describes the inode of id itself, and that inode has several hard links.
func (p *planner) isSharedInode(id namespace.ID, stat *platform.Stat) bool {
	if stat.Kind() != platform.KindFile || stat.Links < 2 {
		return false
	}
	version := p.plan.GetVersionSpec(id)
	return version.State != nil && version.State.ID == stat.ID && version.LivePath == ""
}

// canKeepOccupant reports whether the file at path can stay in place of version. If it is replaceable, its metadata
// must match too.
func (p *planner) canKeepOccupant(path format.Path, stat *platform.Stat, version *VersionSpec, replaceable bool) bool {
	return p.matchesVersion(path, stat, version) &&
		(!replaceable || !p.hasDifferentMetadata(path, stat, version) && (stat.Links == 1 || version.State.Links > 0))
}

func describeOccupied(node *namespace.Node, path format.Path) string {
	if node.Has(namespace.Move) {
		return fmt.Sprintf("another file has taken its old name, %s", path)
	}
	return "another file is there now"
}

// addDependency records that id can take its destination only after other has left it.
func (p *planner) addDependency(id, other namespace.ID) {
	p.blockedFiles[other], p.plan.Blockers[id] = id, other
}

// planReplacement plans for id to take the slot of other, which is to be removed and which stat describes.
func (p *planner) planReplacement(id, other namespace.ID, stat *platform.Stat) {
	p.addDependency(id, other)
	node := p.tree.Node(id)
	if node.Has(namespace.Move | namespace.Directory) {
		return
	}
	if !disk.IsDirectory(stat) && p.tree.Node(other).Slot == id {
		node.Flags |= namespace.Replaces
		p.tree.Node(other).Flags |= namespace.Replaced
	} else {
		p.checkContent(id, p.plan.GetVersionSpec(id), true)
	}
}

// planEviction plans to capture the unrecorded file at path, so that id can take its slot.
func (p *planner) planEviction(id namespace.ID, path format.Path, stat *platform.Stat) {
	isBelowPath := func(dir format.Path) bool { return dir.IsWithin(path) }
	if slices.ContainsFunc(p.storePaths, isBelowPath) || isBelowPath(format.Path(p.disk.Tree.Root)) {
		p.skip(id, ReasonOccupied, "the directory that is there now holds the workspace or the store")
		return
	}
	if writers := p.describeWriters(path, stat); writers != "" {
		p.skip(id, ReasonOpen, writers+" has it open for writing")
		return
	}
	slot := id
	if dir := p.tree.Find(path.Parent()); dir != namespace.None {
		slot = p.tree.EnsureSlot(dir, path.Base())
	}
	p.planReplacement(id, p.planUnrecordedRemoval(slot, stat), stat)
}

// planUnrecordedRemoval plans the removal of the file in slot, which has no entries and which stat describes.
func (p *planner) planUnrecordedRemoval(slot namespace.ID, stat *platform.Stat) namespace.ID {
	id := p.tree.AddDisplaced(slot)
	p.tree.Node(id).Flags |= namespace.Remove | namespace.Checked
	if disk.IsDirectory(stat) {
		p.tree.Node(id).Flags |= namespace.Directory
	}
	return id
}

// propagateSkips skips the files that depend on a skipped directory or a blocked group, until none is left.
func (p *planner) propagateSkips() {
	for anySkipped := true; anySkipped; {
		anySkipped = false
		for id, node := range p.tree.All() {
			parent := p.tree.Node(node.Parent)
			orphan := node.Has(namespace.Move|namespace.Recreate) && parent.Has(namespace.Recreate) &&
				parent.Has(namespace.Skipped) && !p.mergesWithExisting(node.Parent)
			if node.Will(namespace.AnyAction) &&
				(orphan || p.isBlockedByGroup(id) || p.plan.IsTrashPartnerSkipped(id)) {
				p.skip(id, "", "")
				anySkipped = true
			}
		}
	}
}
