//go:build linux || darwin

package gofuse

import (
	"errors"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"stet/platform"
)

// maxPrefillSize is the size of the largest file that is put into the page cache when it is opened.
const maxPrefillSize = 128 << 10

type scratchBuffer [maxPrefillSize]byte

var scratchBuffers = sync.Pool{New: func() any { return new(scratchBuffer) }}

// backingOpenFlags are the open flags that are passed to the backing. The kernel implements the others.
const backingOpenFlags = syscall.O_ACCMODE | os.O_TRUNC | os.O_APPEND | os.O_EXCL | openNoAtime

func (fs *filesystem) Open(_ <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	n := fs.nodes.get(in.NodeId)
	h, stat, err := fs.openHandle(n, getCaller(&in.InHeader), int(in.Flags)&backingOpenFlags&^os.O_EXCL)
	if err != nil {
		return toStatus(err)
	}
	if shouldClearSetID(in) && stat.Mode&(modeSetUID|modeSetGID) != 0 {
		fs.clearSetIDBits(h.opener, n)
	}
	fs.configureHandle(h, &stat, in.Flags, out)
	if hasCacheControl && fs.revalidateContent(h, &stat, in.Flags) {
		out.OpenFlags |= replyKeepCache
	} else {
		out.OpenFlags |= replyDropCache
	}
	return fuse.OK
}

func (fs *filesystem) Release(_ <-chan struct{}, in *fuse.ReleaseIn) {
	fs.dirRenameMu.RLock()
	defer fs.dirRenameMu.RUnlock()
	fs.releaseHandle(fs.handles.get(in.Fh))
}

func (fs *filesystem) openHandle(n *node, caller platform.PID, flags int) (*handle, platform.Stat, error) {
	r := fs.beginRequest(n)
	t, err := r.resolveForPathCall(n)
	if err != nil {
		r.end()
		return nil, t.stat, err
	}
	h := fs.handles.add(n, caller, flags)
	h.isPinned.Store(t.link.parent == nil)
	h.openFile.fillMu.Lock()
	if h.isWritable() {
		err = fs.openWriter(h, &t, flags)
	} else {
		err = fs.openReader(h, &t, flags)
	}
	h.openFile.fillMu.Unlock()
	r.end()
	if err != nil {
		fs.releaseHandle(h)
	}
	return h, t.stat, err
}

func (fs *filesystem) openReader(h *handle, t *target, flags int) error {
	if flags&os.O_TRUNC != 0 && t.hasName() { // Linux honors O_TRUNC with O_RDONLY
		if err := fs.core.Truncate(h.opener, t.getPathAt(fs.nodes), 0); err != nil {
			return err
		}
		t.stat.Size = 0
	}
	if t.stat.Size <= maxPrefillSize && (t.stat.UID == fs.owner.Uid || fs.owner.Uid == 0) {
		flags |= openNoAtime // prefillCache reads the file whether or not the caller does
	}
	file, err := t.open(flags &^ os.O_TRUNC)
	if errors.Is(err, syscall.EPERM) {
		file, err = t.open(h.flags) // O_NOATIME needs CAP_FOWNER, which root may lack for this file
	}
	if err == nil {
		fs.handles.activate(h, file, nil)
	}
	return err
}

func (fs *filesystem) openWriter(h *handle, t *target, flags int) error {
	if t.hasName() {
		writer, err := fs.core.Open(h.opener, t.getPathAt(fs.nodes), flags)
		if err == nil {
			fs.handles.activate(h, writer.File(), writer)
		}
		return err
	}
	if !t.hasFile {
		return syscall.ESTALE
	}
	writer, err := fs.core.OpenUnlinked(h.opener, t.file, flags)
	if err != nil {
		return err
	}
	fs.handles.activate(h, writer.File(), writer)
	if t.unlinked != nil {
		return fs.switchToPrivateCopy(h, t.unlinked)
	}
	return nil
}

// switchToPrivateCopy redirects the readers of inode to the private copy that h writes.
func (fs *filesystem) switchToPrivateCopy(h *handle, inode *unlinkedInode) error {
	for _, reader := range fs.handles.listForNode(h.node) {
		if !reader.mu.TryRLock() {
			continue // it is being closed
		}
		if reader.state == handleActive && reader.writer == nil {
			if file, err := h.file.ReopenReadOnly(); err == nil {
				_ = reader.file.ReplaceDescriptor(file)
			}
		}
		reader.mu.RUnlock()
	}
	fs.nodes.mu.Lock()
	stat := inode.stat
	inode.isPrivate = true
	fs.nodes.mu.Unlock()
	_ = h.file.Chown(stat.UID, stat.GID)
	return h.file.Chmod(stat.Mode & platform.ModePerm)
}

// configureHandle chooses the caching and flush behavior of the new handle h, and writes it to out.
func (fs *filesystem) configureHandle(h *handle, stat *platform.Stat, flags uint32, out *fuse.OpenOut) {
	h.mu.RLock()
	isSealed := h.writer != nil && h.writer.IsAppendOnly()
	h.mu.RUnlock()
	if h.isWritable() && stat.Mode&modeOwnerReadWrite != modeOwnerReadWrite {
		h.isPinned.Store(true)
	}
	fs.nodes.mu.Lock()
	defer fs.nodes.mu.Unlock()
	// Direct I/O is faster and keeps appends atomic, but is not coherent with the dirty pages of a mapping.
	// A sealed file must not be mapped, because a write to memory cannot be denied.
	isWriteOnly := flags&syscall.O_ACCMODE == syscall.O_WRONLY
	isAppend := int(flags)&os.O_APPEND != 0
	h.isDirectIO = isSealed || hasCacheControl && isWriteOnly && (isAppend || !h.openFile.mayBeMappedLocked())
	// FLUSH costs a request at each close, and only record locks need it.
	h.getsFlush = !hasCacheControl || h.node.hasFlagLocked(flagRecordLocked) ||
		flags&(syscall.O_ACCMODE|syscall.O_EXCL) == syscall.O_RDWR
	if hasCacheControl && !h.node.isWatchedLocked(stat) && !h.openFile.isUnwatched {
		h.openFile.isUnwatched = true
		h.openFile.polledAttrHash = hashAttrs(stat)
		fs.poller.schedulePoll()
	}
	out.Fh = uint64(h.id)
	if h.isDirectIO {
		out.OpenFlags |= fuse.FOPEN_DIRECT_IO
	}
	if !h.getsFlush {
		out.OpenFlags |= fuse.FOPEN_NOFLUSH
	}
}

// revalidateContent ensures that the new handle h reads the current content, however recent a backing change is.
// It reports whether the kernel may keep its page cache.
func (fs *filesystem) revalidateContent(h *handle, stat *platform.Stat, flags uint32) bool {
	n, file := h.node, h.openFile
	attrHash := hashAttrs(stat)
	file.fillMu.Lock()
	defer file.fillMu.Unlock()
	fs.nodes.mu.Lock()
	hasChanged := n.attrHash != attrHash
	wasCached := n.hasFlagLocked(flagContentCached)
	isOnlyHandle := len(file.handles) == 1
	hasWriter := slices.ContainsFunc(file.handles, (*handle).isWritable)
	n.attrHash = attrHash
	if hasWriter {
		n.flags &^= flagContentCached
	} else {
		n.flags |= flagContentCached
	}
	fs.nodes.mu.Unlock()
	switch {
	case hasWriter:
		if hasChanged {
			fs.kernel.InvalidateAttrs(n.id)
		}
		return h.isDirectIO && flags&syscall.O_ACCMODE == syscall.O_WRONLY
	case wasCached && !hasChanged:
		return true
	case hasChanged:
		fs.kernel.InvalidateContent(n.id, 0, 0)
	}
	isFilled := isOnlyHandle && fs.prefillCache(h, stat.Size)
	if !isFilled && !hasChanged {
		fs.kernel.InvalidateContent(n.id, 0, 0)
	}
	return true
}

// prefillCache puts a small file into the page cache, which saves a READ and the GETATTR that would follow it.
// It reports whether the cache now has the whole content.
func (fs *filesystem) prefillCache(h *handle, size int64) bool {
	if size == 0 || size > maxPrefillSize {
		return size == 0
	}
	buffer := scratchBuffers.Get().(*scratchBuffer)
	defer scratchBuffers.Put(buffer)
	h.mu.RLock()
	defer h.mu.RUnlock()
	if h.state != handleActive {
		return false
	}
	_, err := h.file.ReadAt(buffer[:size], 0)
	return err == nil && fs.kernel.StoreContent(h.node.id, buffer[:size])
}
