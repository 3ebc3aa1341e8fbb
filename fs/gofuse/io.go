//go:build linux || darwin

package gofuse

import (
	"errors"
	"io"
	"math"
	"os"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"stet/platform"
)

// readResult is content that has been read into the reply buffer.
type readResult []byte

func (r readResult) Bytes([]byte) ([]byte, fuse.Status) { return r, fuse.OK }
func (r readResult) Size() int                          { return len(r) }
func (readResult) Done()                                {}

func (fs *filesystem) Read(_ <-chan struct{}, in *fuse.ReadIn, buffer []byte) (fuse.ReadResult, fuse.Status) {
	var size int
	err := fs.withHandle(in.Fh, func(h *handle) (err error) {
		size, err = h.file.ReadAt(buffer[:min(uint64(len(buffer)), math.MaxInt64-in.Offset)], int64(in.Offset))
		return err
	})
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, toStatus(err)
	}
	return readResult(buffer[:size]), fuse.OK
}

func (fs *filesystem) Write(_ <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	caller := getCaller(&in.InHeader)
	isWriteback := in.WriteFlags&fuse.WRITE_CACHE != 0
	if isWriteback {
		caller = 0 // the header has the thread that triggered the writeback, not the writer
	}
	h := fs.handles.get(in.Fh)
	offset := int64(in.Offset)
	bypassesCache := h.isDirectIO && !isWriteback
	if _, mayBeDirty := fs.getCacheState(h); bypassesCache && mayBeDirty {
		// This writes dirty pages back first, as Linux 6.6 and later do.
		fs.kernel.InvalidateContent(h.node.id, offset, int64(len(data)))
	}
	var size int
	fs.dirRenameMu.RLock()
	err := fs.withHandle(in.Fh, func(h *handle) (err error) {
		if isWriteback || int(in.Flags)&os.O_APPEND == 0 {
			size, err = h.writer.WriteAt(caller, data, offset)
		} else {
			size, err = h.writer.Append(caller, data)
			if err == nil {
				fs.checkSizeAfterAppend(h, offset+int64(size))
			}
		}
		if err == nil && h.isDirectIO && in.Flags&unix.O_DSYNC != 0 {
			err = h.writer.Sync(int(in.Flags)&os.O_SYNC != os.O_SYNC) // the kernel syncs only cached writes
		}
		return err
	})
	fs.dirRenameMu.RUnlock()
	if size == 0 || size == len(data) && err != nil {
		return 0, toStatus(err)
	}
	if isInUse, _ := fs.getCacheState(h); bypassesCache && isInUse {
		fs.kernel.InvalidateContent(h.node.id, offset, int64(size))
	}
	if in.WriteFlags&fuse.WRITE_KILL_SUIDGID != 0 {
		fs.clearSetIDBits(caller, h.node)
	}
	return uint32(size), fuse.OK
}

// getCacheState reports whether any handle uses the page cache of the file of h, and whether it may have dirty pages.
func (fs *filesystem) getCacheState(h *handle) (isInUse, mayBeDirty bool) {
	fs.nodes.mu.Lock()
	defer fs.nodes.mu.Unlock()
	isInUse = !h.isDirectIO || len(h.openFile.handles) > 1
	return isInUse, isInUse && h.openFile.mayBeMappedLocked()
}

// checkSizeAfterAppend invalidates the page cache if the file does not have the expectedSize that the kernel assumes.
func (fs *filesystem) checkSizeAfterAppend(h *handle, expectedSize int64) {
	if isInUse, _ := fs.getCacheState(h); !isInUse {
		return
	}
	stat, err := h.file.Stat()
	if err != nil || stat.Size != expectedSize {
		fs.poller.runAsync(func() { fs.invalidateNode(h.node) })
	}
}

func (fs *filesystem) Fsync(_ <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	isDataOnly := in.FsyncFlags&1 != 0
	return toStatus(fs.withHandle(in.Fh, func(h *handle) error {
		if h.writer != nil {
			return h.writer.Sync(isDataOnly)
		}
		return errors.Join(fs.core.Sync(), h.file.Sync())
	}))
}

func (fs *filesystem) Fallocate(_ <-chan struct{}, in *fuse.FallocateIn) fuse.Status {
	fs.dirRenameMu.RLock()
	defer fs.dirRenameMu.RUnlock()
	return toStatus(fs.withHandle(in.Fh, func(h *handle) error {
		mode := platform.AllocateMode(in.Mode)
		return h.writer.Allocate(getCaller(&in.InHeader), mode, int64(in.Offset), int64(in.Length))
	}))
}

func (fs *filesystem) Lseek(_ <-chan struct{}, in *fuse.LseekIn, out *fuse.LseekOut) fuse.Status {
	return toStatus(fs.withHandle(in.Fh, func(h *handle) error {
		offset, err := unix.Seek(h.file.Fd(), int64(in.Offset), int(in.Whence))
		out.Offset = uint64(offset)
		return err
	}))
}

func (fs *filesystem) CopyFileRange(_ <-chan struct{}, in *fuse.CopyFileRangeIn) (uint32, fuse.Status) {
	const maxLength = 1 << 30 // the size in the reply has 32 bits
	var size int64
	copyRange := func(from, to *handle) (err error) {
		length := int64(min(in.Len, maxLength))
		size, err = to.writer.CopyFrom(getCaller(&in.InHeader), from.file, int64(in.OffIn), int64(in.OffOut), length)
		return err
	}
	fs.dirRenameMu.RLock()
	defer fs.dirRenameMu.RUnlock()
	err := fs.withHandle(in.FhIn, func(from *handle) error {
		if in.FhOut == in.FhIn {
			return copyRange(from, from)
		}
		return fs.withHandle(in.FhOut, func(to *handle) error { return copyRange(from, to) })
	})
	if size > 0 {
		err = nil
	}
	return uint32(size), toStatus(err)
}
