package snapshot

import (
	"stet/engine/format"
	"stet/platform"
)

// file is a file that may differ between two trees. Its parent and name start as in the old tree, and follow the
// entries as they are recorded.
type file struct {
	old, new  *node // nil for a created file, and for a removed one
	parent    *file // nil for the top directory, and while the file has no name
	name      string
	newParent *file
	// occupant is the other file that had the new name, or nil.
	occupant *file
	// isBaseline reports that the old tree does not show whether the new name existed.
	isBaseline bool
	// keepsDescendant reports that a removed directory had a descendant that was moved.
	keepsDescendant bool
}

func (f *file) getPath() format.Path {
	if f.parent == nil {
		return ""
	}
	return joinPath(f.parent.getPath(), f.name)
}

// isWithin reports whether f is ancestor or currently a descendant of it.
func (f *file) isWithin(ancestor *file) bool {
	for f != nil && f != ancestor {
		f = f.parent
	}
	return f != nil
}

// comparison pairs the nodes of two trees.
type comparison struct {
	top     *file
	kept    []*file // those in the new tree, each directory before its children
	removed []*file // each directory after its children

	byOldNode map[*node]*file
	unlinked  map[platform.FileID][]*file // the files that no longer have their old name
	added     []addedNode
	moved     map[*node]*file // by new node
}

// compareTrees pairs the nodes of two top directories. A moved node gets the content or the listing that it had.
func compareTrees(oldTop, newTop *directory) *comparison {
	c := &comparison{
		top: &file{}, byOldNode: map[*node]*file{}, unlinked: map[platform.FileID][]*file{}, moved: map[*node]*file{},
	}
	if oldTop == nil || !newTop.hasChanges {
		return c
	}
	c.collectCandidates(c.top, nil, oldTop, newTop)
	c.matchInodes()
	c.pairListings(c.top, oldTop, newTop)
	return c
}

// trackFile returns the file for old, a child of parent in the old tree.
func (c *comparison) trackFile(parent *file, old *node) *file {
	f := c.byOldNode[old]
	if f == nil {
		f = &file{old: old, parent: parent, name: old.name}
		c.byOldNode[old] = f
	}
	return f
}

// canBecome reports whether a change of content or metadata can describe how old became current.
func canBecome(old, current *node) bool {
	switch {
	case old.isAbsent() || old.getKind() != current.getKind():
		return false
	case old.isFile():
		return isSameInode(&old.stat, &current.stat) || old.stat.Links <= 1 && current.stat.Links <= 1
	}
	return old.getDetails().target == current.getDetails().target && old.stat.Rdev == current.stat.Rdev
}

func (c *comparison) isMoved(old *node) bool {
	f := c.byOldNode[old]
	return f != nil && f.new != nil && c.moved[f.new] == f
}

// isPairedByName reports whether old and current, which have one name and may be nil, count as one file.
func (c *comparison) isPairedByName(old, current *node) bool {
	return old != nil && current != nil && c.moved[current] == nil && !c.isMoved(old) && canBecome(old, current)
}

// pairListings fills in kept and removed from two listings of parent. oldDir may be nil.
func (c *comparison) pairListings(parent *file, oldDir, newDir *directory) {
	for index := range oldDir.list() {
		old := &oldDir.nodes[index]
		current := newDir.find(old.name)
		// A root that is no longer scanned, or no longer readable, has not been removed.
		isUnknown := current == nil && parent == c.top || current != nil && current.isAbsent() && current.gap != ""
		if !isUnknown && !c.isPairedByName(old, current) {
			c.removeTree(parent, old)
		}
	}
	for index := range newDir.nodes {
		if current := &newDir.nodes[index]; !current.isAbsent() {
			c.pairNode(parent, oldDir.find(current.name), current)
		}
	}
}

// pairNode adds current to kept, unless it is unchanged. old had its name, and may be nil.
func (c *comparison) pairNode(parent *file, old, current *node) {
	f := c.moved[current]
	if c.isPairedByName(old, current) {
		if isSameVersion(&old.stat, &current.stat) && !old.isRacy && !hasChangedListing(old, current) {
			return
		}
		f = c.trackFile(parent, old)
	}
	if f == nil {
		isUnlisted := parent.isBaseline || parent.old != nil && parent.old.dir == nil
		isNewRoot := parent == c.top && old == nil
		f = &file{isBaseline: isUnlisted || isNewRoot || old != nil && old.isAbsent() && old.gap != ""}
	}
	f.new, f.newParent = current, parent
	if old != nil && old != f.old && !old.isAbsent() {
		f.occupant = c.trackFile(parent, old)
	}
	c.kept = append(c.kept, f)
	var oldDir *directory
	if f.old != nil {
		oldDir = f.old.dir
		inheritContent(f.old, current)
	}
	isSamePath := f.old == old && c.moved[current] == nil && old != nil && isSameInode(&old.stat, &current.stat)
	if current.dir != nil && current.dir != oldDir && (current.dir.hasChanges || !isSamePath) {
		c.pairListings(f, oldDir, current.dir)
	}
}

// inheritContent gives current what the walker could not find by its path.
func inheritContent(old, current *node) {
	switch {
	case current.isDirectory() && current.dir == nil:
		current.dir = old.dir
	case current.isFile() && !current.isCaptured && old.hasContent() && !old.isRacy &&
		isSameVersion(&old.stat, &current.stat):
		current.adoptContent(old)
		current.gap, current.needsCopy = "", false
	}
}

// removeTree adds old, a child of parent, and its descendants to removed. It skips those that were moved, and reports
// whether there were any.
func (c *comparison) removeTree(parent *file, old *node) (hasMoved bool) {
	if old.isAbsent() || c.isMoved(old) {
		return !old.isAbsent()
	}
	f := c.trackFile(parent, old)
	for index := range old.dir.list() {
		if c.removeTree(f, &old.dir.nodes[index]) {
			f.keepsDescendant = true
		}
	}
	c.removed = append(c.removed, f)
	return f.keepsDescendant
}
