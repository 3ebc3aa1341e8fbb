package platform

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// Dir is an open directory. The name "." refers to the directory itself.
type Dir struct {
	fd           int
	foldingCache *foldingCache
}

const dirFlags = unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC

func newDir(fd int) Dir { return Dir{fd, new(foldingCache)} }

func openDirAt(fd int, name string, flags int) (int, error) {
	return unix.Openat(fd, name, flags|dirFlags, 0)
}

// ShortPath returns a short path to name, for system calls without a directory descriptor, such as bind. It is valid
// only in this process, and while d is open.
func (d Dir) ShortPath(name string) string { return procPath(d.fd) + "/" + name }

func procPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// Open opens or creates a file. The flags are those of package os.
func (d Dir) Open(name string, flags int, perm Mode) (File, error) {
	fd, err := retryOnEINTR(func() (int, error) {
		return unix.Openat(d.fd, name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC|unix.O_NOCTTY, uint32(perm))
	})
	return File{fd}, err
}

// OpenReadOnly opens a regular file for reading, without blocking if a FIFO has replaced it.
// For the file's owner it succeeds regardless of the mode.
func (d Dir) OpenReadOnly(name string) (File, error) {
	f, err := d.Open(name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOATIME, 0)
	if err == nil || errors.Is(err, unix.ENOENT) {
		return f, err
	}
	f, err = d.Open(name, unix.O_PATH, 0)
	if err != nil {
		return f, err
	}
	defer func() { _ = f.Close() }()
	return f.ReopenReadOnly()
}

// Stat returns the status of name.
func (d Dir) Stat(name string) (Stat, error) {
	if name == "." {
		return statx(d.fd, "", unix.AT_EMPTY_PATH) // unlike a lookup of ".", this needs no search permission
	}
	return statx(d.fd, name, unix.AT_SYMLINK_NOFOLLOW)
}

func statx(fd int, name string, flags int) (Stat, error) {
	var raw unix.Statx_t
	const mask = unix.STATX_BASIC_STATS | unix.STATX_BTIME | unix.STATX_MNT_ID
	flags |= unix.AT_NO_AUTOMOUNT
	_, err := retryOnEINTR(func() (int, error) { return 0, unix.Statx(fd, name, flags, mask, &raw) })
	if err != nil {
		return Stat{}, err
	}
	stat := Stat{
		ID:   FileID{Dev: unix.Mkdev(raw.Dev_major, raw.Dev_minor), Ino: raw.Ino},
		Mode: Mode(raw.Mode), Links: raw.Nlink, UID: raw.Uid, GID: raw.Gid, BlockSize: raw.Blksize,
		Size: int64(raw.Size), Blocks: int64(raw.Blocks), Rdev: unix.Mkdev(raw.Rdev_major, raw.Rdev_minor),
		Mount: raw.Mnt_id,
		Atime: Time{raw.Atime.Sec, int64(raw.Atime.Nsec)},
		Mtime: Time{raw.Mtime.Sec, int64(raw.Mtime.Nsec)},
		Ctime: Time{raw.Ctime.Sec, int64(raw.Ctime.Nsec)},
	}
	if raw.Mask&unix.STATX_BTIME != 0 {
		stat.ID.Birth = raw.Btime.Sec*1e9 + int64(raw.Btime.Nsec)
	}
	if raw.Mask&unix.STATX_MNT_ID == 0 {
		stat.Mount = stat.ID.Dev
	}
	return stat, nil
}

// Names lists the directory, in no order.
func (d Dir) Names() ([]string, error) {
	f, err := d.Open(".", unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(f.fd), ".")
	defer func() { _ = file.Close() }()
	return file.Readdirnames(-1)
}

// Mknod creates a FIFO, socket, device or empty file.
func (d Dir) Mknod(name string, mode Mode, rdev uint64) error {
	return unix.Mknodat(d.fd, name, uint32(mode), int(rdev))
}

// Rename moves name to newName in to. It replaces an existing file unless flags has [RenameNoReplace].
func (d Dir) Rename(name string, to Dir, newName string, flags RenameFlags) error {
	return unix.Renameat2(d.fd, name, to.fd, newName, uint(flags))
}

// Chmod sets the permissions of a file that is not a symlink.
func (d Dir) Chmod(name string, perm Mode) error {
	if name == "." {
		return unix.Chmod(procPath(d.fd), uint32(perm))
	}
	f, err := d.Open(name, unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	return unix.Chmod(procPath(f.fd), uint32(perm))
}

func toTimespecs(atime, mtime Time) []unix.Timespec {
	return []unix.Timespec{{Sec: atime[0], Nsec: atime[1]}, {Sec: mtime[0], Nsec: mtime[1]}}
}

// SetFlags sets [Stat.Flags], of which Linux has none.
func (Dir) SetFlags(string, uint32) error { return nil }

// SyncFilesystem makes everything on the directory's filesystem durable.
func (d Dir) SyncFilesystem() error { return d.withReadableFd(unix.Syncfs) }

func (d Dir) withReadableFd(call func(fd int) error) error {
	f, err := d.Open(".", unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	return errors.Join(call(f.fd), f.Close())
}

// Space returns the total and free size of the directory's filesystem.
func (d Dir) Space() (Space, error) {
	var stat unix.Statfs_t
	err := unix.Fstatfs(d.fd, &stat)
	return Space{Total: int64(stat.Blocks) * stat.Frsize, Free: int64(stat.Bavail) * stat.Frsize}, err
}

func readDescriptorPath(fd int) (string, error) { return os.Readlink(procPath(fd)) }

// OpenDescendant opens the directory at a clean, slash-separated path below d, following no symlink.
func (d Dir) OpenDescendant(path string) (Dir, error) {
	fd, err := unix.Openat2(d.fd, path, &unix.OpenHow{Flags: dirFlags, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err == nil || errors.Is(err, unix.ENOENT) {
		return Dir{fd, new(foldingCache)}, err
	}
	return d.openByComponents(path)
}
