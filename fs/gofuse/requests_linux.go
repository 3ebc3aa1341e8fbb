package gofuse

import (
	"errors"
	"os"
	"syscall"
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"stet/platform"
)

// OpenDir fails for a directory that the caller cannot read. If the kernel checks permissions itself, OpenDir returns
// ENOSYS, after which the kernel sends no more OPENDIR requests.
func (fs *filesystem) OpenDir(_ <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	if fs.allowOther {
		return fuse.ENOSYS
	}
	out.OpenFlags = fuse.FOPEN_CACHE_DIR | fuse.FOPEN_KEEP_CACHE
	n := fs.nodes.get(in.NodeId)
	r := fs.beginRequest(n)
	defer r.end()
	t, err := r.resolve(n)
	if err != nil || t.unlinked != nil || t.stat.UID == fs.owner.Uid && t.stat.Mode&unix.S_IRUSR != 0 {
		return fuse.OK // a directory that has been removed can still be opened
	}
	if err := t.checkAccess(unix.R_OK); errors.Is(err, syscall.EACCES) {
		return fuse.EACCES
	}
	return fuse.OK
}

func (fs *filesystem) Statx(_ <-chan struct{}, in *fuse.StatxIn, out *fuse.StatxOut) fuse.Status {
	var attr fuse.AttrOut
	stat, err := fs.statNode(fs.nodes.get(in.NodeId), &attr)
	if err != nil {
		return toStatus(err)
	}
	out.SetTimeout(attr.Timeout())
	out.Statx = fuse.Statx{
		Mask: unix.STATX_BASIC_STATS, Blksize: attr.Blksize, Nlink: attr.Nlink, Uid: attr.Uid, Gid: attr.Gid,
		Mode: uint16(attr.Mode), Ino: attr.Ino, Size: attr.Size, Blocks: attr.Blocks,
		Atime:     fuse.SxTime{Sec: attr.Atime, Nsec: attr.Atimensec},
		Mtime:     fuse.SxTime{Sec: attr.Mtime, Nsec: attr.Mtimensec},
		Ctime:     fuse.SxTime{Sec: attr.Ctime, Nsec: attr.Ctimensec},
		RdevMajor: unix.Major(stat.Rdev), RdevMinor: unix.Minor(stat.Rdev),
	}
	if birth := stat.ID.Birth; birth > 0 {
		out.Mask |= unix.STATX_BTIME
		out.Btime = fuse.SxTime{Sec: uint64(birth / 1e9), Nsec: uint32(birth % 1e9)}
	}
	return fuse.OK
}

func (fs *filesystem) Tmpfile(_ <-chan struct{}, in *fuse.CreateIn, out *fuse.CreateOut) fuse.Status {
	dir := fs.nodes.get(in.NodeId)
	flags := int(in.Flags) & backingOpenFlags
	r := fs.beginRequest(dir)
	defer r.end()
	d, err := r.openDir(dir)
	if err != nil {
		return toStatus(err)
	}
	perm := d.applyUmask(in.Mode, in.Umask) & platform.ModePerm
	f, err := d.dir.Open(".", flags|unix.O_TMPFILE, perm|modeOwnerReadWrite) // so that it can be reopened
	if err != nil {
		return toStatus(err)
	}
	defer func() { _ = f.Close() }()
	writer, err := fs.core.OpenUnlinked(getCaller(&in.InHeader), f, flags&^os.O_EXCL)
	if err != nil {
		return toStatus(err)
	}
	err = fs.chownToCaller(&target{dir: d.dir, file: f, hasFile: true}, in.Owner, perm)
	if err == nil && perm&modeOwnerReadWrite != modeOwnerReadWrite {
		err = f.Chmod(perm)
	}
	stat, statErr := f.Stat()
	err = errors.Join(err, statErr)
	if err != nil {
		return toStatus(errors.Join(err, writer.Close()))
	}
	stat.Links = 1 // the kernel decrements it
	return fs.finishCreate(d.dir, link{parent: dir}, writer, &stat, in, out)
}

// The ioctls of chattr and lsattr. The kernel implements or rejects the other filesystem ioctls.
const (
	getFileAttrs = 0x801c581f // FS_IOC_FSGETXATTR
	setFileAttrs = 0x401c5820 // FS_IOC_FSSETXATTR
)

func (fs *filesystem) Ioctl(
	_ <-chan struct{}, in *fuse.IoctlIn, arg []byte, _ *fuse.IoctlOut, result []byte,
) fuse.Status {
	var value [32]byte
	copy(value[:], arg)
	call := func(t *target) error {
		f, err := t.open(os.O_RDONLY | unix.O_NONBLOCK)
		if err != nil {
			return err
		}
		defer func() { _ = f.Close() }()
		return ioctl(f.Fd(), in.Cmd, &value)
	}
	n := fs.nodes.get(in.NodeId)
	switch in.Cmd {
	case unix.FS_IOC_GETFLAGS, getFileAttrs:
		err := fs.withTarget(n, call)
		copy(result, value[:])
		return toStatus(err)
	case unix.FS_IOC_SETFLAGS, setFileAttrs:
		return toStatus(fs.changeExtendedMetadata(&in.InHeader, call))
	}
	return fuse.Status(syscall.ENOTTY)
}

func ioctl(fd int, cmd uint32, value *[32]byte) error {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), uintptr(cmd), uintptr(unsafe.Pointer(value)))
	if errno != 0 {
		return errno
	}
	return nil
}
