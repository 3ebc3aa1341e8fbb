package platform

import (
	"errors"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// File is an open file. Unlike [os.File], opening it takes a single system call.
type File struct {
	fd           int
	isAppendOnly bool
}

func readDescriptorPath(fd int) (string, error) {
	var buf [unix.PathMax]byte
	_, _, errno := syscall.Syscall(syscall.SYS_FCNTL, uintptr(fd), unix.F_GETPATH, uintptr(unsafe.Pointer(&buf)))
	return unix.ByteSliceToString(buf[:]), errnoOrNil(errno)
}

// Stat returns the file's status.
func (f File) Stat() (Stat, error) { return Dir{fd: f.fd}.Stat(".") }

// Reopen opens the same file again. An unlinked file cannot be reopened with more access than f has.
func (f File) Reopen(flags int) (File, error) {
	currentFlags, err := unix.FcntlInt(uintptr(f.fd), unix.F_GETFL, 0)
	if err != nil {
		return File{fd: -1}, err
	}
	hasAccess := currentFlags&unix.O_ACCMODE == unix.O_RDWR || currentFlags&unix.O_ACCMODE == flags&unix.O_ACCMODE
	if hasAccess && (flags&unix.O_ACCMODE == unix.O_RDONLY || (currentFlags^flags)&unix.O_APPEND == 0) &&
		flags&unix.O_TRUNC == 0 {
		fd, err := dup(f.fd)
		return File{fd, f.isAppendOnly}, err
	}
	path, err := f.Path()
	if err != nil {
		return File{fd: -1}, err
	}
	reopened, err := Dir{fd: unix.AT_FDCWD}.Open(path, flags&^(unix.O_TRUNC|unix.O_CREAT), 0)
	if err != nil {
		return reopened, err
	}
	expected, _ := f.Stat()
	if actual, _ := reopened.Stat(); actual.ID != expected.ID {
		err = unix.ESTALE
	} else if flags&unix.O_TRUNC != 0 {
		err = reopened.Truncate(0)
	}
	if err != nil {
		_ = reopened.Close()
		return File{fd: -1}, err
	}
	return reopened, nil
}

func (f File) pwrite(p []byte, offset int64) (int, error) {
	if f.isAppendOnly {
		return unix.Write(f.fd, p)
	}
	return unix.Pwrite(f.fd, p, offset)
}

// Append writes at the end of the file. Only with O_APPEND is that atomic.
func (f File) Append(p []byte) (int, error) {
	stat, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return f.WriteAt(p, stat.Size)
}

// SyncData makes the file's content durable.
func (f File) SyncData() error { return f.Sync() }

// Chmod sets the permissions.
func (f File) Chmod(perm Mode) error { return unix.Fchmod(f.fd, uint32(perm)) }

// Chown sets the owner. Either id may be [NoOwner].
func (f File) Chown(uid, gid uint32) error {
	return unix.Fchown(f.fd, int(int32(uid)), int(int32(gid)))
}

// ProbeWriters reports whether any process has the file open for writing, which macOS does not report.
func (File) ProbeWriters() Sharing { return SharingUnknown }

// ReplaceDescriptor atomically makes f refer to the open file other, and closes other.
// A concurrent call on f never fails because of it.
func (f File) ReplaceDescriptor(other File) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	err := unix.Dup2(other.fd, f.fd)
	unix.CloseOnExec(f.fd)
	return errors.Join(err, other.Close())
}

// cloneToNewName calls clonefile, and then resets the mode and flags that clonefile copied.
func (f File) cloneToNewName(dir Dir, name string, size int64) bool {
	if unix.Fclonefileat(f.fd, dir.fd, name, unix.CLONE_NOOWNERCOPY) != nil {
		return false
	}
	err := errors.Join(dir.SetFlags(name, 0), dir.Chmod(name, 0o600))
	if stat, _ := dir.Stat(name); err == nil && stat.Size != size {
		var clone File
		clone, err = dir.Open(name, unix.O_WRONLY, 0)
		if err == nil {
			err = errors.Join(clone.Truncate(size), clone.Close())
		}
	}
	if err != nil {
		_ = dir.Unlink(name)
	}
	return err == nil
}

// cloneFrom does nothing: macOS clones only to a new name.
func (File) cloneFrom(File) bool { return false }
