package platform

import (
	"errors"
	"io"
	"os"
	"sync"
)

// CopyTo creates name in dir, with mode 0600 and the first size bytes of f. It uses a reflink if the filesystem
// supports that, and otherwise a copy that preserves holes. On failure it leaves no file.
func (f File) CopyTo(dir Dir, name string, size int64) error {
	if f.cloneToNewName(dir, name, size) {
		return nil
	}
	dst, err := dir.Open(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = errors.Join(dst.CopyFrom(f, size), dst.Close())
	if err != nil {
		_ = dir.Unlink(name)
	}
	return err
}

// CloneTo is CopyTo without the fallback to a copy. If the reflink fails, it returns false and leaves no file.
func (f File) CloneTo(dir Dir, name string, size int64) bool {
	if f.cloneToNewName(dir, name, size) {
		return true
	}
	dst, err := dir.Open(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return false
	}
	isCloned := dst.cloneFrom(f) && dst.Truncate(size) == nil
	if dst.Close() != nil || !isCloned {
		_ = dir.Unlink(name)
		return false
	}
	return true
}

// CopyFrom copies the first size bytes of src into the empty file f, as CopyTo does.
func (f File) CopyFrom(src File, size int64) (err error) {
	runUnthrottled(size, func() { err = f.copyContent(src, size) })
	return err
}

// runUnthrottled calls transfer and waits for it. If size is at least 1 MiB it uses another goroutine, because the
// calling thread may have the lowest scheduling priority.
func runUnthrottled(size int64, transfer func()) {
	const minSize = 1 << 20
	if size < minSize {
		transfer()
		return
	}
	var wg sync.WaitGroup
	wg.Go(transfer)
	wg.Wait()
}

func (f File) copyContent(src File, size int64) error {
	if size == 0 {
		return nil
	}
	if f.cloneFrom(src) {
		return f.Truncate(size)
	}
	const minSparseSize = 4096
	end := int64(0)
	for end < size {
		extent := Extent{0, size}
		if size > minSparseSize {
			extent = src.FindDataExtent(end, size)
			if extent[1] == 0 {
				break
			}
		}
		n, err := f.copyRange(src, extent[0], extent[0], extent[1])
		if err != nil {
			return err
		}
		end = extent[0] + n
		if n < extent[1] {
			break
		}
	}
	if end < size {
		return f.Truncate(size)
	}
	return nil
}

// CopyRange copies length bytes from srcOffset in src to offset in f. It copies fewer if it reaches the end of src.
func (f File) CopyRange(src File, srcOffset, offset, length int64) (n int64, err error) {
	runUnthrottled(length, func() { n, err = f.copyRange(src, srcOffset, offset, length) })
	return n, err
}

func (f File) copyRange(src File, srcOffset, offset, length int64) (int64, error) {
	copiedBytes, isFinished := f.copyInKernel(src, srcOffset, offset, length)
	if isFinished || copiedBytes >= length {
		return copiedBytes, nil
	}
	writer := io.NewOffsetWriter(f, offset+copiedBytes)
	reader := io.NewSectionReader(src, srcOffset+copiedBytes, length-copiedBytes)
	remainingBytes, err := io.CopyBuffer(writer, reader, make([]byte, min(length-copiedBytes, 1<<20)))
	return copiedBytes + remainingBytes, err
}
