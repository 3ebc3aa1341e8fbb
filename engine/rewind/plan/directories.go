package plan

import (
	"fmt"
	"maps"
	"slices"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/namespace"
	"stet/engine/rewind/disk"
	"stet/platform"
)

// checkDirectoryRemovals skips the removal of each directory that will not be empty.
func (p *planner) checkDirectoryRemovals() {
	directories := p.tree.ListDeepestFirst(func(node *namespace.Node) bool {
		return node.Will(namespace.Remove) && node.Has(namespace.Directory)
	})
	for _, dir := range directories {
		p.checkDirectoryRemoval(dir)
	}
}

func (p *planner) checkDirectoryRemoval(dir namespace.ID) {
	node, path := p.tree.Node(dir), p.tree.CurrentPath(dir)
	names, err := p.disk.ReadNames(path)
	if err != nil {
		p.skip(dir, ReasonFailed, err.Error())
		return
	}
	// Outside the workspace, caches and the store are created without entries.
	isShared := p.isSharedGitDirectory(dir)
	removeAll := p.options.Force && !isShared && (!path.IsExternal() || node.First == 0)
	isKept, foreign := node.Has(namespace.RequiredParent), ""
	for _, name := range names {
		id := p.tree.LookupChild(dir, name)
		if id == namespace.None || !p.tree.Node(id).Has(namespace.AnyAction|namespace.Skipped|namespace.UpToDate) &&
			p.tree.Node(id).First == 0 {
			if p.isKeptPath(path.Join(name)) {
				isKept = true
				continue
			}
			id = p.planChildRemoval(dir, name, removeAll)
		}
		if id == namespace.None {
			foreign = name
		}
		isKept = isKept || id == namespace.None || !p.tree.Node(id).Will(namespace.Remove|namespace.Move)
	}
	switch {
	case foreign != "" && !path.IsExternal() && !isShared:
		p.skip(dir, ReasonChanged, fmt.Sprintf("%s has been added to it since", foreign))
	case isKept:
		p.skip(dir, "", "")
	}
}

// removeEmptiedDirectories plans to remove each directory that an earlier undo left only for the files that this one
// takes away.
func (p *planner) removeEmptiedDirectories() {
	undone := p.history.Filter(func(txn *history.Summary) bool {
		return txn.UndoneBy != "" && txn.Created+txn.Directories > 0 && !txn.IsRewind()
	})
	if len(undone) == 0 {
		return
	}
	parents := map[namespace.ID]bool{}
	for id, node := range p.tree.All() {
		if node.Will(namespace.Remove | namespace.Move) {
			parents[p.tree.CurrentParent(id)] = true
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(parents)) {
		for ; dir > namespace.Outside && p.willBeEmpty(dir); dir = p.tree.CurrentParent(dir) {
			if !p.isCreatedBy(undone, p.tree.CurrentPath(dir)) ||
				p.plan.CheckAccess(Sandbox.CheckReplace, p.tree.CurrentPath(dir)) != nil {
				break
			}
			p.tree.Node(dir).Flags |= namespace.Created | namespace.Remove
		}
	}
}

// willBeEmpty reports whether the plan takes every file out of dir, a directory that it does not otherwise change.
func (p *planner) willBeEmpty(dir namespace.ID) bool {
	if node := p.tree.Node(dir); node.Last != 0 || node.Slot != dir ||
		node.Has(namespace.AnyAction|namespace.Skipped|namespace.RequiredParent) ||
		p.findRepository(dir, p.repositoryByDir) != nil {
		return false
	}
	names, err := p.disk.ReadNames(p.tree.CurrentPath(dir))
	return err == nil && !slices.ContainsFunc(names, func(name string) bool {
		id := p.tree.LookupChild(dir, name)
		return id == namespace.None || !p.tree.Node(id).Will(namespace.Remove|namespace.Move)
	})
}

// isCreatedBy reports whether one of txns created the very directory that is at path, and none removed an earlier
// one there, for which an undo lets the new one stand.
func (p *planner) isCreatedBy(txns history.Summaries, path format.Path) (isCreated bool) {
	stat, _ := p.disk.Stat(path)
	if stat == nil {
		return false
	}
	for change, err := range p.reader.ScanPath(txns, path) {
		if err != nil || change.Op == format.OpRmdir && change.QueryPath == path {
			return false
		}
		isCreated = isCreated || change.Op == format.OpCreate && !change.AgentState && change.After != nil &&
			change.After.ID.Ino == stat.ID.Ino && change.After.ID.Birth == stat.ID.Birth
	}
	return isCreated
}

// isKeptPath reports whether one of [UndoSelection.KeptTxns] changed path, or a path below it.
func (p *planner) isKeptPath(path format.Path) bool {
	if p.keptPaths == nil {
		p.keptPaths = p.collectPaths(p.keptTxns)
	}
	return p.keptPaths[path]
}

// collectPaths returns the paths that txns changed, and their ancestors. It omits what cannot be read.
func (p *planner) collectPaths(txns history.Summaries) map[format.Path]bool {
	paths := map[format.Path]bool{}
	for change, err := range p.reader.ScanChronologically(txns) {
		if err != nil || change.Refusal != nil {
			continue
		}
		for path := change.Path; !paths[path]; path = path.Parent() {
			paths[path] = true
		}
	}
	return paths
}

// planChildRemoval plans the removal of the unrecorded file name in the created directory dir, if it was moved in with
// dir or all is true. Otherwise it returns namespace.None.
func (p *planner) planChildRemoval(dir namespace.ID, name string, all bool) namespace.ID {
	path, slot := p.tree.CurrentPath(dir).Join(name), p.tree.EnsureSlot(dir, name)
	stat, _ := p.disk.Stat(path)
	if stat == nil || !p.isPermittedPath(path) {
		return namespace.None
	}
	since := stat.Ctime
	if disk.IsDirectory(stat) && stat.ID.Birth != 0 {
		since = platform.Time{0, stat.ID.Birth}
	}
	if !all && !disk.IsTemporaryName(name) && !p.arrivedWithDirectory(slot, since) {
		return namespace.None
	}
	id := p.tree.Node(slot).Occupant
	if id == namespace.None {
		id = p.planUnrecordedRemoval(slot, stat)
	}
	p.tree.Node(id).Flags |= namespace.Created | namespace.Remove
	if disk.IsDirectory(stat) {
		p.tree.Node(id).Flags |= namespace.Directory
		p.checkDirectoryRemoval(id)
	}
	p.checkWriters(id, path, stat)
	return id
}
