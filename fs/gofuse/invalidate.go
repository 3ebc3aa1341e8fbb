//go:build linux || darwin

package gofuse

import (
	"maps"
	"slices"
	"strings"

	"stet/engine/format"
	"stet/platform"
)

// invalidateNode makes the kernel drop the attributes and content of n.
func (fs *filesystem) invalidateNode(n *node) {
	fs.nodes.mu.Lock()
	file := n.open
	n.flags &^= flagContentCached
	fs.nodes.resetDefaultACLLocked(n)
	fs.nodes.mu.Unlock()
	if file != nil {
		// Wait for content that was read before the change to reach the page cache. The mutex is not held any longer,
		// because dropping dirty pages waits for a truncation in progress, which may need it.
		file.fillMu.Lock()
		file.fillMu.Unlock() //nolint:staticcheck // The empty critical section is a barrier.
	}
	fs.kernel.InvalidateContent(n.id, 0, 0)
}

// refreshLink makes the mount show the current file at l, and returns its node if there is one. isNameChanged means
// that l may have been created, removed or replaced. It must not be called from a request handler.
func (fs *filesystem) refreshLink(l link, isNameChanged bool) *node {
	var (
		stat     platform.Stat
		n        *node
		wasKnown bool
	)
	r := fs.beginRequest(l.parent)
	parent, err := r.openDir(l.parent)
	generation := fs.nodes.generation.Load()
	if err == nil {
		stat, err = fs.statAt(parent.dir, l.name)
	}
	fs.nodes.mu.Lock()
	if err == nil {
		n = fs.nodes.findLocked(&stat)
	}
	if n != nil {
		// A process may be inside a renamed directory and never look it up, so the new name is recorded here.
		// Additional hard links are left to a lookup, because thousands of them would block the watcher.
		wasKnown = fs.nodes.hasLinkLocked(n, l)
		isOnlyLink := n.isDir() || stat.Links == 1
		isCurrent := fs.nodes.generation.Load() == generation
		if isOnlyLink && !wasKnown && isCurrent && !l.parent.isWithinLocked(n) && !fs.isHidden(l) {
			fs.nodes.addLinkLocked(n, l, true)
			n.flags |= flagRenamedOnBacking
		}
	}
	fs.nodes.mu.Unlock()
	r.end()
	if isNameChanged && (!wasKnown || fs.kernel.SupportsExpireOnly() || !n.isDir()) {
		fs.kernel.InvalidateEntry(l.parent.id, l.name)
	}
	if n != nil {
		fs.invalidateNode(n)
	}
	return n
}

// invalidatePaths implements Invalidate of [intercept.Mount]. It returns the links of paths that the kernel can reach.
func (fs *filesystem) invalidatePaths(paths []format.Path) (links []link) {
	refreshed := map[format.Path]*node{".": fs.nodes.root}
	var refreshPath func(path format.Path) *node
	refreshPath = func(path format.Path) *node {
		n, ok := refreshed[path]
		if ok {
			return n
		}
		parent := refreshPath(path.Parent())
		if parent != nil && parent.isDir() {
			n = fs.refreshLink(link{parent, strings.Clone(path.Base())}, true)
		}
		refreshed[path] = n
		return n
	}
	subtreeRoots := map[*node]bool{}
	for _, path := range paths {
		if path.IsExternal() {
			continue
		}
		n := refreshPath(path)
		if parent := refreshed[path.Parent()]; parent != nil && parent.isDir() {
			links = append(links, link{parent, strings.Clone(path.Base())})
		}
		if n != nil && n.isDir() {
			subtreeRoots[n] = true
		}
	}
	if len(subtreeRoots) > 0 {
		fs.refreshSubtrees(subtreeRoots)
	}
	for _, n := range refreshed {
		if n != nil && n.isDir() {
			fs.invalidateNode(n)
		}
	}
	for _, n := range fs.handles.listOpenNodes(func(*node) bool { return true }) {
		fs.kernel.InvalidateAttrs(n.id)
	}
	return links
}

// refreshSubtrees makes the mount show the current state of the directories in roots and their descendants.
func (fs *filesystem) refreshSubtrees(roots map[*node]bool) {
	var dirs []*node
	for id := uint64(1); ; id++ {
		n, links, isInRange := fs.nodes.findLinksBelow(id, roots)
		if !isInRange {
			break
		}
		for _, l := range links {
			current := fs.refreshLink(l, true)
			if current != n {
				fs.invalidateNode(n)
			}
		}
		if n != nil && n.isDir() && (len(links) > 0 || roots[n]) {
			dirs = append(dirs, n)
		}
	}
	// The kernel may have negative entries for names that now exist.
	for _, dir := range dirs {
		r := fs.beginRequest(dir)
		entries, _ := r.listDir(dir)
		r.end()
		for _, entry := range entries {
			l := link{dir, entry.Name}
			if entry.Name != "." && entry.Name != ".." && !fs.nodes.isKnownLink(l, entry.Ino) {
				fs.refreshLink(l, true)
			}
		}
		fs.invalidateNode(dir)
	}
}

// isKnownLink reports whether l is a recorded name of the node with inode number ino.
func (t *nodeTable) isKnownLink(l link, ino uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.volumes[l.parent.volumeIndex].nodesByIno[ino]
	return n != nil && t.hasLinkLocked(n, l)
}

// findLinksBelow returns the node with id, if any, and its names below roots. isInRange is false past the highest ID.
func (t *nodeTable) findLinksBelow(id uint64, roots map[*node]bool) (n *node, links []link, isInRange bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n = t.byID.get(id)
	if n == nil {
		return nil, nil, id <= uint64(len(t.byID.values))
	}
	for _, l := range slices.AppendSeq([]link{n.link}, maps.Keys(t.aliases[n])) {
		ancestor := l.parent
		for ancestor != nil && !roots[ancestor] {
			ancestor = ancestor.parent
		}
		if ancestor != nil {
			links = append(links, l)
		}
	}
	return n, links, true
}
