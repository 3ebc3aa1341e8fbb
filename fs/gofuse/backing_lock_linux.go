package gofuse

import (
	"errors"
	"os"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"stet/platform"
)

// backingFileLock is one OFD lock on the whole backing file, held while the file has record locks in the mount.
// The mount and the backing share neither page cache nor mappings, so a database that is open on both would be
// corrupted if its ranges were locked individually.
type backingFileLock struct {
	file        platform.File
	isOpen      bool
	isWritable  bool
	lockType    int16  // valid if isOpen
	changeCount uint64 // watcher.countChanges plus one, when the file was last locked
}

// reopenForLock opens the file of h again, so that a lock on the result survives the suspension of h.
func (h *handle) reopenForLock(flags int) (platform.File, error) {
	file, err := h.file.Reopen(flags)
	if !errors.Is(err, syscall.EACCES) {
		return file, err
	}
	// The file's mode now denies flags, so share the open file description of h.
	file, err = h.file.Reopen(openPathOnly)
	if err == nil {
		err = unix.Dup3(h.file.Fd(), file.Fd(), unix.O_CLOEXEC)
	}
	return file, err
}

func lockWholeFile(file platform.File, lockType int16) error {
	err := unix.FcntlFlock(uintptr(file.Fd()), unix.F_OFD_SETLK, &unix.Flock_t{Type: lockType})
	if errors.Is(err, syscall.EACCES) {
		return syscall.EAGAIN
	}
	return err
}

// ensureOpen gives b a descriptor that permits every lock type that h can request.
func (b *backingFileLock) ensureOpen(h *handle) error {
	if b.isOpen && (b.isWritable || !h.isWritable()) {
		return nil
	}
	flags := os.O_RDONLY
	if h.isWritable() {
		flags = os.O_RDWR
	}
	file, err := h.reopenForLock(flags)
	if err != nil {
		return err
	}
	if !b.isOpen {
		b.lockType = syscall.F_UNLCK
	} else if err := lockWholeFile(file, b.lockType); err != nil {
		return errors.Join(err, file.Close())
	}
	b.close()
	b.file, b.isOpen, b.isWritable = file, true, h.isWritable()
	return nil
}

// update takes the lock that represents records. A read lock on a part of a writable handle counts as exclusive,
// because that is how databases mark a file as in use.
func (b *backingFileLock) update(records []recordLock) error {
	lockType := int16(syscall.F_UNLCK)
	for _, l := range records {
		if l.Typ == syscall.F_WRLCK || l.handle.isWritable() && !l.coversWholeFile() {
			lockType = syscall.F_WRLCK
			break
		}
		lockType = syscall.F_RDLCK
	}
	if !b.isOpen || lockType == b.lockType {
		return nil
	}
	err := lockWholeFile(b.file, lockType)
	if err == nil {
		b.lockType = lockType
	}
	return err
}

// findConflict sets conflict to a lock on the backing that conflicts with requested, as F_GETLK does.
func (b *backingFileLock) findConflict(h *handle, requested, conflict *fuse.FileLock) error {
	file := h.file
	if b.isOpen {
		file = b.file
	}
	var lock syscall.Flock_t
	requested.ToFlockT(&lock)
	err := syscall.FcntlFlock(uintptr(file.Fd()), unix.F_OFD_GETLK, &lock)
	lock.Pid = max(lock.Pid, 0)
	conflict.FromFlockT(&lock)
	return err
}

func (b *backingFileLock) close() {
	if b.isOpen {
		_ = lockWholeFile(b.file, syscall.F_UNLCK)
		_ = b.file.Close()
		b.isOpen = false
	}
}

// setFlock forwards the flock of h to the backing, which arbitrates between all processes.
func (f *fileLocks) setFlock(h *handle, lockType uint32) (err error) {
	file, isOpen := f.flocks[h]
	if lockType == syscall.F_UNLCK {
		if isOpen {
			delete(f.flocks, h)
			err = errors.Join(unix.Flock(file.Fd(), unix.LOCK_UN), file.Close())
		}
		return err
	}
	if !isOpen {
		file, err = h.reopenForLock(os.O_RDONLY)
		if err != nil {
			return err
		}
		if f.flocks == nil {
			f.flocks = map[*handle]platform.File{}
		}
		f.flocks[h] = file
	}
	operation := unix.LOCK_SH
	if lockType == syscall.F_WRLCK {
		operation = unix.LOCK_EX
	}
	return unix.Flock(file.Fd(), operation|unix.LOCK_NB)
}
