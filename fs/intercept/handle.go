package intercept

import (
	"errors"
	"os"
	"syscall"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// Handle is an open regular file. Its methods are safe for concurrent use, except Close.
type Handle struct {
	interceptor  *Interceptor
	file         platform.File
	flags        int
	state        *fileState // nil if the handle cannot write
	opener       *callerInfo
	openerTID    platform.PID
	hasCollision bool
	isAppendOnly bool
	isClosed     bool        // guarded by state.mutex
	path         format.Path // guarded by handleTable.mutex; empty for a file with no name
}

const accessModeMask = os.O_RDONLY | os.O_WRONLY | os.O_RDWR

// Create creates and opens a file. initialize, unless nil, is called before the state of the new file is recorded.
// Without O_EXCL in flags, an existing file is opened instead.
func (i *Interceptor) Create(
	tid platform.PID, at store.PathAt, flags int, perm platform.Mode, initialize func(platform.File) error,
) (*Handle, platform.Stat, error) {
	r := i.beginRequest(tid)
	defer r.end()
	var f platform.File
	status, err := requireStatus(r.create(at, func() (err error) {
		f, err = at.Dir.Open(at.Name, flags&^(os.O_TRUNC|os.O_APPEND)|os.O_CREATE|os.O_EXCL, perm)
		if err != nil || initialize == nil {
			return err
		}
		if err := initialize(f); err != nil {
			return errors.Join(err, f.Close(), at.Dir.Unlink(at.Name))
		}
		return nil
	}))
	if err == nil {
		return r.newHandle(tid, f, at.Path, flags, &status), status, nil
	}
	if !errors.Is(err, syscall.EEXIST) || flags&os.O_EXCL != 0 {
		return nil, status, err
	}
	h, err := i.Open(tid, at, flags)
	if err != nil {
		return nil, status, err
	}
	status, err = h.file.Stat()
	if err != nil {
		return nil, status, errors.Join(err, h.Close())
	}
	return h, status, nil
}

// Open opens a regular file that exists. With O_TRUNC its content is captured first.
func (i *Interceptor) Open(tid platform.PID, at store.PathAt, flags int) (*Handle, error) {
	if flags&(accessModeMask|os.O_TRUNC) == os.O_RDONLY {
		f, err := at.Dir.Open(at.Name, flags&^(os.O_CREATE|os.O_EXCL), 0)
		if err != nil {
			return nil, err
		}
		return &Handle{interceptor: i, file: f}, nil
	}
	at, hasCollision := resolveNameCase(at)
	i.validateDelta(at)
	open := func(flags int) (platform.File, error) { return at.Dir.Open(at.Name, flags, 0) }
	return i.openForWriting(tid, at.Path, flags, hasCollision, open)
}

// OpenUnlinked opens a file that has no name in the workspace: one that was
// unlinked, or made with O_TMPFILE. The caller keeps ownership of f.
func (i *Interceptor) OpenUnlinked(tid platform.PID, f platform.File, flags int) (*Handle, error) {
	if err := i.DetachFromStore(f); err != nil {
		return nil, err
	}
	return i.openForWriting(tid, "", flags, false, f.Reopen)
}

func (i *Interceptor) openForWriting(
	tid platform.PID, path format.Path, flags int, hasCollision bool, open func(flags int) (platform.File, error),
) (*Handle, error) {
	r := i.beginRequest(tid)
	defer r.end()
	truncate := flags&os.O_TRUNC != 0
	flags &^= os.O_TRUNC | os.O_CREATE | os.O_EXCL
	if truncate && flags&accessModeMask == os.O_RDONLY {
		flags |= os.O_RDWR
	}
	i.swapMutex.RLock()
	// The kernel writes a mapping's pages back through any handle, at explicit offsets, so only Append appends.
	f, err := open(flags &^ os.O_APPEND)
	if errors.Is(err, syscall.EPERM) && flags&os.O_APPEND != 0 && !truncate {
		f, err = open(flags) // an append-only file
	}
	i.swapMutex.RUnlock()
	if err != nil {
		return nil, err
	}
	status, err := f.Stat()
	if err == nil && path != "" {
		err = r.checkRules(format.OpAppend, path, &status)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	h := r.newHandle(tid, f, path, flags, &status)
	h.hasCollision = hasCollision
	h.isAppendOnly = path != "" && r.evaluateRules(format.OpOverwrite, path, &status) != nil
	if truncate {
		if err := h.Truncate(tid, 0); err != nil {
			return nil, errors.Join(err, h.Close())
		}
	}
	return h, nil
}

func (r *request) newHandle(
	tid platform.PID, f platform.File, path format.Path, flags int, status *platform.Stat,
) *Handle {
	h := &Handle{interceptor: r.interceptor, file: f, opener: r.caller, openerTID: tid, path: path}
	h.flags = flags &^ (os.O_TRUNC | os.O_CREATE | os.O_EXCL | os.O_APPEND)
	h.state = r.interceptor.files.lock(status.ID) // the reference is kept until Close
	defer h.state.mutex.Unlock()
	h.state.handleCount++
	if h.state.handleCount == 1 {
		h.state.revalidate(status)
	}
	r.interceptor.handles.add(h)
	return h
}

// Truncate sets the size of a file, after capturing the data that this discards.
func (i *Interceptor) Truncate(tid platform.PID, at store.PathAt, size int64) error {
	h, err := i.Open(tid, at, os.O_WRONLY)
	if err != nil {
		return err
	}
	return errors.Join(h.Truncate(tid, size), h.Close())
}

// File returns the open file, for reading and for its status. Changes go through the handle.
func (h *Handle) File() platform.File { return h.file }

// IsAppendOnly reports whether the opener may only append. Stores to a shared mapping
// arrive too late to be refused, so the front end must allow none.
func (h *Handle) IsAppendOnly() bool { return h.isAppendOnly }

// Sync makes the file durable, after the captures and records that came before.
func (h *Handle) Sync(dataOnly bool) error {
	if err := h.interceptor.Sync(); err != nil {
		return err
	}
	if dataOnly {
		return h.file.SyncData()
	}
	return h.file.Sync()
}

// Close records the state in which the handle left the file, and closes it.
func (h *Handle) Close() error {
	interceptor, f := h.interceptor, h.state
	if f == nil {
		return h.file.Close()
	}
	h.flushStatus()
	interceptor.handles.remove(h)
	f.mutex.Lock()
	defer interceptor.files.unlock(f)
	f.handleCount--
	h.isClosed = true
	return h.file.Close()
}

func (h *Handle) flushStatus() {
	f := h.state
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if !f.isDirty || h.isClosed {
		return
	}
	if status, err := h.file.Stat(); err == nil {
		f.commitIfDirty(&status)
	}
}

// beginRequest begins a request on the handle. A write without a process (tid 0) is attributed to the opener. The
// opener is not identified again until an entry is needed.
func (h *Handle) beginRequest(tid platform.PID) request {
	if h.opener != nil && (tid == 0 || tid == h.openerTID) {
		return h.interceptor.beginRequestAs(h.opener)
	}
	return h.interceptor.beginRequest(tid)
}

// refreshCaller identifies the request's process again, because a shell opens a redirection before it executes the
// program.
func (r *request) refreshCaller(tid platform.PID) {
	if tid == 0 {
		return
	}
	info := r.interceptor.identifyCaller(tid, r.caller.session)
	if info.process != nil && info.session == r.caller.session {
		r.caller = info
	}
}
