package gofuse

import (
	"errors"
	"os"
	"strconv"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"stet/engine/store"
	"stet/platform"
	"stet/platform/dirwatch"
)

const (
	openPathOnly = unix.O_PATH
	openNoAtime  = unix.O_NOATIME

	// The flags of an OPEN reply that keep and drop the page cache of the file.
	replyKeepCache = fuse.FOPEN_KEEP_CACHE
	replyDropCache = 0

	// hasCacheControl means that the kernel supports notifications, FOPEN_NOFLUSH and direct I/O.
	hasCacheControl = true

	defaultACLXattr = "system.posix_acl_default"
)

func getMknodUmask(in *fuse.MknodIn) uint32                  { return in.Umask }
func getCreateUmask(in *fuse.CreateIn) uint32                { return in.Umask }
func shouldClearSetID(in *fuse.OpenIn) bool                  { return in.Mode&fuse.OPEN_KILL_SUIDGID != 0 }
func translateRenameFlags(flags uint32) platform.RenameFlags { return platform.RenameFlags(flags) }

func translateXattrFlags(in *fuse.SetXAttrIn) (int, error) { return int(in.Flags), nil }

// Linux's attributes have neither flags nor a birth time.
func fillPlatformAttrs(*platform.Stat, *fuse.Attr)       {}
func (*target) applyPlatformAttrs(*fuse.SetAttrIn) error { return nil }

func getProcPath(f platform.File) string { return "/proc/self/fd/" + strconv.Itoa(f.Fd()) }

func detectVolumeTraits(dir platform.Dir, name string) volumeTraits {
	fd := dir.Fd()
	if f, err := dir.Open(name, openPathOnly, 0); err == nil {
		defer func() { _ = f.Close() }()
		fd = f.Fd()
	}
	var stat unix.Statfs_t
	_ = unix.Fstatfs(fd, &stat)
	isLocal := dirwatch.IsLocalFilesystem(&stat)
	// On overlayfs, the first change copies a file up, with a new birth time.
	return volumeTraits{isLocal: isLocal, hasStableBirthTime: isLocal && stat.Type != unix.OVERLAYFS_SUPER_MAGIC}
}

func hasDefaultACL(dir platform.Dir) bool {
	size, _ := unix.Lgetxattr(dir.ShortPath("."), defaultACLXattr, nil)
	return size > 0
}

func linkFile(f platform.File, to store.PathAt) error {
	return unix.Linkat(unix.AT_FDCWD, getProcPath(f), to.Dir.Fd(), to.Name, unix.AT_SYMLINK_FOLLOW)
}

func (t *target) readlink() (string, error) {
	if t.hasName() {
		return t.dir.Readlink(t.link.name)
	}
	if !t.hasFile {
		return "", syscall.ESTALE
	}
	buffer := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(t.file.Fd(), "", buffer)
	return string(buffer[:max(n, 0)]), err
}

func (t *target) checkAccess(mask uint32) error {
	switch {
	case t.stat.Kind() == platform.KindSymlink:
		return nil
	case t.hasName():
		return unix.Faccessat(t.dir.Fd(), t.link.name, mask, 0)
	}
	return unix.Access(getProcPath(t.file), mask)
}

// readEntries opens the directory through its parent, which does not require search permission on it.
func readEntries(_ platform.Dir, t *target) (entries []fuse.DirEntry, err error) {
	f, err := t.open(os.O_RDONLY | unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	buffer := scratchBuffers.Get().(*scratchBuffer)
	defer scratchBuffers.Put(buffer)
	for {
		size, err := unix.Getdents(f.Fd(), buffer[:])
		if size <= 0 {
			return entries, err
		}
		for rest := buffer[:size]; len(rest) > 0; {
			var e fuse.DirEntry
			rest = rest[e.Parse(rest):]
			entries = append(entries, e)
		}
	}
}

// The descriptor of a target may have O_PATH, which the xattr calls accept only through its path in /proc.

func (t *target) getXattr(attr string, dest []byte) (int, error) {
	switch {
	case t.hasName():
		return unix.Lgetxattr(t.dir.ShortPath(t.link.name), attr, dest)
	case !t.hasFile:
		return 0, unix.ENODATA
	}
	if size, err := unix.Fgetxattr(t.file.Fd(), attr, dest); !errors.Is(err, unix.EBADF) {
		return size, err
	}
	return unix.Getxattr(getProcPath(t.file), attr, dest)
}

func (t *target) listXattrs(dest []byte) (int, error) {
	switch {
	case t.hasName():
		return unix.Llistxattr(t.dir.ShortPath(t.link.name), dest)
	case !t.hasFile:
		return 0, nil
	}
	return unix.Listxattr(getProcPath(t.file), dest)
}

func (t *target) setXattr(attr string, value []byte, flags int) error {
	if t.hasName() {
		return unix.Lsetxattr(t.dir.ShortPath(t.link.name), attr, value, flags)
	}
	return unix.Setxattr(getProcPath(t.file), attr, value, flags)
}

func (t *target) removeXattr(attr string) error {
	if t.hasName() {
		return unix.Lremovexattr(t.dir.ShortPath(t.link.name), attr)
	}
	return unix.Removexattr(getProcPath(t.file), attr)
}
