//go:build unix

package platform

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

// Fd returns the descriptor, for the front ends.
func (f File) Fd() int { return f.fd }

// Close closes the file.
func (f File) Close() error { return unix.Close(f.fd) }

// Path returns the current path of the name by which the file was opened. If
// that name has been removed, the result names no file.
func (f File) Path() (string, error) { return readDescriptorPath(f.fd) }

// ReopenReadOnly reopens a regular file for reading. For the owner it succeeds regardless of the mode.
func (f File) ReopenReadOnly() (File, error) {
	stat, err := f.Stat()
	if err != nil {
		return File{fd: -1}, err
	}
	if stat.Kind() != KindFile {
		return File{fd: -1}, unix.EINVAL
	}
	r, err := f.Reopen(unix.O_RDONLY)
	if errors.Is(err, unix.EACCES) && f.Chmod(stat.Mode&ModePerm|0o400) == nil {
		r, err = f.Reopen(unix.O_RDONLY)
		_ = f.Chmod(stat.Mode & ModePerm)
	}
	return r, err
}

// ReadAt implements [io.ReaderAt].
func (f File) ReadAt(p []byte, offset int64) (int, error) {
	for done := 0; done < len(p); {
		n, err := retryOnEINTR(func() (int, error) { return unix.Pread(f.fd, p[done:], offset+int64(done)) })
		if err != nil {
			return done, err
		}
		if n == 0 {
			return done, io.EOF
		}
		done += n
	}
	return len(p), nil
}

// WriteAt implements [io.WriterAt]. A file opened with O_APPEND is written at its end.
func (f File) WriteAt(p []byte, offset int64) (int, error) {
	for done := 0; done < len(p); {
		n, err := retryOnEINTR(func() (int, error) { return f.pwrite(p[done:], offset+int64(done)) })
		if err != nil {
			return done, err
		}
		done += n
	}
	return len(p), nil
}

// Truncate sets the file's size.
func (f File) Truncate(size int64) error { return unix.Ftruncate(f.fd, size) }

// Sync makes the file durable.
func (f File) Sync() error { return unix.Fsync(f.fd) }

// FindDataExtent returns the first extent between offset and size that is not a
// hole. Its length is 0 if there is none.
func (f File) FindDataExtent(offset, size int64) Extent {
	start, err := unix.Seek(f.fd, offset, unix.SEEK_DATA)
	if errors.Is(err, unix.ENXIO) || start >= size {
		return Extent{size, 0}
	}
	end, holeErr := unix.Seek(f.fd, start, unix.SEEK_HOLE)
	if err != nil || holeErr != nil {
		return Extent{offset, size - offset}
	}
	return Extent{start, min(end, size) - start}
}
