package snapshot

import (
	"runtime"
	"slices"
	"sync"

	"stet/platform"
)

// listNames returns a listing of dir whose nodes have only their names, and sets n.isRacy. n is the node of dir. If its
// timestamps show that no name has changed, the names come from old, which may be nil.
func (w *walker) listNames(dir platform.Dir, n, old *node) (*directory, error) {
	isListed := old != nil && old.dir != nil && old.gap == ""
	isUnchanged := isListed && !old.isRacy && isSameVersion(&old.stat, &n.stat) && hasReliableDirectoryTimes(&n.stat)
	if isUnchanged || isListed && w.deferral.includesNames {
		n.isRacy = !isUnchanged
		listing := allocateListing(len(old.dir.nodes))
		for index := range listing.nodes {
			listing.nodes[index].name = old.dir.nodes[index].name
		}
		return listing, nil
	}
	n.isRacy = getRacyDuration(&n.stat) > 0
	names, err := dir.Names()
	slices.Sort(names)
	listing := &directory{nodes: make([]node, len(names))}
	for index, name := range names {
		listing.nodes[index].name = name
	}
	return listing, err
}

// spareListings holds directories whose nodes nothing refers to.
var spareListings = sync.Pool{New: func() any { return &directory{} }}

// allocateListing returns a directory of count zero nodes.
func allocateListing(count int) *directory {
	listing, _ := spareListings.Get().(*directory)
	nodes := listing.nodes[:0]
	if cap(nodes) < count || cap(nodes) > 4*count+16 {
		nodes = make([]node, count)
	}
	*listing = directory{nodes: nodes[:count]}
	clear(listing.nodes)
	return listing
}

// hasReliableDirectoryTimes reports whether stat is from a filesystem that updates a directory's ctime with each change
// of a name. Those with a birth time and nanoseconds do, unlike FAT and some network and FUSE filesystems.
func hasReliableDirectoryTimes(stat *platform.Stat) bool {
	return (stat.ID.Birth != 0 || runtime.GOOS == "darwin") && stat.Ctime[1]%100 != 0
}
