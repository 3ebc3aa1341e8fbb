package platform

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

// Dir is an open directory. The name "." refers to the directory itself. Calls on "." use the descriptor, because a
// lookup of "." in a backing directory would enter the mount that covers it.
type Dir struct {
	fd        int
	listMutex *sync.Mutex // duplicates of a descriptor share its position
}

func newDir(fd int) Dir { return Dir{fd, new(sync.Mutex)} }

func openDirAt(fd int, name string, flags int) (int, error) {
	if name == "." && fd != unix.AT_FDCWD {
		return dup(fd)
	}
	opened, err := unix.Openat(fd, name, flags|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	// Without Full Disk Access, opening ~/.Trash for reading fails with EPERM, although a rename into it is permitted.
	if errors.Is(err, unix.EACCES) || errors.Is(err, unix.EPERM) {
		return unix.Openat(fd, name, flags|unix.O_SEARCH|unix.O_CLOEXEC, 0)
	}
	return opened, err
}

func dup(fd int) (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) }

// runInDirectory runs call, a system call without a directory descriptor, with d as the thread's working directory.
func (d Dir) runInDirectory(call func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.PthreadFchdir(d.fd); err != nil {
		return err
	}
	defer func() { _ = unix.PthreadFchdir(-1) }()
	return call()
}

// ShortPath returns a short path to name for calls that take no directory, such as bind.
func (d Dir) ShortPath(name string) string {
	if path, err := d.Path(); err == nil && len(path)+1+len(name) < len(unix.RawSockaddrUnix{}.Path) {
		return path + "/" + name
	}
	stat, _ := d.Stat(".")
	return fmt.Sprintf("/.vol/%d/%d/%s", stat.ID.Dev, stat.ID.Ino, name)
}

// Open opens or creates a file. The flags are those of package os.
func (d Dir) Open(name string, flags int, perm Mode) (File, error) {
	open := func(flags int) (File, error) {
		fd, err := retryOnEINTR(func() (int, error) {
			if name == "." {
				return dup(d.fd)
			}
			return unix.Openat(d.fd, name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC|unix.O_NOCTTY, uint32(perm))
		})
		return File{fd, flags&unix.O_APPEND != 0}, err
	}
	// A capture reads the file, and macOS cannot reopen a descriptor with more access.
	if flags&unix.O_ACCMODE == unix.O_WRONLY {
		if f, err := open(flags&^unix.O_ACCMODE | unix.O_RDWR); !errors.Is(err, unix.EACCES) {
			return f, err
		}
	}
	return open(flags)
}

// OpenReadOnly opens a regular file for reading, without blocking if a FIFO has replaced it.
// For the file's owner it succeeds regardless of the mode.
func (d Dir) OpenReadOnly(name string) (File, error) {
	f, err := d.Open(name, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if !errors.Is(err, unix.EACCES) {
		return f, err
	}
	stat, statErr := d.Stat(name)
	if statErr != nil || stat.Kind() != KindFile || d.Chmod(name, stat.Mode&ModePerm|0o400) != nil {
		return f, err
	}
	defer func() { _ = d.Chmod(name, stat.Mode&ModePerm) }()
	return d.Open(name, unix.O_RDONLY|unix.O_NONBLOCK, 0)
}

// Stat returns the status of name.
func (d Dir) Stat(name string) (Stat, error) {
	stat, err := d.stat(name)
	return fromStat(&stat), err
}

func (d Dir) stat(name string) (stat unix.Stat_t, err error) {
	_, err = retryOnEINTR(func() (int, error) {
		if name == "." && d.fd != unix.AT_FDCWD {
			return 0, unix.Fstat(d.fd, &stat)
		}
		return 0, unix.Fstatat(d.fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	})
	return stat, err
}

// fromStat omits the birth time from the FileID: setting an earlier modification time changes it, and APFS does not
// reuse inode numbers.
func fromStat(stat *unix.Stat_t) Stat {
	return Stat{
		ID:   FileID{Dev: uint64(uint32(stat.Dev)), Ino: stat.Ino},
		Mode: Mode(stat.Mode), Links: uint32(stat.Nlink), UID: stat.Uid, GID: stat.Gid, BlockSize: uint32(stat.Blksize),
		IsPlaceholder: stat.Flags&unix.SF_DATALESS != 0,
		Flags:         stat.Flags & userFlags, Size: stat.Size, Blocks: stat.Blocks,
		Rdev: uint64(uint32(stat.Rdev)), Mount: uint64(uint32(stat.Dev)),
		Atime: Time{stat.Atim.Sec, stat.Atim.Nsec},
		Mtime: Time{stat.Mtim.Sec, stat.Mtim.Nsec},
		Ctime: Time{stat.Ctim.Sec, stat.Ctim.Nsec},
	}
}

// Names lists the directory, in no order.
func (d Dir) Names() ([]string, error) {
	d.listMutex.Lock()
	defer d.listMutex.Unlock()
	if _, err := unix.Seek(d.fd, 0, 0); err != nil {
		return nil, err
	}
	fd, err := dup(d.fd)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), ".")
	defer func() { _ = file.Close() }()
	return file.Readdirnames(-1)
}

// Mknod creates a FIFO, socket, device or empty file.
func (d Dir) Mknod(name string, mode Mode, rdev uint64) error {
	if kind := mode & ModeType; kind == ModeFile || kind == 0 {
		f, err := d.Open(name, unix.O_CREAT|unix.O_EXCL, mode&ModePerm)
		if err != nil {
			return err
		}
		return f.Close()
	}
	return d.runInDirectory(func() error {
		if mode.Kind() != KindSocket {
			return unix.Mknod(name, uint32(mode), int(rdev))
		}
		fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		if err != nil {
			return err
		}
		return errors.Join(unix.Bind(fd, &unix.SockaddrUnix{Name: name}), unix.Close(fd), d.Chmod(name, mode&ModePerm))
	})
}

// Rename moves name to newName in to. It replaces an existing file unless flags has [RenameNoReplace].
func (d Dir) Rename(name string, to Dir, newName string, flags RenameFlags) error {
	switch flags {
	case 0:
		return unix.Renameat(d.fd, name, to.fd, newName)
	case RenameExchange:
		return unix.RenameatxNp(d.fd, name, to.fd, newName, unix.RENAME_SWAP)
	case RenameNoReplace:
		if err := unix.RenameatxNp(d.fd, name, to.fd, newName, unix.RENAME_EXCL); !errors.Is(err, unix.ENOTSUP) {
			return err
		}
	}
	return unix.EINVAL
}

// Chmod sets the permissions of a file that is not a symlink.
func (d Dir) Chmod(name string, perm Mode) error {
	if name == "." {
		return unix.Fchmod(d.fd, uint32(perm))
	}
	return unix.Fchmodat(d.fd, name, uint32(perm), unix.AT_SYMLINK_NOFOLLOW)
}

func toTimespecs(atime, mtime Time) []unix.Timespec {
	const utimeNow, utimeOmit = -1, -2
	specs := make([]unix.Timespec, 2)
	for i, t := range []Time{atime, mtime} {
		switch t {
		case TimeNow:
			specs[i].Nsec = utimeNow
		case TimeOmit:
			specs[i].Nsec = utimeOmit
		default:
			specs[i] = unix.Timespec{Sec: t[0], Nsec: t[1]}
		}
	}
	return specs
}

// SyncFilesystem makes everything on the directory's filesystem durable.
func (d Dir) SyncFilesystem() error {
	if err := unix.Sync(); err != nil {
		return err
	}
	// Only F_FULLFSYNC flushes the drive's cache. Some filesystems do not support it.
	_, _ = unix.FcntlInt(uintptr(d.fd), unix.F_FULLFSYNC, 0)
	return nil
}

func (d Dir) withReadableFd(call func(fd int) error) error { return call(d.fd) }

// Space returns the total and free size of the directory's filesystem.
func (d Dir) Space() (Space, error) {
	var s unix.Statfs_t
	err := unix.Fstatfs(d.fd, &s)
	return Space{Total: int64(s.Blocks) * int64(s.Bsize), Free: int64(s.Bavail) * int64(s.Bsize)}, err
}
