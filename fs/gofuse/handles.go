//go:build linux || darwin

package gofuse

// resumeHandle reopens the suspended handle h, whose node r has locked.
func (r *request) resumeHandle(h *handle) error {
	t, err := r.resolve(h.node)
	if err != nil || r.borrowedHandle == h {
		return err
	}
	if h.isWritable() {
		return r.fs.openWriter(h, &t, h.flags)
	}
	file, err := t.open(h.flags)
	if err == nil {
		r.fs.handles.activate(h, file, nil)
	}
	return err
}

// withHandle calls use with the handle that has id, which stays active until use returns.
func (fs *filesystem) withHandle(id uint64, use func(*handle) error) error {
	fs.core.MarkActive()
	h := fs.handles.get(id)
	h.mu.RLock()
	for h.state != handleActive {
		h.mu.RUnlock()
		r := fs.beginRequest(h.node)
		err := r.resumeHandle(h)
		r.end()
		if err != nil {
			return err
		}
		h.mu.RLock()
	}
	defer h.mu.RUnlock()
	return use(h)
}

// pinHandles keeps the handles of n active, before a change after which its file might not be reopened.
// It reports whether n has any handles.
func (r *request) pinHandles(n *node) bool {
	handles := r.fs.handles.listForNode(n)
	for _, h := range handles {
		h.mu.RLock()
		h.isPinned.Store(true)
		state := h.state
		h.mu.RUnlock()
		if state == handleSuspended {
			_ = r.resumeHandle(h)
		}
	}
	return len(handles) > 0
}

// borrowHandle returns a handle of n that stays active until r ends, or nil. It prefers a writable one.
func (r *request) borrowHandle(n *node, mustBeWritable bool) *handle {
	if h := r.borrowedHandle; h != nil {
		if mustBeWritable && h.writer == nil {
			return nil
		}
		return h
	}
	r.fs.nodes.mu.Lock()
	defer r.fs.nodes.mu.Unlock()
	if n.open == nil {
		return nil
	}
	for _, isWritable := range [...]bool{true, false} {
		for _, h := range n.open.handles {
			if h.isWritable() != isWritable || mustBeWritable && !isWritable || !h.mu.TryRLock() {
				continue
			}
			if h.state == handleActive {
				r.borrowedHandle = h
				return h
			}
			h.mu.RUnlock()
		}
	}
	return nil
}

// releaseHandle unregisters h, and releases its file locks and its descriptor.
func (fs *filesystem) releaseHandle(h *handle) {
	wasLast := fs.handles.remove(h)
	fs.locks.releaseHandle(h, wasLast)
	h.mu.Lock()
	defer h.mu.Unlock()
	fs.handles.suspendLocked(h)
	h.state = handleClosed
}
