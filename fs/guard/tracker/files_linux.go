package tracker

import (
	"math"

	"golang.org/x/sys/unix"

	"stet/engine/store"
	"stet/fs/intercept"
	"stet/platform"
)

// openFile is a regular file that a session may have open for writing.
type openFile struct {
	id       platform.FileID
	mountID  uint64
	sessions []*intercept.Session // guarded by the table's mutex

	// Used by whoever has claimed id.
	record     *intercept.OpenFile // nil once the file is closed
	descriptor *platform.File      // read-only; nil while the file is parked
}

// getDescriptorLimit returns the share of the process's descriptors that open files may use.
func getDescriptorLimit() int {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // fails only for a bad argument
	return int(min(limit.Cur, math.MaxInt32) / 4)
}

// openDescriptor opens the file id at at. If it is unreadable, the descriptor gives only its status.
func openDescriptor(at store.PathAt, id platform.FileID) (*platform.File, error) {
	file, err := at.Dir.OpenReadOnly(at.Name)
	if err != nil {
		file, err = at.Dir.Open(at.Name, unix.O_PATH, 0)
	}
	if err != nil {
		return nil, err
	}
	if status, err := file.Stat(); err != nil || !isSameInode(status.ID, id) {
		_ = file.Close()
		return nil, ErrUnreachable
	}
	return &file, nil
}

// prepareFiles brings the open files that p touches up to date, and starts to track the file that it edits.
func (t *Tracker) prepareFiles(p *pendingCall, operation *intercept.Operation) error {
	t.synchronizeFile(p.to, p.target)
	f := t.synchronizeFile(p.at, p.source)
	p.hadWriters = f != nil
	if !isEdit(operation.Op) && p.call.Kind != intercept.CallInherit {
		return nil
	}
	if f == nil || f.descriptor == nil {
		var err error
		f, err = t.trackFile(p.at, p.source)
		if err != nil {
			return err
		}
	}
	t.table.addFile(f, p.session)
	operation.File = *f.descriptor
	return nil
}

// synchronizeFile refreshes the open file that has the given status at at, and returns it if it is still open.
func (t *Tracker) synchronizeFile(at store.PathAt, status *platform.Stat) *openFile {
	if status == nil {
		return nil
	}
	f := t.table.findFile(status.ID)
	if f == nil {
		return nil
	}
	if f.descriptor == nil {
		// The call may take away the name under which the file is parked.
		f.descriptor, _ = openDescriptor(at, f.id)
		if f.descriptor != nil {
			t.table.setParkedPath(f, "")
		}
	}
	t.refreshFile(f)
	if f.record == nil {
		return nil
	}
	return f
}

// trackFile returns the open file for the file with the given status at at, with a descriptor.
func (t *Tracker) trackFile(at store.PathAt, status *platform.Stat) (*openFile, error) {
	descriptor, err := openDescriptor(at, status.ID)
	if err != nil {
		return nil, err
	}
	f := t.table.findFile(status.ID)
	if f == nil {
		f = &openFile{id: status.ID, mountID: status.Mount, record: t.interceptor.TrackOpenFile(status)}
	} else {
		f.closeDescriptor()
		t.table.setParkedPath(f, "")
	}
	f.descriptor = descriptor
	return f, nil
}

// trackCreatedFile starts to track the file that p has made. A file from O_TMPFILE can have a writer too.
func (t *Tracker) trackCreatedFile(p *pendingCall, status *platform.Stat) {
	if _, ok := t.table.claim(p, status.ID); !ok {
		return // it has another name, under which it is tracked
	}
	p.inodes = append(p.inodes, status.ID)
	if f, err := t.trackFile(p.at, status); err == nil {
		t.table.addFile(f, p.session)
	}
}

// withClaim calls use while it holds the claim on f. It does nothing if a call holds the claim, since that call
// refreshes the file when it is resolved.
func (t *Tracker) withClaim(f *openFile, use func()) {
	var owner *pendingCall
	waitUntil(func() (ok bool) {
		owner, ok = t.table.claim(nil, f.id)
		return ok || owner != nil
	})
	if owner == nil {
		use()
		t.table.unclaim(f.id)
	}
}

// pollFile refreshes f unless it is claimed, and starts its periodic capture when that is due.
func (t *Tracker) pollFile(f *openFile) {
	if _, ok := t.table.claim(nil, f.id); !ok {
		return
	}
	t.refreshFile(f)
	if f.record == nil || !f.record.IsRecaptureDue() {
		t.table.unclaim(f.id)
		return
	}
	go func() {
		defer t.table.unclaim(f.id)
		t.withDescriptor(f, f.record.Recapture)
	}()
}

// withDescriptor calls use with a descriptor of f, and reports false if f is parked and not at its path.
func (t *Tracker) withDescriptor(f *openFile, use func(platform.File)) bool {
	if f.descriptor != nil {
		use(*f.descriptor)
		return true
	}
	at, err := t.interceptor.Tree().Open(t.toRecordedPath(t.table.getParkedPath(f)))
	if err != nil {
		return false
	}
	defer at.Dir.Close()
	descriptor, err := openDescriptor(at, f.id)
	if err != nil {
		return false
	}
	defer func() { _ = descriptor.Close() }()
	use(*descriptor)
	return true
}

// refreshFile records the state of f, and stops tracking it if it has no writer or no name left. Where a lease
// cannot tell whether there is a writer, the file is tracked until its session ends. The claim on f keeps the
// lease from failing an open with O_NONBLOCK.
func (t *Tracker) refreshFile(f *openFile) {
	if f.record == nil {
		return
	}
	isClosed := false
	t.withDescriptor(f, func(descriptor platform.File) {
		// Writers is asked first, so that the status includes the last write.
		isClosed = descriptor.ProbeWriters() == platform.NotShared || !f.record.Refresh(descriptor)
		if isClosed {
			f.record.Close(&descriptor)
		}
	})
	if isClosed {
		t.forgetFile(f)
	}
}

// closeFile records the state of f as final.
func (t *Tracker) closeFile(f *openFile) {
	if f.record == nil {
		return
	}
	if !t.withDescriptor(f, func(descriptor platform.File) { f.record.Close(&descriptor) }) {
		f.record.Close(nil)
	}
	t.forgetFile(f)
}

func (t *Tracker) forgetFile(f *openFile) {
	f.record = nil
	f.closeDescriptor()
	t.table.removeFile(f)
}

func (f *openFile) closeDescriptor() {
	if f.descriptor != nil {
		_ = f.descriptor.Close()
		f.descriptor = nil
	}
}

// parkIfOverLimit trades the descriptor of f for one of the paths of p, if the tracker holds too many.
func (t *Tracker) parkIfOverLimit(f *openFile, p *pendingCall) {
	if f.descriptor == nil || t.table.countDescriptors() <= t.descriptorLimit {
		return
	}
	for _, at := range [...]store.PathAt{p.at, p.to} {
		if at.Name == "" {
			continue
		}
		if status, _ := at.Stat(); status != nil && status.ID == f.id {
			t.table.setParkedPath(f, t.interceptor.Tree().Abs(at.Path))
			f.closeDescriptor()
			return
		}
	}
}
