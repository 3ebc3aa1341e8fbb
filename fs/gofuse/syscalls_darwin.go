package gofuse

import (
	"errors"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"stet/engine/store"
	"stet/platform"
)

const (
	openPathOnly = unix.O_EVTONLY | unix.O_NONBLOCK
	openNoAtime  = 0

	replyKeepCache  = 0
	replyDropCache  = fuse.FOPEN_PURGE_ATTR | fuse.FOPEN_PURGE_UBC
	hasCacheControl = false
)

// The kernel applies the umask and clears the set-id bits itself.
func getMknodUmask(*fuse.MknodIn) uint32   { return 0 }
func getCreateUmask(*fuse.CreateIn) uint32 { return 0 }
func shouldClearSetID(*fuse.OpenIn) bool   { return false }
func hasDefaultACL(platform.Dir) bool      { return false }

// A birth time can be set here, and APFS never reuses an inode number.
func detectVolumeTraits(platform.Dir, string) volumeTraits { return volumeTraits{} }

func linkFile(platform.File, store.PathAt) error { return syscall.ENOENT }

func translateRenameFlags(flags uint32) (translated platform.RenameFlags) {
	if flags&unix.RENAME_SWAP != 0 {
		translated |= platform.RenameExchange
	}
	if flags&unix.RENAME_EXCL != 0 {
		translated |= platform.RenameNoReplace
	}
	return translated
}

func translateXattrFlags(in *fuse.SetXAttrIn) (int, error) {
	if in.Position != 0 {
		return 0, syscall.ENOTSUP // a part of a resource fork
	}
	return int(in.Flags) & (unix.XATTR_CREATE | unix.XATTR_REPLACE), nil
}

func fillPlatformAttrs(stat *platform.Stat, out *fuse.Attr) {
	birth := max(stat.ID.Birth, 0)
	out.Flags_, out.Crtime_, out.Crtimensec_ = stat.Flags, uint64(birth/1e9), uint32(birth%1e9)
}

func (t *target) applyPlatformAttrs(in *fuse.SetAttrIn) error {
	if in.Valid&fuse.FATTR_FLAGS == 0 || t.unlinked != nil {
		return nil
	}
	return t.withDescriptor(func(fd int) error { return unix.Fchflags(fd, int(in.Flags_)) })
}

// withDescriptor runs a system call that has no *at form. A path could lead into the mount.
func (t *target) withDescriptor(call func(fd int) error) error {
	if t.hasFile {
		return call(t.file.Fd())
	}
	if !t.hasName() {
		return syscall.ENOENT
	}
	fd, err := unix.Openat(t.dir.Fd(), t.link.name, openPathOnly|unix.O_SYMLINK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return errors.Join(call(fd), unix.Close(fd))
}

func (t *target) getXattr(attr string, dest []byte) (size int, err error) {
	err = t.withDescriptor(func(fd int) (err error) {
		size, err = unix.Fgetxattr(fd, attr, dest)
		return err
	})
	return size, err
}

func (t *target) listXattrs(dest []byte) (size int, err error) {
	err = t.withDescriptor(func(fd int) (err error) {
		size, err = unix.Flistxattr(fd, dest)
		return err
	})
	return size, err
}

func (t *target) setXattr(attr string, value []byte, flags int) error {
	return t.withDescriptor(func(fd int) error { return unix.Fsetxattr(fd, attr, value, flags) })
}

func (t *target) removeXattr(attr string) error {
	return t.withDescriptor(func(fd int) error { return unix.Fremovexattr(fd, attr) })
}

func (t *target) readlink() (string, error) {
	if !t.hasName() {
		return "", syscall.ENOENT
	}
	return t.dir.Readlink(t.link.name)
}

func (t *target) checkAccess(mask uint32) error {
	if !t.hasName() {
		// The kernel has checked the mode. Looking up "." in the backing would enter the mount and deadlock.
		return nil
	}
	return unix.Faccessat(t.dir.Fd(), t.link.name, mask, unix.AT_SYMLINK_NOFOLLOW)
}

func readEntries(dir platform.Dir, _ *target) ([]fuse.DirEntry, error) {
	names, err := dir.Names()
	entries := []fuse.DirEntry{{Name: "..", Mode: syscall.S_IFDIR}}
	for _, name := range append(names, ".") {
		stat, _ := dir.Stat(name)
		entries = append(entries, fuse.DirEntry{Name: name, Ino: stat.ID.Ino, Mode: uint32(stat.Mode)})
	}
	return entries, err
}

// macFUSE implements locks in the kernel, and does not forward them.
//
//nolint:unused // The shared structures have fields of these types.
type (
	lockTable struct{}
	fileLocks struct{}
)

func (*lockTable) releaseHandle(*handle, bool) {}

// watcher does nothing, because macFUSE accepts no cache notifications.
type watcher struct{}

func newWatcher(*filesystem) *watcher    { return nil }
func (*watcher) add(*node, platform.Dir) {}
func (*watcher) removeLocked(*node)      {}
func (*watcher) stop()                   {}
