package snapshot

import "stet/platform"

// addedNode is a node of the new tree whose file did not have its path in the old one.
type addedNode struct{ node, parent *node }

// linkKey identifies one name of an inode, wherever its directory is.
type linkKey struct {
	inode, parent platform.FileID
	name          string
}

// getLinkKey returns the key of n in parent, which is nil for the top directory.
func getLinkKey(n, parent *node) linkKey {
	key := linkKey{inode: normalizeID(n.stat.ID), name: n.name}
	if parent != nil {
		key.parent = normalizeID(parent.stat.ID)
	}
	return key
}

// collectCandidates fills in unlinked and added from the listings of parent and newParent. Either may be nil.
func (c *comparison) collectCandidates(parent *file, newParent *node, oldDir, newDir *directory) {
	isStationary := func(old, current *node) bool {
		return old != nil && current != nil && (old.name == "." || isSameInode(&old.stat, &current.stat))
	}
	for index := range oldDir.list() {
		old := &oldDir.nodes[index]
		current := newDir.find(old.name)
		switch {
		case old.isAbsent():
		case !isStationary(old, current):
			f, id := c.trackFile(parent, old), normalizeID(old.stat.ID)
			c.unlinked[id] = append(c.unlinked[id], f)
			c.collectCandidates(f, nil, old.dir, nil)
		case hasChangedListing(old, current):
			c.collectCandidates(c.trackFile(parent, old), current, old.dir, current.dir)
		}
	}
	for index := range newDir.list() {
		current := &newDir.nodes[index]
		if !current.isAbsent() && !isStationary(oldDir.find(current.name), current) {
			c.added = append(c.added, addedNode{node: current, parent: newParent})
			c.collectCandidates(nil, current, nil, current.dir)
		}
	}
}

func hasChangedListing(old, current *node) bool {
	return current.dir != nil && current.dir != old.dir && current.dir.hasChanges
}

// matchInodes fills in moved. Among the names of one inode, it first pairs those that only moved with their directory.
func (c *comparison) matchInodes() {
	links := map[linkKey]*file{}
	for _, files := range c.unlinked {
		for _, f := range files {
			if f.old.isFile() && f.old.stat.Links > 1 {
				links[getLinkKey(f.old, f.parent.old)] = f
			}
		}
	}
	for _, current := range c.added {
		if f := links[getLinkKey(current.node, current.parent)]; f != nil {
			c.matchIfPlausible(f, current.node)
		}
	}
	for _, current := range c.added {
		id := normalizeID(current.node.stat.ID)
		for len(c.unlinked[id]) > 0 && c.unlinked[id][0].new != nil {
			c.unlinked[id] = c.unlinked[id][1:]
		}
		if len(c.unlinked[id]) > 0 && c.moved[current.node] == nil && current.node.name != "." {
			c.matchIfPlausible(c.unlinked[id][0], current.node)
		}
	}
}

func (c *comparison) matchIfPlausible(f *file, current *node) {
	// Without a birth time, a new file may have the inode number of a removed one.
	isPlausible := current.stat.ID.Birth != 0 && current.isFile() || current.isDirectory() ||
		hasSameSizeAndMtime(&f.old.stat, &current.stat)
	if isPlausible && isSameInode(&f.old.stat, &current.stat) && canBecome(f.old, current) {
		f.new, c.moved[current] = current, f
	}
}
