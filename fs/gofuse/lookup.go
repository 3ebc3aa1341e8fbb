//go:build linux || darwin

package gofuse

import (
	"errors"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"stet/platform"
)

// How long the kernel may cache a reply, with and without a watcher that invalidates it.
const (
	watchedCacheTimeout   = time.Hour
	unwatchedCacheTimeout = 400 * time.Millisecond
)

func getCacheTimeout(isWatched bool) time.Duration {
	if isWatched {
		return watchedCacheTimeout
	}
	return unwatchedCacheTimeout
}

func (fs *filesystem) Lookup(_ <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	l := link{fs.nodes.get(in.NodeId), name}
	if fs.isHidden(l) {
		return fuse.ENOENT
	}
	r := fs.beginRequest(l.parent)
	defer r.end()
	parent, err := r.openDir(l.parent)
	if err != nil {
		return toStatus(err)
	}
	err = fs.lookUpLink(parent.dir, l, out)
	if errors.Is(err, syscall.ENOENT) {
		fs.nodes.mu.Lock()
		defer fs.nodes.mu.Unlock()
		out.SetEntryTimeout(getCacheTimeout(l.parent.hasFlagLocked(flagWatched))) // node ID 0 is a negative entry
		return fuse.OK
	}
	return toStatus(err)
}

func (fs *filesystem) Forget(nodeID, lookupCount uint64) { fs.nodes.forget(nodeID, lookupCount) }

// lookUpLink counts a lookup of l, whose parent is open as dir, and writes its entry to out.
func (fs *filesystem) lookUpLink(dir platform.Dir, l link, out *fuse.EntryOut) error {
	nodes := fs.nodes
	for {
		generation := nodes.generation.Load()
		stat, err := fs.statAt(dir, l.name)
		if err != nil {
			return err
		}
		nodes.mu.Lock()
		// Retry if a rename since the stat may have given the node a newer name than l.
		n := nodes.findLocked(&stat)
		if n == nil || nodes.hasLinkLocked(n, l) || nodes.generation.Load() == generation {
			_, err = nodes.addLookupLocked(dir, l, &stat, out)
			nodes.mu.Unlock()
			return err
		}
		nodes.mu.Unlock()
	}
}

// addLookupLocked counts a lookup of the file at l, whose status is stat, and writes its entry to out.
// l.name is empty for a file without a name.
func (t *nodeTable) addLookupLocked(dir platform.Dir, l link, stat *platform.Stat, out *fuse.EntryOut) (*node, error) {
	if t.findVolumeLocked(stat) < 0 {
		t.addVolumeLocked(stat, detectVolumeTraits(dir, l.name))
	}
	n := t.findLocked(stat)
	switch {
	case n == nil:
		n = t.addLocked(stat)
	case n.isDir() && l.parent.isWithinLocked(n):
		return nil, syscall.ESTALE // the ancestors have been moved on the backing
	}
	n.lookupCount++
	if l.name != "" {
		t.addLinkLocked(n, l, n.isDir() || stat.Links == 1)
	}
	out.NodeId = uint64(n.id)
	out.SetEntryTimeout(getCacheTimeout(l.parent.hasFlagLocked(flagWatched)))
	attrTimeout := t.fillAttrLocked(n, stat, &out.Attr)
	out.SetAttrTimeout(attrTimeout)
	return n, nil
}

// fillAttrLocked converts stat, the status of n, to out, and returns its cache timeout.
func (t *nodeTable) fillAttrLocked(n *node, stat *platform.Stat, out *fuse.Attr) time.Duration {
	if attrHash := hashAttrs(stat); attrHash != n.attrHash {
		n.attrHash = attrHash
		n.flags &^= flagContentCached
	}
	*out = fuse.Attr{
		Ino: t.getVisibleInoLocked(n), Size: uint64(stat.Size), Blocks: uint64(stat.Blocks),
		Atime: uint64(stat.Atime[0]), Atimensec: uint32(stat.Atime[1]),
		Mtime: uint64(stat.Mtime[0]), Mtimensec: uint32(stat.Mtime[1]),
		Ctime: uint64(stat.Ctime[0]), Ctimensec: uint32(stat.Ctime[1]),
		Mode: uint32(stat.Mode), Nlink: stat.Links, Uid: stat.UID, Gid: stat.GID,
		Rdev: uint32(stat.Rdev), Blksize: stat.BlockSize,
	}
	fillPlatformAttrs(stat, out)
	if stat.Links > 1 && t.uncached[stat.ID] {
		return 0
	}
	return getCacheTimeout(n.isWatchedLocked(stat))
}

func (t *nodeTable) fillAttrReply(n *node, stat *platform.Stat, out *fuse.AttrOut) {
	t.mu.Lock()
	defer t.mu.Unlock()
	timeout := t.fillAttrLocked(n, stat, &out.Attr)
	out.SetTimeout(timeout)
}

func (fs *filesystem) GetAttr(_ <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	_, err := fs.statNode(fs.nodes.get(in.NodeId), out)
	return toStatus(err)
}

// statNode returns the status of n, and writes it to out.
func (fs *filesystem) statNode(n *node, out *fuse.AttrOut) (platform.Stat, error) {
	r := fs.beginRequest(n)
	defer r.end()
	if n.isDir() {
		_, _ = r.openDir(n) // starts watching n, which allows the long cache timeout
	}
	t, err := r.resolve(n)
	if err == nil {
		fs.nodes.fillAttrReply(n, &t.stat, out)
	}
	return t.stat, err
}

func (fs *filesystem) Readlink(_ <-chan struct{}, in *fuse.InHeader) ([]byte, fuse.Status) {
	n := fs.nodes.get(in.NodeId)
	r := fs.beginRequest(n)
	defer r.end()
	t, err := r.resolve(n)
	if err != nil {
		return nil, toStatus(err)
	}
	content, err := t.readlink()
	return []byte(content), toStatus(err)
}

func (fs *filesystem) Access(_ <-chan struct{}, in *fuse.AccessIn) fuse.Status {
	n := fs.nodes.get(in.NodeId)
	r := fs.beginRequest(n)
	defer r.end()
	t, err := r.resolve(n)
	if err == nil && in.Mask != 0 && (t.hasName() || t.hasFile) {
		err = t.checkAccess(in.Mask)
	}
	return toStatus(err)
}
