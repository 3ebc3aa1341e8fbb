package platform

import (
	"errors"

	"golang.org/x/sys/unix"
)

// File is an open file. Unlike [os.File], opening it takes a single system call.
type File struct{ fd int }

// Stat returns the file's status.
func (f File) Stat() (Stat, error) { return statx(f.fd, "", unix.AT_EMPTY_PATH) }

// Reopen opens the same file again, even if it has been unlinked.
func (f File) Reopen(flags int) (File, error) {
	fd, err := retryOnEINTR(func() (int, error) { return unix.Open(procPath(f.fd), flags|unix.O_CLOEXEC, 0) })
	return File{fd}, err
}

// Append writes p at the end of the file, atomically with respect to other writers.
func (f File) Append(p []byte) (int, error) {
	n, err := retryOnEINTR(func() (int, error) { return unix.Pwritev2(f.fd, [][]byte{p}, 0, unix.RWF_APPEND) })
	return max(n, 0), err
}

// Allocate reserves, zeroes or frees a range of the file.
func (f File) Allocate(mode AllocateMode, offset, length int64) error {
	return unix.Fallocate(f.fd, uint32(mode), offset, length)
}

// SyncData makes the file's content durable, and only the metadata needed to read it.
func (f File) SyncData() error { return unix.Fdatasync(f.fd) }

// Chmod sets the permissions.
func (f File) Chmod(perm Mode) error {
	if err := unix.Fchmod(f.fd, uint32(perm)); !errors.Is(err, unix.EBADF) {
		return err
	}
	return unix.Chmod(procPath(f.fd), uint32(perm)) // an O_PATH descriptor
}

// Chown sets the owner. Either id may be [NoOwner].
func (f File) Chown(uid, gid uint32) error {
	return unix.Fchownat(f.fd, "", int(int32(uid)), int(int32(gid)), unix.AT_EMPTY_PATH)
}

// SetTimes sets the access and modification times.
func (f File) SetTimes(atime, mtime Time) error {
	return unix.UtimesNanoAt(f.fd, "", toTimespecs(atime, mtime), unix.AT_EMPTY_PATH)
}

// ProbeWriters reports whether any process has the file open for writing. f must be read-only.
func (f File) ProbeWriters() Sharing { return f.probeLease(unix.F_RDLCK) }

// ProbeOpeners reports whether any process has the file open other than through f.
func (f File) ProbeOpeners() Sharing { return f.probeLease(unix.F_WRLCK) }

func (f File) probeLease(kind int) Sharing {
	_, err := unix.FcntlInt(uintptr(f.fd), unix.F_SETLEASE, kind)
	switch {
	case err == nil:
		_, _ = unix.FcntlInt(uintptr(f.fd), unix.F_SETLEASE, unix.F_UNLCK)
		return NotShared
	case errors.Is(err, unix.EAGAIN):
		return Shared
	}
	return SharingUnknown
}

// ReplaceDescriptor atomically makes f refer to the open file other, and closes other.
// A concurrent call on f never fails because of it.
func (f File) ReplaceDescriptor(other File) error {
	return errors.Join(unix.Dup3(other.fd, f.fd, unix.O_CLOEXEC), other.Close())
}

func (f File) pwrite(p []byte, offset int64) (int, error) { return unix.Pwrite(f.fd, p, offset) }
