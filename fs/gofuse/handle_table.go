//go:build linux || darwin

package gofuse

import (
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"stet/fs/intercept"
	"stet/platform"
)

// handle is an open file description in the mount. The callers together may have more of them than the server may have
// descriptors, so a handle whose file can be reopened may be suspended.
type handle struct {
	node       *node
	openFile   *openFile
	id         uint32
	flags      int
	opener     platform.PID
	isDirectIO bool        // its writes bypass the page cache
	getsFlush  bool        // the kernel sends FLUSH at each close
	isPinned   atomic.Bool // it must not be suspended

	mu     sync.RWMutex // guards the fields below; held for reading while file is in use
	state  handleState
	file   platform.File
	writer *intercept.Handle // nil for a read-only handle
}

type handleState uint8

const (
	handleOpening handleState = iota
	handleActive
	handleSuspended // the descriptor is closed until the next use
	handleClosed
)

// openFile is the state that the handles of one file share.
type openFile struct {
	// nodeTable.mu guards these four fields.
	handles        []*handle
	polledAttrHash uint32 // as of the last poll
	isUnwatched    bool   // the watcher would miss a change, so the poller checks the file
	hasCrossed     bool   // it may have been moved out of the mount

	// fillMu is held while content is read for the page cache, and while the file is opened or truncated,
	// because truncating a large file replaces it with an empty one.
	fillMu sync.Mutex
	locks  fileLocks //nolint:unused // macFUSE does not forward locks.
}

func (h *handle) isWritable() bool { return h.flags&syscall.O_ACCMODE != os.O_RDONLY }

// mayBeMappedLocked reports whether the file may have a writable shared mapping.
func (f *openFile) mayBeMappedLocked() bool {
	return slices.ContainsFunc(f.handles, func(h *handle) bool { return h.flags&syscall.O_ACCMODE == os.O_RDWR })
}

// handleTable owns the handles, and bounds the number of descriptors that they use.
type handleTable struct {
	mu            *sync.Mutex // nodeTable.mu, because nodes refer to their handles
	byID          idTable[handle]
	openNodes     map[*node]struct{}
	suspendCursor int // the index at which the search for a handle to suspend resumes

	activeCount atomic.Int64
	activeLimit int64
}

func newHandleTable(nodes *nodeTable, activeLimit int) *handleTable {
	return &handleTable{mu: &nodes.mu, openNodes: map[*node]struct{}{}, activeLimit: int64(activeLimit)}
}

func (t *handleTable) get(id uint64) *handle {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byID.get(id)
}

func (t *handleTable) listForNode(n *node) []*handle {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n.open == nil {
		return nil
	}
	return slices.Clone(n.open.handles)
}

func (t *handleTable) listAll() []*handle {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(t.byID.values), func(h *handle) bool { return h == nil })
}

// listOpenNodes returns the open nodes that satisfy filter, which is called with nodeTable.mu held.
func (t *handleTable) listOpenNodes(filter func(*node) bool) (nodes []*node) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for n := range t.openNodes {
		if filter(n) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// add returns a new handle of n that has no descriptor yet.
func (t *handleTable) add(n *node, opener platform.PID, flags int) *handle {
	h := &handle{node: n, flags: flags &^ (os.O_TRUNC | os.O_EXCL), opener: opener}
	t.mu.Lock()
	if n.open == nil {
		n.open = &openFile{}
		t.openNodes[n] = struct{}{}
	}
	h.openFile = n.open
	h.id = t.byID.add(h)
	n.open.handles = append(n.open.handles, h)
	t.mu.Unlock()
	if h.isWritable() {
		h.openFile.fillMu.Lock()
		defer h.openFile.fillMu.Unlock()
		t.mu.Lock()
		defer t.mu.Unlock()
		n.flags &^= flagContentCached
	}
	return h
}

// remove unregisters h, and reports whether it was the last handle of its file.
func (t *handleTable) remove(h *handle) (wasLast bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byID.remove(h.id)
	h.openFile.handles = slices.DeleteFunc(h.openFile.handles, func(other *handle) bool { return other == h })
	if len(h.openFile.handles) > 0 {
		return false
	}
	h.node.open = nil
	delete(t.openNodes, h.node)
	return true
}

// activate gives h ownership of file and of writer, which is nil for a read-only handle.
func (t *handleTable) activate(h *handle, file platform.File, writer *intercept.Handle) {
	activeCount := t.activeCount.Add(1)
	if activeCount > t.activeLimit {
		t.suspendOne()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	wasClosed := h.state == handleClosed
	t.suspendLocked(h)
	h.file, h.writer, h.state = file, writer, handleActive
	if wasClosed {
		t.suspendLocked(h)
		h.state = handleClosed
	}
}

// suspendLocked closes the descriptor of h. It requires h.mu.
func (t *handleTable) suspendLocked(h *handle) {
	switch {
	case h.state != handleActive:
		return
	case h.writer != nil:
		_ = h.writer.Close()
	default:
		_ = h.file.Close()
	}
	h.state = handleSuspended
	h.writer = nil
	t.activeCount.Add(-1)
}

// suspendOne suspends the next handle, in round-robin order, that is neither pinned nor in use.
func (t *handleTable) suspendOne() {
	t.mu.Lock()
	handles := t.byID.values
	for range handles {
		t.suspendCursor = (t.suspendCursor + 1) % len(handles)
		h := handles[t.suspendCursor]
		if h == nil || !h.mu.TryLock() {
			continue
		}
		if h.state == handleActive && !h.isPinned.Load() {
			t.mu.Unlock()
			t.suspendLocked(h)
			h.mu.Unlock()
			return
		}
		h.mu.Unlock()
	}
	t.mu.Unlock()
}
