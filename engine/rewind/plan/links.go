package plan

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"stet/engine/format"
	"stet/engine/namespace"
	"stet/engine/rewind/disk"
	"stet/engine/store"
	"stet/platform"
)

// InodeHistory holds the entries of an inode with several hard links, through whichever link they were made.
type InodeHistory struct {
	first, capture, last namespace.EntryRef
	isRewritten          bool
	firstNode            namespace.ID // the link through which the first entry was made
}

// trackLinks adds entry to the history of the inode of id, if that has several links.
func (p *planner) trackLinks(id namespace.ID, entry *format.Entry) {
	state := entry.Before
	if state == nil {
		state = entry.After
	}
	if state == nil || state.Kind != platform.KindFile {
		return
	}
	shared := p.plan.inodes[state.ID]
	if shared == nil {
		// A link entry's After follows the file, which may since have lost all other links.
		if state.Links < 2 && entry.Op != format.OpLink {
			return
		}
		shared = &InodeHistory{firstNode: id}
		p.plan.inodes[state.ID] = shared
	}
	if id != shared.firstNode {
		p.aliasedNodes[id], p.aliasedNodes[shared.firstNode] = true, true
	}
	ref := p.entries.getRef(entry)
	p.tree.Node(id).Flags |= namespace.Linked
	if shared.first == 0 && entry.Before != nil && !entry.Op.IsRename() {
		shared.first = ref
	}
	if shared.capture == 0 && entry.Op.IsDestructive() {
		shared.capture = ref
	}
	if entry.After != nil && entry.After.ID == state.ID {
		shared.last = ref
	}
	shared.isRewritten = shared.isRewritten || entry.Op == format.OpTruncate || entry.Op == format.OpOverwrite
}

// addLinkSource adds the file in slot, from which link was made, because it may be changed through the new name.
func (p *planner) addLinkSource(slot namespace.ID, link *format.Entry) {
	if id := p.tree.Node(slot).Occupant; id != namespace.None {
		node := p.tree.Node(id)
		node.Flags |= namespace.Known | namespace.Linked
		p.aliasedNodes[id] = true
		if node.Last == 0 {
			node.Last = p.entries.getRef(link)
		}
	}
}

// maxLinkSearchFiles bounds the search for hard links outside the workspace.
const maxLinkSearchFiles = 2_000_000

// linkSearch finds a remaining hard link of each inode that has lost all of its recorded names.
type linkSearch struct {
	planner *planner
	// pending maps each inode without a known link to one of the names that it lost.
	pending map[platform.FileID]namespace.ID
	// originals maps each inode that a later undo or restore created to the one that it stands for.
	originals map[platform.FileID]platform.FileID
	found     []namespace.ID
}

// findHardLinks adds a remaining link of each such inode to the tree, and returns those nodes. The lost names then
// share the inode again, and a change that was made through them is reverted for every link.
func (p *planner) findHardLinks(onlyModified bool) []namespace.ID {
	if len(p.plan.inodes) == 0 {
		return nil
	}
	search := &linkSearch{planner: p, pending: p.listUnreachableInodes()}
	if onlyModified {
		search.dropUnmodified()
	}
	if len(search.pending) == 0 {
		return nil
	}
	destroyed := search.readLaterHistory()
	search.scanOutsideParents()
	if len(search.pending) > 0 {
		p.disk.Walk(".", search.visit)
	}
	search.dropUnmodified()
	maps.DeleteFunc(search.pending, func(inode platform.FileID, _ namespace.ID) bool { return destroyed[inode] })
	search.scanFilesystem()
	for _, id := range slices.Sorted(maps.Values(search.pending)) {
		p.plan.AddProblem(p.tree.OriginalPath(id), ReasonMissing, fmt.Sprintf(
			"its other hard links were changed too and were not found; look for inode %d with `find -inum`",
			p.plan.GetVersionSpec(id).State.ID.Ino))
	}
	return search.found
}

// listUnreachableInodes returns the inodes that had more links than the history names, and have no recorded name left.
func (p *planner) listUnreachableInodes() map[platform.FileID]namespace.ID {
	unreachable := map[platform.FileID]namespace.ID{}
	unnamedLinks, createdLinks := map[platform.FileID]uint32{}, map[platform.FileID]uint32{}
	for id, node := range p.tree.All() {
		if !node.Has(namespace.Linked) || node.Has(namespace.Created) && node.Slot == namespace.None {
			continue
		}
		stat, _ := p.disk.Stat(p.tree.CurrentPath(id))
		if node.Has(namespace.Created) {
			if stat != nil {
				createdLinks[stat.ID]++
				if createdLinks[stat.ID] == stat.Links {
					unnamedLinks[stat.ID] = 0
				}
			}
			continue
		}
		version := p.plan.GetVersionSpec(id)
		if version.Inode == nil || version.State == nil || version.State.Links == 0 {
			continue
		}
		inode := version.State.ID
		if _, seen := unnamedLinks[inode]; !seen {
			unnamedLinks[inode] = version.State.Links
		}
		unnamedLinks[inode] = max(unnamedLinks[inode], 1) - 1
		unreachable[inode] = id
		if stat != nil && node.Slot != namespace.None && (stat.ID == inode || stat.Links > 1) {
			unnamedLinks[inode] = 0
		}
	}
	maps.DeleteFunc(unreachable, func(inode platform.FileID, _ namespace.ID) bool { return unnamedLinks[inode] == 0 })
	return unreachable
}

// isModified reports whether the selected transactions changed the content or the metadata of inode.
func (p *planner) isModified(inode platform.FileID) bool {
	shared := p.plan.inodes[inode]
	if shared == nil || shared.first == 0 || shared.last == 0 {
		return false
	}
	return shared.isRewritten ||
		!p.plan.isSameState(p.entries.getEntry(shared.first).Before, p.entries.getEntry(shared.last).After)
}

func (s *linkSearch) dropUnmodified() {
	maps.DeleteFunc(s.pending, func(inode platform.FileID, _ namespace.ID) bool { return !s.planner.isModified(inode) })
}

// readLaterHistory fills in s.originals, and returns the pending inodes whose last link has been removed.
func (s *linkSearch) readLaterHistory() (destroyed map[platform.FileID]bool) {
	p := s.planner
	destroyed, s.originals = map[platform.FileID]bool{}, map[platform.FileID]platform.FileID{}
	anyModified := slices.ContainsFunc(slices.Collect(maps.Keys(s.pending)), p.isModified)
	later, _ := p.reader.ReadSummariesSince(p.startTime) // an unreadable transaction only leaves a link unfound
	for _, txn := range slices.Backward(later) {
		if !anyModified && !txn.IsRewind() {
			continue
		}
		for entry := range p.entries.scanEntries(txn) {
			if entry.OriginalID != nil && entry.After != nil {
				original := cmp.Or(s.originals[*entry.OriginalID], *entry.OriginalID)
				if _, pending := s.pending[original]; pending {
					s.originals[entry.After.ID] = original
				}
			}
			if entry.Op.IsRemoval() && entry.Before != nil && entry.Before.Links == 0 {
				if _, pending := s.pending[entry.Before.ID]; pending {
					destroyed[entry.Before.ID] = true
				}
			}
		}
	}
	return destroyed
}

// visit adds path to the tree if it is a link of a pending inode, and reports whether the search continues.
func (s *linkSearch) visit(path format.Path, stat *platform.Stat) bool {
	p := s.planner
	inode := cmp.Or(s.originals[stat.ID], stat.ID)
	shared := p.plan.inodes[inode]
	if _, pending := s.pending[inode]; pending && shared != nil && shared.first != 0 && p.isPermittedPath(path) {
		// A modified inode is taken even if it has changed since, so that the conflict is reported.
		isUsable := p.isModified(inode) ||
			p.plan.isSameState(format.StateOf(stat), p.entries.getEntry(shared.first).Before)
		if id := p.tree.Node(p.resolveSlot(path)).Occupant; isUsable && id != namespace.None &&
			p.tree.Node(id).Last == 0 {
			node := p.tree.Node(id)
			node.First, node.Last = shared.first, shared.first
			node.Flags |= namespace.Known | namespace.Linked
			s.found = append(s.found, id)
			delete(s.pending, inode)
		}
	}
	return len(s.pending) > 0 && p.plan.Err() == nil
}

// scanOutsideParents visits the siblings of the lost names that are outside the workspace.
func (s *linkSearch) scanOutsideParents() {
	p := s.planner
	parents := map[format.Path]bool{}
	for _, id := range s.pending {
		if path := p.tree.DestinationPath(id); path.IsExternal() {
			parents[path.Parent()] = true
		}
	}
	for parent := range parents {
		names, _ := p.disk.ReadNames(parent)
		for _, name := range names {
			path := format.PathOf(p.disk.Tree.Root, string(parent.Join(name)))
			if stat, _ := p.disk.Stat(path); stat != nil && !s.visit(path, stat) {
				return
			}
		}
	}
}

// scanFilesystem searches outwards from each lost name, nearest directory first, up to the root of its filesystem.
func (s *linkSearch) scanFilesystem() {
	if len(s.pending) == 0 {
		return
	}
	p := s.planner
	// it has no grants, so it changes no unrelated mode
	reader := disk.Cursor{Tree: p.disk.Tree, IsWorkspaceGone: p.disk.IsWorkspaceGone}
	defer reader.Close()
	excluded := map[format.Path]bool{format.Path(filepath.ToSlash(p.disk.Tree.Root)): true}
	for _, store := range p.storePaths {
		excluded[store] = true
	}
	mountPoints := map[format.Path]bool{}
	mounts, _ := platform.Mounts() // without the table, the walk still enters no other filesystem
	for _, mount := range mounts {
		mountPoints[format.Path(mount.Point)] = true // even a stat of an unresponsive mount blocks
	}
	isExcluded := func(path format.Path) bool { return excluded[path] || mountPoints[path] }
	fileCount := 0
	visit := func(path format.Path, stat *platform.Stat) bool {
		fileCount++
		p.env.Progress(store.Progress{Task: "searching for hard links", Done: int64(fileCount)})
		return s.visit(path, stat) && fileCount < maxLinkSearchFiles
	}
	for inode, id := range s.pending {
		dir := format.Path(filepath.ToSlash(p.disk.Tree.Abs(p.tree.DestinationPath(id))))
		for dir.Parent() != dir {
			dir = dir.Parent()
			if excluded[dir] || !format.PathOf(p.disk.Tree.Root, string(dir)).IsExternal() {
				continue
			}
			if stat, _ := reader.Stat(dir); stat != nil && stat.ID.Dev != inode.Dev {
				break
			}
			if !reader.WalkExcept(dir, isExcluded, visit) {
				return
			}
			excluded[dir] = true
		}
	}
}
