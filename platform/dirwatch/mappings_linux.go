package dirwatch

import (
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ListMappedInodes returns the inode numbers of the files that a process of this user can write through a shared
// mapping, and possibly others. It omits devices, which differ from those of a stat on btrfs and overlayfs.
func ListMappedInodes() map[uint64]bool {
	inodes := map[uint64]bool{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err != nil {
			continue
		}
		path := "/proc/" + entry.Name() + "/maps"
		if queryMappings(path, inodes) == unix.ENOTTY {
			text, _ := os.ReadFile(path) // the process may have exited
			parseMappings(string(text), inodes)
		}
	}
	return inodes
}

// mappingQuery is struct procmap_query of linux/fs.h.
type mappingQuery struct {
	size, flags, address uint64
	_, end               uint64
	_                    [3]uint64
	inode                uint64
	_                    [4]uint64
}

// queryMappings adds the shared mappings in the maps file at path to inodes. Unlike reading the file, it skips the
// others at little cost. It returns ENOTTY before Linux 6.11.
func queryMappings(path string, inodes map[uint64]bool) unix.Errno {
	const (
		procmapQuery                     = 0xc0686611
		isShared, isAtOrAfter, isFileMap = 0x08, 0x10, 0x20
	)
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0
	}
	defer func() { _ = unix.Close(fd) }()
	query := mappingQuery{size: uint64(unsafe.Sizeof(mappingQuery{})), flags: isShared | isAtOrAfter | isFileMap}
	for {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), procmapQuery, uintptr(unsafe.Pointer(&query)))
		if errno != 0 {
			return errno
		}
		inodes[query.inode] = true
		query.address = query.end
	}
}

// parseMappings adds the shared mappings in text, the content of a maps file, to inodes.
func parseMappings(text string, inodes map[uint64]bool) {
	const permissionsField, inodeField = 1, 4
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) <= inodeField || !strings.HasSuffix(fields[permissionsField], "s") {
			continue
		}
		if inode, err := strconv.ParseUint(fields[inodeField], 10, 64); err == nil {
			inodes[inode] = true
		}
	}
}
