//go:build windows || cgofuse

package cgofuse

import (
	"errors"
	"io"
	"os"
	"runtime"

	"github.com/winfsp/cgofuse/fuse"

	"stet/engine/store"
	"stet/fs/intercept"
	"stet/platform"
)

func (f *filesystem) CreateEx(path string, mode uint32, fi *fuse.FileInfo_t) int {
	return f.open(path, fi, func(caller platform.PID, at store.PathAt, flags int) (*intercept.Handle, error) {
		setOwner := func(platform.File) error { return f.chownToCaller(at) }
		h, _, err := f.core.Create(caller, at, flags, platform.Mode(mode)&platform.ModePerm, setOwner)
		return h, err
	})
}

func (f *filesystem) OpenEx(path string, fi *fuse.FileInfo_t) int {
	return f.open(path, fi, f.core.Open)
}

func (f *filesystem) open(
	path string, fi *fuse.FileInfo_t, open func(platform.PID, store.PathAt, int) (*intercept.Handle, error),
) int {
	return toResult(f.withPath(path, func(at store.PathAt) (err error) {
		h := &handle{flags: translateOpenFlags(fi.Flags), opener: f.getCaller(), openedPath: path}
		h.file, err = open(h.opener, at, h.flags)
		if err == nil {
			// Direct I/O prevents shared mappings, whose writes could not be denied.
			fi.Fh = f.handles.add(h)
			fi.DirectIo = h.file.IsAppendOnly()
		}
		return err
	}))
}

// toWriteResult returns the byte count n, or the result for err if nothing was written.
func toWriteResult(n int, err error) int {
	if n > 0 {
		return n
	}
	return toResult(err)
}

func (f *filesystem) Read(_ string, p []byte, off int64, fh uint64) int {
	n, err := f.handles.get(fh).file.File().ReadAt(p, off)
	if !errors.Is(err, io.EOF) && err != nil {
		return toResult(err) // a short read would be taken for the end of the file
	}
	return n
}

func (f *filesystem) Write(_ string, p []byte, off int64, fh uint64) int {
	f.renameMu.RLock()
	defer f.renameMu.RUnlock()
	h, caller := f.handles.get(fh), f.getReportedPID()
	// Linux's cached file size may be stale. Other kernels always write pages, whose offsets are correct.
	if h.flags&os.O_APPEND != 0 && caller != 0 && runtime.GOOS == "linux" {
		return toWriteResult(h.file.Append(caller, p))
	}
	return toWriteResult(h.file.WriteAt(caller, p, off))
}

func (f *filesystem) Truncate(path string, size int64, fh uint64) int {
	f.renameMu.RLock()
	defer f.renameMu.RUnlock()
	caller := f.getCaller()
	if h := f.handles.get(fh); h != nil {
		if h.flags&(os.O_WRONLY|os.O_RDWR) != 0 {
			return toResult(h.file.Truncate(caller, size))
		}
		// WinFsp supersedes a file through a handle that need not be able to write.
		path, caller = f.handles.getPath(h), h.opener
	}
	return toResult(f.withPath(path, func(at store.PathAt) error { return f.core.Truncate(caller, at, size) }))
}

// Flush comes from WinFsp just before the Unlink of a delete, and unlike Unlink identifies the handle.
func (f *filesystem) Flush(_ string, fh uint64) int {
	f.handles.markPreferred(fh)
	return 0
}

func (f *filesystem) Fsync(_ string, dataOnly bool, fh uint64) int {
	return toResult(f.handles.get(fh).file.Sync(dataOnly))
}

func (f *filesystem) Release(_ string, fh uint64) int {
	f.renameMu.RLock()
	defer f.renameMu.RUnlock()
	h := f.handles.remove(fh)
	if h.file == nil {
		h.dir.Close()
		return 0
	}
	return toResult(h.file.Close())
}

// Destroy closes what a forced unmount left open.
func (f *filesystem) Destroy() {
	for _, fh := range f.handles.listIDs() {
		f.Release("", fh)
	}
}
