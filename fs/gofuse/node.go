//go:build linux || darwin

package gofuse

import (
	"stet/engine/format"
	"stet/platform"
)

// link is a name in a directory.
type link struct {
	parent *node
	name   string
}

// node is a file that the kernel has looked up. There may be millions, so it fits in 64 bytes.
// nodeTable.mu guards the fields that change.
type node struct {
	link                  // parent is nil for the root, and for a file that has lost its last known name
	open        *openFile // nil unless the file is open
	ino         uint64
	birthHash   uint32 // 0 where the birth time does not identify a file
	attrHash    uint32 // of the attributes last sent to the kernel
	id          uint32
	lookupCount uint32
	childCount  uint32 // links whose parent is this directory
	volumeIndex uint16
	fileType    uint8
	flags       nodeFlags
}

type nodeFlags uint8

const (
	flagContentCached    nodeFlags = 1 << iota // the page cache matches attrHash
	flagWatched                                // the watcher reports backing changes in this directory
	flagReportedStale                          // the last request for the node was answered with ESTALE
	flagRecordLocked                           // a record lock has been taken on the file
	flagRenamedOnBacking                       // the kernel has not looked up the current link yet
)

// unlinkedInode is a file that has lost its last name while the kernel still refers to it.
type unlinkedInode struct {
	stat      platform.Stat
	file      platform.File
	hasFile   bool
	isPrivate bool // file is not a stored object, so it may be modified, and stat is not used
}

// volumeTraits are the properties of a filesystem type that affect caching.
type volumeTraits struct {
	hasStableBirthTime bool
	// isLocal means that this kernel makes every change, so the watcher sees it.
	isLocal bool //nolint:unused // Only Linux has a watcher.
}

// volume is one of the filesystems that make up the backing.
type volume struct {
	traits     volumeTraits
	dev        uint64
	mountID    uint64
	inoMask    uint64 // XORed into inode numbers, to separate them from those of other devices
	nodesByIno map[uint64]*node
}

func (v *volume) hashBirthTime(stat *platform.Stat) uint32 {
	if !v.traits.hasStableBirthTime {
		return 0
	}
	return uint32(stat.ID.Birth ^ stat.ID.Birth>>32)
}

func getFileType(stat *platform.Stat) uint8 { return uint8(stat.Mode & platform.ModeType >> 12) }

// hashAttrs hashes the attributes that change when the file does.
func hashAttrs(stat *platform.Stat) uint32 {
	var hash uint64
	for _, value := range [...]int64{stat.Size, stat.Mtime[0], stat.Mtime[1], stat.Ctime[0], stat.Ctime[1]} {
		hash = (hash ^ uint64(value) ^ hash>>29) * 0x9e3779b97f4a7c15
	}
	return uint32(hash >> 32)
}

func (n *node) isDir() bool { return platform.Mode(n.fileType)<<12 == platform.ModeDir }

func (n *node) hasFlagLocked(flag nodeFlags) bool { return n.flags&flag != 0 }

// isWithinLocked reports whether n, which may be nil, is dir or a descendant of dir.
func (n *node) isWithinLocked(dir *node) bool {
	for ; n != nil; n = n.parent {
		if n == dir {
			return true
		}
	}
	return false
}

// isWatchedLocked reports whether the watcher would see a backing change to n, whose status is stat.
// It does not see a change through another hard link.
func (n *node) isWatchedLocked(stat *platform.Stat) bool {
	if n.isDir() {
		return n.hasFlagLocked(flagWatched)
	}
	return stat.Links == 1 && n.parent != nil && n.parent.hasFlagLocked(flagWatched)
}

// buildPathLocked returns the path of l relative to the workspace.
func (l link) buildPathLocked() format.Path {
	length := -1
	for component := l; component.parent != nil; component = component.parent.link {
		length += len(component.name) + 1
	}
	if length < 0 {
		return "."
	}
	path := make([]byte, length)
	end := length
	for component := l; component.parent != nil; component = component.parent.link {
		end -= len(component.name)
		copy(path[end:], component.name)
		if end > 0 {
			end--
			path[end] = '/'
		}
	}
	return format.Path(path)
}

// idTable assigns small IDs to values, starting at 1, and reuses the IDs of removed values.
type idTable[T any] struct {
	values  []*T // indexed by ID - 1
	freeIDs []uint32
}

func (t *idTable[T]) add(value *T) uint32 {
	if last := len(t.freeIDs) - 1; last >= 0 {
		id := t.freeIDs[last]
		t.freeIDs = t.freeIDs[:last]
		t.values[id-1] = value
		return id
	}
	t.values = append(t.values, value)
	return uint32(len(t.values))
}

// get returns the value with id, or nil.
func (t *idTable[T]) get(id uint64) *T {
	if id-1 >= uint64(len(t.values)) {
		return nil
	}
	return t.values[id-1]
}

func (t *idTable[T]) remove(id uint32) {
	t.values[id-1] = nil
	t.freeIDs = append(t.freeIDs, id)
}
