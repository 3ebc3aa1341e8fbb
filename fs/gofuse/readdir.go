//go:build linux || darwin

package gofuse

import (
	"cmp"
	"errors"
	"hash/fnv"
	"math"
	"slices"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// The offset of a directory entry is a hash of its name. So a listing needs no directory handle, and no entry is
// skipped or repeated when the directory changes between requests.
const (
	offsetAfterDot    = 1
	offsetAfterDotDot = 2
	offsetEnd         = math.MaxInt64
)

func computeEntryOffset(name string) uint64 {
	switch name {
	case ".":
		return offsetAfterDot
	case "..":
		return offsetAfterDotDot
	}
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(name))
	return hash.Sum64()>>2 + offsetAfterDotDot + 1
}

// listDir returns the entries of the directory n, whose path r has locked, sorted by offset.
func (r *request) listDir(n *node) ([]fuse.DirEntry, error) {
	t, err := r.resolve(n)
	if err != nil {
		return nil, err
	}
	if t.unlinked != nil {
		return nil, syscall.ENOENT
	}
	d, err := r.openDir(n)
	if err != nil {
		return nil, err
	}
	entries, err := readEntries(d.dir, &t)
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(entry fuse.DirEntry) bool { return r.fs.isHidden(link{n, entry.Name}) })
	for i := range entries {
		entries[i].Off = computeEntryOffset(entries[i].Name)
	}
	slices.SortFunc(entries, func(a, b fuse.DirEntry) int { return cmp.Compare(a.Off, b.Off) })
	if len(entries) > 0 {
		entries[len(entries)-1].Off = offsetEnd
	}
	return entries, nil
}

func (fs *filesystem) ReadDir(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return fs.emitEntries(in, func(_ *cachedDir, _ *node, entry fuse.DirEntry) bool { return out.AddDirEntry(entry) })
}

func (fs *filesystem) ReadDirPlus(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	return fs.emitEntries(in, func(d *cachedDir, n *node, entry fuse.DirEntry) bool {
		var lookup fuse.EntryOut
		if entry.Name != "." && entry.Name != ".." {
			err := fs.lookUpLink(d.dir, link{n, entry.Name}, &lookup)
			if errors.Is(err, syscall.ENOENT) {
				return true
			}
			if err == nil {
				entry.Ino, entry.Mode = lookup.Ino, lookup.Mode
			}
		}
		slot := out.AddDirLookupEntry(entry)
		if slot == nil {
			fs.nodes.forget(lookup.NodeId, 1)
			return false
		}
		*slot = lookup
		return true
	})
}

// emitEntries calls emit for each entry after in.Offset, until emit returns false because the reply is full.
func (fs *filesystem) emitEntries(in *fuse.ReadIn, emit func(*cachedDir, *node, fuse.DirEntry) bool) fuse.Status {
	if in.Offset == offsetEnd {
		return fuse.OK
	}
	n := fs.nodes.get(in.NodeId)
	r := fs.beginRequest(n)
	defer r.end()
	d, err := r.openDir(n)
	if err != nil {
		return toStatus(err)
	}
	listing := d.listing.Load()
	if listing == nil || in.Offset == 0 {
		entries, err := r.listDir(n)
		if err != nil {
			return toStatus(err)
		}
		listing = &entries
		d.listing.Store(listing)
	}
	fs.nodes.mu.Lock()
	inoMask := fs.nodes.volumes[n.volumeIndex].inoMask
	if !n.hasFlagLocked(flagWatched) {
		fs.poller.addListedDir(n)
	}
	fs.nodes.mu.Unlock()
	start, _ := slices.BinarySearchFunc(*listing, in.Offset+1, func(entry fuse.DirEntry, offset uint64) int {
		return cmp.Compare(entry.Off, offset)
	})
	for _, entry := range (*listing)[start:] {
		entry.Ino ^= inoMask
		if !emit(d, n, entry) {
			return fuse.OK
		}
	}
	d.listing.CompareAndSwap(listing, nil)
	return fuse.OK
}

func (fs *filesystem) FsyncDir(_ <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	if err := fs.core.Sync(); err != nil {
		return toStatus(err)
	}
	n := fs.nodes.get(in.NodeId)
	r := fs.beginRequest(n)
	defer r.end()
	d, err := r.openDir(n)
	if err == nil {
		err = d.dir.Sync()
	} else if errors.Is(err, syscall.ENOENT) {
		err = nil // the directory has been removed
	}
	return toStatus(err)
}
