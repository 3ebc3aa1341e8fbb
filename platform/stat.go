package platform

import "time"

// FileID identifies a file. The birth time is part of it because ext4 reuses
// an inode number immediately; it is 0 if the filesystem does not record it.
type FileID struct {
	Dev   uint64 `json:"dev"`
	Ino   uint64 `json:"ino"`
	Birth int64  `json:"birth,omitempty"`
}

// Kind is the type of a file.
type Kind string

// The kinds of file.
const (
	KindFile    Kind = "file"
	KindDir     Kind = "dir"
	KindSymlink Kind = "symlink"
	KindFIFO    Kind = "fifo"
	KindSocket  Kind = "socket"
	KindChar    Kind = "char"
	KindBlock   Kind = "block"
)

// Mode is a POSIX st_mode, with the same bits on every OS.
type Mode uint32

// The parts of a [Mode].
const (
	ModeType    Mode = 0o170000
	ModePerm    Mode = 0o007777
	ModeFIFO    Mode = 0o010000
	ModeChar    Mode = 0o020000
	ModeDir     Mode = 0o040000
	ModeBlock   Mode = 0o060000
	ModeFile    Mode = 0o100000
	ModeSymlink Mode = 0o120000
	ModeSocket  Mode = 0o140000
)

var kinds = [16]Kind{
	ModeFIFO >> 12: KindFIFO, ModeChar >> 12: KindChar, ModeDir >> 12: KindDir, ModeBlock >> 12: KindBlock,
	ModeFile >> 12: KindFile, ModeSymlink >> 12: KindSymlink, ModeSocket >> 12: KindSocket,
}

// Kind returns the type of file that the mode describes.
func (m Mode) Kind() Kind { return kinds[m&ModeType>>12] }

// Mode returns the type bits of the kind, or 0 if there is no such kind.
func (k Kind) Mode() Mode {
	for i, known := range kinds {
		if known == k {
			return Mode(i) << 12
		}
	}
	return 0
}

// Time is a file time as seconds and nanoseconds since 1970. Filesystems store
// times that overflow an int64 of nanoseconds.
type Time [2]int64

// Arguments to SetTimes that leave a time unchanged, or set it to the current time.
var (
	TimeOmit = Time{0, 1<<30 - 2}
	TimeNow  = Time{0, 1<<30 - 1}
)

// Std converts to the standard library's time.
func (t Time) Std() time.Time { return time.Unix(t[0], t[1]) }

// Stat is the status of a file.
type Stat struct {
	ID                  FileID
	Mode                Mode
	Links               uint32
	UID, GID            uint32
	BlockSize           uint32
	Flags               uint32 // BSD flags on macOS, attributes on Windows
	IsPlaceholder       bool   // its content is in the cloud, and reading it would download it
	Size, Blocks        int64
	Rdev                uint64
	Mount               uint64 // the mount id; a rename works only within one mount
	Atime, Mtime, Ctime Time
}

// Kind returns the type of the file.
func (s *Stat) Kind() Kind { return s.Mode.Kind() }

// Space is the size of a filesystem, in bytes.
type Space struct{ Total, Free int64 }

// Xattr is one extended attribute.
type Xattr struct {
	Name  string
	Value []byte
}

// RenameFlags alter a rename. They have Linux's values.
type RenameFlags uint32

// The flags of a rename.
const (
	RenameNoReplace RenameFlags = 1
	RenameExchange  RenameFlags = 2
)

// AllocateMode is the mode of a fallocate call. It has Linux's values.
type AllocateMode uint32

// The modes of a fallocate call.
const (
	AllocateKeepSize AllocateMode = 0x01
	AllocateCollapse AllocateMode = 0x08
	AllocateInsert   AllocateMode = 0x20
)

// Sharing is the result of probing whether a file is open elsewhere.
type Sharing int

// The results of a probe.
const (
	SharingUnknown Sharing = iota
	NotShared
	Shared
)

// Extent is a byte range in a file: its offset and its length.
type Extent [2]int64

// NoOwner leaves the user or the group unchanged in a call to Chown.
const NoOwner = ^uint32(0)
