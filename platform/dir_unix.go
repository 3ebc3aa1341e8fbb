//go:build unix

package platform

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// OpenDir opens a directory by path, following symlinks.
func OpenDir(path string) (Dir, error) {
	fd, err := retryOnEINTR(func() (int, error) { return openDirAt(unix.AT_FDCWD, path, 0) })
	if err != nil {
		return Dir{fd: -1}, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return newDir(fd), nil
}

// retryOnEINTR repeats call while it fails with EINTR, as happens on FUSE and NFS.
func retryOnEINTR(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}

// Fd returns the descriptor, for the front ends.
func (d Dir) Fd() int { return d.fd }

// Close closes the directory.
func (d Dir) Close() { _ = unix.Close(d.fd) }

// Redirect atomically makes d, and each copy of it, refer to the directory target. Both stay open.
func (d Dir) Redirect(target Dir) error {
	// Dup2 clears the close-on-exec flag, so no child may start until it is set again.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	err := unix.Dup2(target.fd, d.fd)
	unix.CloseOnExec(d.fd)
	return err
}

// Path returns the directory's current path.
func (d Dir) Path() (string, error) { return readDescriptorPath(d.fd) }

// OpenDir opens a subdirectory.
func (d Dir) OpenDir(name string) (Dir, error) {
	fd, err := retryOnEINTR(func() (int, error) { return openDirAt(d.fd, name, unix.O_NOFOLLOW) })
	return newDir(fd), err
}

// StatPath returns the status of a path. Only a symlink at its end is not followed.
func StatPath(path string) (Stat, error) { return Dir{fd: unix.AT_FDCWD}.Stat(path) }

// Mkdir creates a directory.
func (d Dir) Mkdir(name string, perm Mode) error { return unix.Mkdirat(d.fd, name, uint32(perm)) }

// Symlink makes name a symlink to target.
func (d Dir) Symlink(name, target string) error { return unix.Symlinkat(target, d.fd, name) }

// Readlink returns the target of a symlink.
func (d Dir) Readlink(name string) (string, error) {
	var buf [unix.PathMax]byte
	n, err := unix.Readlinkat(d.fd, name, buf[:])
	if err != nil {
		return "", err
	}
	return string(buf[:n]), nil
}

// Link creates newName in to as a hard link to name.
func (d Dir) Link(name string, to Dir, newName string) error {
	return unix.Linkat(d.fd, name, to.fd, newName, 0)
}

// Unlink removes a name that is not a directory.
func (d Dir) Unlink(name string) error { return unix.Unlinkat(d.fd, name, 0) }

// Rmdir removes an empty directory.
func (d Dir) Rmdir(name string) error { return unix.Unlinkat(d.fd, name, unix.AT_REMOVEDIR) }

// Chown sets the owner. Either id may be [NoOwner].
func (d Dir) Chown(name string, uid, gid uint32) error {
	return unix.Fchownat(d.fd, name, int(int32(uid)), int(int32(gid)), unix.AT_SYMLINK_NOFOLLOW)
}

// SetTimes sets the access and modification times.
func (d Dir) SetTimes(name string, atime, mtime Time) error {
	return unix.UtimesNanoAt(d.fd, name, toTimespecs(atime, mtime), unix.AT_SYMLINK_NOFOLLOW)
}

// CheckWritable returns the error that a write to name would cause, or nil.
func (d Dir) CheckWritable(name string) error { return unix.Faccessat(d.fd, name, unix.W_OK, 0) }

// Sync makes the directory's entries durable.
func (d Dir) Sync() error { return d.withReadableFd(unix.Fsync) }
