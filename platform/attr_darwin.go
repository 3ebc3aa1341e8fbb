package platform

import (
	"encoding/binary"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"stet/platform/pathutil"
)

// System calls for which package unix has no function.
const (
	sysFsetattrlist  = 229
	sysProcInfo      = 336
	sysGetattrlistat = 476
)

const errNoXattr = unix.ENOATTR

// userFlags are the flags that an owner sets. The others describe how the file
// is stored: UF_COMPRESSED on a plain copy would make it unreadable.
const userFlags = unix.UF_NODUMP | unix.UF_IMMUTABLE | unix.UF_APPEND | unix.UF_OPAQUE | unix.UF_HIDDEN

func newCommonAttrlist(attrs uint32) *unix.Attrlist {
	return &unix.Attrlist{Bitmapcount: unix.ATTR_BIT_MAP_COUNT, Commonattr: attrs}
}

func errnoOrNil(errno syscall.Errno) error {
	if errno == 0 {
		return nil
	}
	return errno
}

// SetFlags sets [Stat.Flags].
func (d Dir) SetFlags(name string, flags uint32) error {
	stat, err := d.stat(name)
	flags = stat.Flags&^userFlags | flags&userFlags
	if err != nil || flags == stat.Flags {
		return err
	}
	if name == "." {
		return unix.Fchflags(d.fd, int(flags))
	}
	return d.runInDirectory(func() error {
		return unix.Setattrlist(name, newCommonAttrlist(unix.ATTR_CMN_FLAGS),
			binary.NativeEndian.AppendUint32(nil, flags), unix.FSOPT_NOFOLLOW)
	})
}

// SetTimes sets the access and modification times.
func (f File) SetTimes(atime, mtime Time) error {
	list := newCommonAttrlist(0)
	var values []Time
	add := func(attr uint32, t Time) {
		if t == TimeNow {
			now := time.Now()
			t = Time{now.Unix(), int64(now.Nanosecond())}
		}
		if t != TimeOmit {
			list.Commonattr |= attr
			values = append(values, t)
		}
	}
	add(unix.ATTR_CMN_MODTIME, mtime)
	add(unix.ATTR_CMN_ACCTIME, atime)
	if values == nil {
		return nil
	}
	_, _, errno := syscall.Syscall6(sysFsetattrlist, uintptr(f.fd), uintptr(unsafe.Pointer(list)),
		uintptr(unsafe.Pointer(&values[0])), uintptr(len(values))*unsafe.Sizeof(atime), 0, 0)
	return errnoOrNil(errno)
}

// ResolveNameCase returns name as it is stored in the directory, which may differ where the
// filesystem ignores case or Unicode form. It returns a missing name unchanged.
func (d Dir) ResolveNameCase(name string) string {
	path, err := unix.BytePtrFromString(name)
	if err != nil || name == "." {
		return name
	}
	var reply struct {
		_    [3]uint32 // the reply's length, and the name's offset and length
		name [unix.PathMax]byte
	}
	_, _, errno := syscall.Syscall6(sysGetattrlistat, uintptr(d.fd), uintptr(unsafe.Pointer(path)),
		uintptr(unsafe.Pointer(newCommonAttrlist(unix.ATTR_CMN_NAME))), uintptr(unsafe.Pointer(&reply)),
		unsafe.Sizeof(reply), unix.FSOPT_NOFOLLOW)
	if errno != 0 {
		return name
	}
	if found := unix.ByteSliceToString(reply.name[:]); pathutil.EqualFold(found, name) {
		return found
	}
	return d.findListedName(name) // getattrlistat returned the name of another hard link
}

// Xattrs returns the extended attributes of name that the caller may read.
func (d Dir) Xattrs(name string) (attrs []Xattr, err error) {
	if name == "." {
		return File{fd: d.fd}.Xattrs()
	}
	err = d.runInDirectory(func() (err error) {
		attrs, err = readPathXattrs(name)
		return err
	})
	return attrs, err
}

// SetXattr sets one extended attribute.
func (d Dir) SetXattr(name string, x Xattr) error {
	if name == "." {
		return unix.Fsetxattr(d.fd, x.Name, x.Value, 0)
	}
	return d.runInDirectory(func() error { return unix.Lsetxattr(name, x.Name, x.Value, 0) })
}

// RemoveXattr removes one extended attribute.
func (d Dir) RemoveXattr(name, attr string) error {
	if name == "." {
		return unix.Fremovexattr(d.fd, attr)
	}
	return d.runInDirectory(func() error { return unix.Lremovexattr(name, attr) })
}
