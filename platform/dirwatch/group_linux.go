package dirwatch

import (
	"bytes"
	"encoding/binary"
	"unsafe"

	"golang.org/x/sys/unix"

	"stet/platform"
)

// The masks of events.
const (
	// NameEvents add or remove a name.
	NameEvents = unix.FAN_CREATE | unix.FAN_DELETE | unix.FAN_MOVED_FROM | unix.FAN_MOVED_TO
	// ChangeEvents are all changes of a directory and its children. The end of a writable mapping is a close.
	ChangeEvents = NameEvents | unix.FAN_MODIFY | unix.FAN_ATTRIB | unix.FAN_CLOSE_WRITE |
		unix.FAN_ONDIR | unix.FAN_EVENT_ON_CHILD
)

// Key identifies a directory: its filesystem ID followed by its file handle.
type Key string

// Event is one fanotify event. Its slices are valid only during the call that receives it.
type Event struct {
	Mask uint64
	PID  int32  // 0 for another process, unless this one is privileged
	Key  []byte // a [Key]; nil if events were lost
	Name []byte // "." for the directory itself
}

// IsOverflow reports whether the event stands for others that the kernel has dropped.
func (e *Event) IsOverflow() bool { return e.Mask&unix.FAN_Q_OVERFLOW != 0 }

// Group is a fanotify group.
type Group struct {
	fd     int
	buffer []byte
}

// OpenGroup returns a group that watches nothing yet.
func OpenGroup() (*Group, error) {
	const flags = unix.FAN_CLASS_NOTIF | unix.FAN_REPORT_DFID_NAME | unix.FAN_CLOEXEC | unix.FAN_NONBLOCK
	fd, err := unix.FanotifyInit(flags, 0)
	if err != nil {
		return nil, err
	}
	return &Group{fd: fd, buffer: make([]byte, 64<<10)}, nil
}

// Fd returns the descriptor, which is readable while events are queued.
func (g *Group) Fd() int { return g.fd }

// Close closes the group in the background, because that blocks for many milliseconds.
func (g *Group) Close() {
	go unix.Close(g.fd) //nolint:errcheck // Nothing was written.
}

// Add makes the group receive the events in mask for dir.
func (g *Group) Add(dir platform.Dir, mask uint64) (Key, error) {
	const atHandleFID = 0x200 // overlayfs requires it, and older kernels reject it
	fileHandle, _, err := unix.NameToHandleAt(dir.Fd(), "", unix.AT_EMPTY_PATH|atHandleFID)
	if err != nil {
		fileHandle, _, err = unix.NameToHandleAt(dir.Fd(), "", unix.AT_EMPTY_PATH)
	}
	if err != nil {
		return "", err
	}
	var stat unix.Statfs_t
	if err := unix.Fstatfs(dir.Fd(), &stat); err != nil {
		return "", err
	}
	if !IsLocalFilesystem(&stat) {
		return "", unix.EOPNOTSUPP
	}
	var key []byte
	for _, word := range [...]int32{stat.Fsid.Val[0], stat.Fsid.Val[1], int32(fileHandle.Size()), fileHandle.Type()} {
		key = binary.NativeEndian.AppendUint32(key, uint32(word))
	}
	return Key(append(key, fileHandle.Bytes()...)), unix.FanotifyMark(g.fd, unix.FAN_MARK_ADD, mask, dir.Fd(), ".")
}

// IsLocalFilesystem reports whether every change of the filesystem that stat describes passes through this kernel.
func IsLocalFilesystem(stat *unix.Statfs_t) bool {
	const zfs = 0x2fc12fc1
	switch uint32(stat.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC,
		unix.F2FS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfs:
		return true
	}
	return false
}

// ReadEvents passes each queued event to handle, and reports whether there were any. It does not block, and is not
// safe for concurrent use. A failed read yields an event without a key.
func (g *Group) ReadEvents(handle func(Event)) bool {
	for hadEvents := false; ; hadEvents = true {
		size, err := unix.Read(g.fd, g.buffer)
		if err != nil && err != unix.EAGAIN { //nolint:errorlint // A system call returns a bare errno.
			handle(Event{})
		}
		for rest := g.buffer[:max(size, 0)]; len(rest) > 0; {
			var header unix.FanotifyEventMetadata
			copy(unsafe.Slice((*byte)(unsafe.Pointer(&header)), unsafe.Sizeof(header)), rest) // rest may be unaligned
			event := Event{Mask: header.Mask, PID: header.Pid}
			event.Key, event.Name = parseRecord(rest[header.Metadata_len:header.Event_len])
			handle(event)
			rest = rest[header.Event_len:]
		}
		if size < len(g.buffer)/2 {
			return hadEvents || size > 0
		}
	}
}

// parseRecord returns the parts of record, which has a header, a key and a name.
func parseRecord(record []byte) (key, name []byte) {
	const keyOffset, handleSizeOffset, handleOffset = 4, 12, 20
	if len(record) < handleOffset || record[0] != unix.FAN_EVENT_INFO_TYPE_DFID_NAME {
		return nil, nil
	}
	nameOffset := handleOffset + binary.NativeEndian.Uint32(record[handleSizeOffset:])
	name, _, _ = bytes.Cut(record[nameOffset:], []byte{0})
	return record[keyOffset:nameOffset], name
}
