//go:build windows || cgofuse

package cgofuse

import (
	"slices"

	"github.com/winfsp/cgofuse/fuse"

	"stet/engine/store"
	"stet/platform"
)

// attributes maps the flags that WinFsp uses to Windows file attributes.
var attributes = [...]struct{ flag, attribute uint32 }{
	{fuse.UF_READONLY, 0x01}, {fuse.UF_HIDDEN, 0x02}, {fuse.UF_SYSTEM, 0x04}, {fuse.UF_ARCHIVE, 0x20},
}

func (f *filesystem) fillStat(stat *platform.Stat, out *fuse.Stat_t) {
	f.core.RemapInode(stat)
	timespec := func(t platform.Time) fuse.Timespec { return fuse.Timespec{Sec: t[0], Nsec: t[1]} }
	*out = fuse.Stat_t{
		Ino: stat.ID.Ino, Mode: uint32(stat.Mode), Nlink: stat.Links, Uid: stat.UID, Gid: stat.GID, Rdev: stat.Rdev,
		Size: stat.Size, Blksize: int64(stat.BlockSize), Blocks: stat.Blocks, Flags: stat.Flags,
		Atim: timespec(stat.Atime), Mtim: timespec(stat.Mtime), Ctim: timespec(stat.Ctime),
		Birthtim: timespec(stat.Mtime),
	}
	if f.isWinFsp {
		out.Flags = 0
		for _, pair := range attributes {
			if stat.Flags&pair.attribute != 0 {
				out.Flags |= pair.flag
			}
		}
	}
}

func (f *filesystem) Getattr(path string, out *fuse.Stat_t, fh uint64) int {
	var stat platform.Stat
	var err error
	switch h := f.handles.get(fh); {
	case h == nil:
		caller := f.getCaller()
		if caller == 0 && f.isWinFsp { // an open directory or symlink
			path, _ = f.resolveSubject(path)
		}
		err = f.withPath(path, func(at store.PathAt) (err error) {
			stat, err = at.Dir.Stat(at.Name)
			return err
		})
		if f.isWinFsp && caller != 0 && stat.Kind() == platform.KindSymlink {
			f.handles.recordSymlinkAccess(path, caller)
		}
	case h.file == nil:
		stat, err = h.dir.Stat(".")
	default:
		stat, err = h.file.File().Stat()
	}
	f.fillStat(&stat, out)
	return toResult(err)
}

func (f *filesystem) Statfs(_ string, out *fuse.Statfs_t) int {
	const block = 4096
	space, err := f.core.Tree().Backing.Space()
	free := uint64(space.Free / block)
	*out = fuse.Statfs_t{
		Bsize: block, Frsize: block, Blocks: uint64(space.Total / block), Bfree: free, Bavail: free, Namemax: 255,
	}
	return toResult(err)
}

// changeMetadata records a change of metadata, which apply performs.
func (f *filesystem) changeMetadata(path string, apply func(store.PathAt) error) int {
	path, caller := f.resolveSubject(path)
	return toResult(f.withPath(path, func(at store.PathAt) error {
		return discardStat(f.core.SetAttributes(caller, at, func() error { return apply(at) }))
	}))
}

// Chmod and Chown change nothing for WinFsp, which derives their arguments from an ACL.
// The backing's ACL is unchanged, and the mount shows every file as accessible only to the user.
func (f *filesystem) Chmod(path string, mode uint32) int {
	if f.isWinFsp {
		return 0
	}
	return f.changeMetadata(path, func(at store.PathAt) error {
		return at.Dir.Chmod(at.Name, platform.Mode(mode)&platform.ModePerm)
	})
}

func (f *filesystem) Chown(path string, uid, gid uint32) int {
	if f.isWinFsp {
		return 0
	}
	return f.changeMetadata(path, func(at store.PathAt) error { return at.Dir.Chown(at.Name, uid, gid) })
}

func (f *filesystem) Utimens(path string, times []fuse.Timespec) int {
	atime := platform.Time{times[0].Sec, times[0].Nsec}
	mtime := platform.Time{times[1].Sec, times[1].Nsec}
	return f.changeMetadata(path, func(at store.PathAt) error {
		return at.Dir.SetTimes(at.Name, atime, mtime)
	})
}

func (f *filesystem) Chflags(path string, flags uint32) int {
	return f.changeMetadata(path, func(at store.PathAt) error {
		if !f.isWinFsp {
			return at.Dir.SetFlags(at.Name, flags)
		}
		stat, err := at.Dir.Stat(at.Name)
		if err != nil {
			return err
		}
		for _, pair := range attributes {
			stat.Flags &^= pair.attribute
			if flags&pair.flag != 0 {
				stat.Flags |= pair.attribute
			}
		}
		return at.Dir.SetFlags(at.Name, stat.Flags)
	})
}

// readXattrs returns ENOSYS to WinFsp, which disables its extended attributes. They are not streams or ACLs.
func (f *filesystem) readXattrs(path string) (attrs []platform.Xattr, err error) {
	if f.isWinFsp {
		return nil, fuse.Error(-fuse.ENOSYS)
	}
	err = f.withPath(path, func(at store.PathAt) (err error) {
		attrs, err = at.Dir.Xattrs(at.Name)
		return err
	})
	return attrs, err
}

func (f *filesystem) Listxattr(path string, fill func(string) bool) int {
	attrs, err := f.readXattrs(path)
	for _, x := range attrs {
		if !fill(x.Name) {
			return -fuse.ERANGE
		}
	}
	return toResult(err)
}

func (f *filesystem) Getxattr(path, name string) (int, []byte) {
	attrs, err := f.readXattrs(path)
	if err != nil {
		return toResult(err), nil
	}
	if i := slices.IndexFunc(attrs, func(x platform.Xattr) bool { return x.Name == name }); i >= 0 {
		return 0, attrs[i].Value
	}
	return -fuse.ENOATTR, nil
}

func (f *filesystem) Setxattr(path, name string, value []byte, flags int) int {
	result, _ := f.Getxattr(path, name)
	switch {
	case result == 0 && flags&fuse.XATTR_CREATE != 0:
		return -fuse.EEXIST
	case result != 0 && (result != -fuse.ENOATTR || flags&fuse.XATTR_REPLACE != 0):
		return result
	}
	return f.changeMetadata(path, func(at store.PathAt) error {
		return at.Dir.SetXattr(at.Name, platform.Xattr{Name: name, Value: value})
	})
}

func (f *filesystem) Removexattr(path, name string) int {
	if result, _ := f.Getxattr(path, name); result != 0 {
		return result
	}
	return f.changeMetadata(path, func(at store.PathAt) error { return at.Dir.RemoveXattr(at.Name, name) })
}
