//go:build linux || darwin

package gofuse

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hanwen/go-fuse/v2/fuse"

	"stet/engine/format"
	"stet/platform"
)

// nodeTable is the tree of nodes, with the resources whose lifetime depends on a node.
type nodeTable struct {
	root           *node
	onDirForgotten func(*node)   // called with mu held
	generation     atomic.Uint64 // incremented by each rename and removal

	mu       sync.Mutex // guards the fields below, the nodes and the handle table
	byID     idTable[node]
	volumes  []*volume
	aliases  map[*node]linkSet // hard links other than node.link
	unlinked map[*node]*unlinkedInode
	uncached map[platform.FileID]bool // files that change through a hard link outside the mount
	dirs     *dirCache
	requests requestTable
}

// linkSet is a set of names. A file may have tens of thousands.
type linkSet map[link]bool

func newNodeTable(rootStat *platform.Stat, traits volumeTraits, dirs *dirCache) *nodeTable {
	t := &nodeTable{aliases: map[*node]linkSet{}, unlinked: map[*node]*unlinkedInode{}, dirs: dirs}
	t.requests.ended.L = &t.mu
	t.addVolumeLocked(rootStat, traits)
	t.root = t.addLocked(rootStat)
	t.root.lookupCount = 1
	return t
}

// close closes the descriptors of cached directories and unlinked files.
func (t *nodeTable) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.dirs.Purge()
	for n := range t.unlinked {
		t.dropUnlinkedLocked(n)
	}
}

// purgeDirCache closes the cached directories, which would keep inner filesystems from being unmounted.
func (t *nodeTable) purgeDirCache() { //nolint:unused // Only the Linux transport reports idleness.
	t.mu.Lock()
	defer t.mu.Unlock()
	t.dirs.Purge()
}

// get returns the node with id, or nil.
func (t *nodeTable) get(id uint64) *node {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byID.get(id)
}

func (t *nodeTable) buildPath(l link) format.Path {
	t.mu.Lock()
	defer t.mu.Unlock()
	return l.buildPathLocked()
}

// forget subtracts lookupCount from the kernel's references to the node with id.
func (t *nodeTable) forget(id, lookupCount uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n := t.byID.get(id); n != nil && id != fuse.FUSE_ROOT_ID {
		n.lookupCount -= uint32(lookupCount)
		t.removeIfUnusedLocked(n)
	}
}

// findVolumeLocked returns the index of the volume of the file that stat describes, or -1.
func (t *nodeTable) findVolumeLocked(stat *platform.Stat) int {
	return slices.IndexFunc(t.volumes, func(v *volume) bool { return v.dev == stat.ID.Dev && v.mountID == stat.Mount })
}

func (t *nodeTable) addVolumeLocked(stat *platform.Stat, traits volumeTraits) {
	inoMask := uint64(len(t.volumes)) << 48
	if i := slices.IndexFunc(t.volumes, func(v *volume) bool { return v.dev == stat.ID.Dev }); i >= 0 {
		inoMask = t.volumes[i].inoMask
	}
	t.volumes = append(t.volumes, &volume{
		traits: traits, dev: stat.ID.Dev, mountID: stat.Mount, inoMask: inoMask, nodesByIno: map[uint64]*node{},
	})
}

// getVisibleInoLocked returns the inode number that the mount shows for n.
func (t *nodeTable) getVisibleInoLocked(n *node) uint64 {
	return n.ino ^ t.volumes[n.volumeIndex].inoMask
}

// isSameFileLocked reports whether stat describes the file of n.
func (t *nodeTable) isSameFileLocked(n *node, stat *platform.Stat) bool {
	v := t.volumes[n.volumeIndex]
	return n.ino == stat.ID.Ino && v.dev == stat.ID.Dev &&
		n.fileType == getFileType(stat) && n.birthHash == v.hashBirthTime(stat)
}

// findLocked returns the node of the file that stat describes, or nil.
func (t *nodeTable) findLocked(stat *platform.Stat) *node {
	if i := t.findVolumeLocked(stat); i >= 0 {
		if n := t.volumes[i].nodesByIno[stat.ID.Ino]; n != nil && t.isSameFileLocked(n, stat) {
			return n
		}
	}
	return nil
}

// addLocked adds a node for the file that stat describes. Its volume must exist.
func (t *nodeTable) addLocked(stat *platform.Stat) *node {
	volumeIndex := t.findVolumeLocked(stat)
	v := t.volumes[volumeIndex]
	n := &node{
		ino: stat.ID.Ino, birthHash: v.hashBirthTime(stat),
		volumeIndex: uint16(volumeIndex), fileType: getFileType(stat),
	}
	n.id = t.byID.add(n)
	v.nodesByIno[n.ino] = n
	return n
}

// containsLocked reports whether n has not been removed from the table.
func (t *nodeTable) containsLocked(n *node) bool { return t.byID.get(uint64(n.id)) == n }

// unindexLocked ensures that a later file with the inode number of n is not mistaken for n.
func (t *nodeTable) unindexLocked(n *node) {
	if nodes := t.volumes[n.volumeIndex].nodesByIno; nodes[n.ino] == n {
		delete(nodes, n.ino)
	}
}

func (t *nodeTable) hasLinkLocked(n *node, l link) bool {
	return n.link == l || len(t.aliases) > 0 && t.aliases[n][l]
}

// addLinkLocked records l as a name of n. If isOnlyLink is set, it removes the other names.
func (t *nodeTable) addLinkLocked(n *node, l link, isOnlyLink bool) {
	n.flags &^= flagRenamedOnBacking
	if t.hasLinkLocked(n, l) {
		return
	}
	l.parent.childCount++
	if isOnlyLink {
		t.removeAllLinksLocked(n)
	}
	if n.parent != nil {
		if t.aliases[n] == nil {
			t.aliases[n] = linkSet{}
		}
		t.aliases[n][n.link] = true
	}
	n.link = l
	t.dropUnlinkedLocked(n)
}

// removeLinkLocked removes l from the names of n, if it is one.
func (t *nodeTable) removeLinkLocked(n *node, l link) {
	if l.parent == nil || !t.hasLinkLocked(n, l) {
		return
	}
	aliases, removedAlias := t.aliases[n], l
	if n.link == l {
		n.link = link{}
		for alias := range aliases {
			n.link, removedAlias = alias, alias
			break
		}
	}
	delete(aliases, removedAlias)
	if len(aliases) == 0 {
		delete(t.aliases, n)
	}
	l.parent.childCount--
	t.removeIfUnusedLocked(l.parent)
}

func (t *nodeTable) removeAllLinksLocked(n *node) {
	for n.parent != nil {
		t.removeLinkLocked(n, n.link)
	}
}

// removeIfUnusedLocked removes n if neither the kernel nor a child refers to it.
func (t *nodeTable) removeIfUnusedLocked(n *node) {
	if n.lookupCount > 0 || n.childCount > 0 || n == t.root || !t.containsLocked(n) {
		return
	}
	t.byID.remove(n.id)
	t.unindexLocked(n)
	t.dropUnlinkedLocked(n)
	if n.isDir() {
		t.dirs.Remove(n)
		t.onDirForgotten(n)
	}
	t.removeAllLinksLocked(n)
}

func (t *nodeTable) dropUnlinkedLocked(n *node) {
	if inode := t.unlinked[n]; inode != nil {
		delete(t.unlinked, n)
		if inode.hasFile {
			t.requests.closeWhenIdleLocked(inode.file)
		}
	}
}
