package platform

import (
	"errors"
	"io"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// File is an open file. Unlike [os.File] it can be renamed and removed while open.
type File struct {
	h            *handle
	isAppendOnly bool
}

// openFile takes the flags of package os. It truncates after the open, because
// an overwriting open would also drop the file's attributes and streams.
func (h *handle) openFile(name string, flags int) (File, error) {
	r := openOptions{access: windows.FILE_GENERIC_READ}
	if flags&(os.O_WRONLY|os.O_RDWR) != 0 {
		r = openOptions{access: windows.FILE_GENERIC_WRITE, options: windows.FILE_NON_DIRECTORY_FILE}
	}
	if flags&os.O_RDWR != 0 {
		r.access |= windows.FILE_GENERIC_READ
	}
	switch flags & (os.O_CREATE | os.O_EXCL) {
	case os.O_CREATE:
		r.disposition = windows.FILE_OPEN_IF
	case os.O_CREATE | os.O_EXCL:
		r.disposition = windows.FILE_CREATE
	}
	opened, err := h.openContent(name, r)
	if err != nil {
		return File{}, err
	}
	f := File{&handle{h: opened}, flags&os.O_APPEND != 0}
	if flags&os.O_TRUNC != 0 {
		err = f.Truncate(0)
		if err != nil {
			_ = f.Close()
			return File{}, err
		}
	}
	return f, nil
}

// Close closes the file.
func (f File) Close() error { return f.h.replace(0) }

// Stat returns the file's status.
func (f File) Stat() (stat Stat, err error) {
	err = f.h.withHandle(newStatCallback(&stat))
	return stat, err
}

// Path returns the current path of the name by which the file was opened. If
// that name has been removed, the result names no file.
func (f File) Path() (string, error) { return f.h.path() }

// Reopen opens the same file again.
func (f File) Reopen(flags int) (File, error) {
	return f.h.openFile("", flags&^(os.O_CREATE|os.O_EXCL))
}

// ReopenReadOnly opens the same regular file again for reading.
func (f File) ReopenReadOnly() (File, error) { return f.Reopen(os.O_RDONLY) }

func newOverlapped(offset int64) *windows.Overlapped {
	return &windows.Overlapped{Offset: uint32(offset), OffsetHigh: uint32(offset >> 32)}
}

// maxTransferSize keeps a length within the 32 bits that Windows takes.
const maxTransferSize = 1 << 30

// ReadAt implements [io.ReaderAt].
func (f File) ReadAt(p []byte, offset int64) (done int, err error) {
	err = f.h.withHandle(func(h windows.Handle) error {
		for done < len(p) {
			var n uint32
			err := windows.ReadFile(h, p[done:min(len(p), done+maxTransferSize)], &n, newOverlapped(offset+int64(done)))
			if errors.Is(err, windows.ERROR_HANDLE_EOF) || err == nil && n == 0 {
				return io.EOF
			}
			if err != nil {
				return translateError(err)
			}
			done += int(n)
		}
		return nil
	})
	return done, err
}

// WriteAt implements [io.WriterAt]. A file opened with O_APPEND is written at its end.
func (f File) WriteAt(p []byte, offset int64) (done int, err error) {
	err = f.h.withHandle(func(h windows.Handle) error {
		for done < len(p) {
			position := newOverlapped(offset + int64(done))
			if f.isAppendOnly {
				position = newOverlapped(-1)
			}
			var n uint32
			if err := windows.WriteFile(h, p[done:min(len(p), done+maxTransferSize)], &n, position); err != nil {
				return translateError(err)
			}
			done += int(n)
		}
		return nil
	})
	return done, err
}

// Append writes p at the end of the file, atomically with respect to other writers.
func (f File) Append(p []byte) (int, error) { return File{f.h, true}.WriteAt(p, 0) }

// Truncate sets the file's size.
func (f File) Truncate(size int64) error {
	return f.h.withHandle(func(h windows.Handle) error { return setInfo(h, windows.FileEndOfFileInformation, &size) })
}

// Sync makes the file durable.
func (f File) Sync() error { return f.h.flush() }

// SyncData makes the file's content durable.
func (f File) SyncData() error { return f.Sync() }

// Chmod makes the file read-only or writable.
func (f File) Chmod(perm Mode) error { return f.h.chmod("", perm) }

// Chown does nothing: files have no numeric owner.
func (File) Chown(uint32, uint32) error { return nil }

// SetTimes sets the access and modification times.
func (f File) SetTimes(atime, mtime Time) error { return f.h.setTimes("", atime, mtime) }

// ProbeWriters reports whether any process has the file open for writing. f must be read-only.
func (f File) ProbeWriters() Sharing {
	h, err := f.h.open("", openOptions{access: windows.FILE_READ_DATA, denyShare: windows.FILE_SHARE_WRITE})
	switch {
	case err == nil:
		closeHandle(h)
		return NotShared
	case errors.Is(err, syscall.EBUSY):
		return Shared
	}
	return SharingUnknown
}

// ReplaceDescriptor atomically makes f refer to the open file other, and closes other.
// A concurrent call on f never fails because of it.
func (f File) ReplaceDescriptor(other File) error {
	h := other.h.h
	other.h.h = 0
	return f.h.replace(h)
}

// FindDataExtent returns the first extent between offset and size that is not a
// hole. Its length is 0 if there is none.
func (f File) FindDataExtent(offset, size int64) Extent {
	queryRange, dataRange, n := Extent{offset, size - offset}, Extent{}, uint32(0)
	err := f.h.withHandle(func(h windows.Handle) error {
		const length = uint32(unsafe.Sizeof(queryRange))
		return windows.DeviceIoControl(h, windows.FSCTL_QUERY_ALLOCATED_RANGES,
			(*byte)(unsafe.Pointer(&queryRange)), length, (*byte)(unsafe.Pointer(&dataRange)), length, &n, nil)
	})
	switch {
	case err != nil && !errors.Is(err, windows.ERROR_MORE_DATA):
		return queryRange
	case n == 0:
		return Extent{size, 0}
	}
	start := max(dataRange[0], offset)
	return Extent{start, min(dataRange[0]+dataRange[1], size) - start}
}

// cloneToNewName does nothing: NTFS has no clones.
func (File) cloneToNewName(Dir, string, int64) bool { return false }

// cloneFrom returns false, but marks f as sparse if src is.
func (f File) cloneFrom(src File) bool {
	var b fileBasicInfo
	err := src.h.withHandle(func(h windows.Handle) error { return getInfo(h, windows.FileBasicInfo, &b) })
	if err == nil && b.attributes&windows.FILE_ATTRIBUTE_SPARSE_FILE != 0 {
		_ = f.h.withHandle(func(h windows.Handle) error {
			return windows.DeviceIoControl(h, windows.FSCTL_SET_SPARSE, nil, 0, nil, 0, new(uint32), nil)
		})
	}
	return false
}
