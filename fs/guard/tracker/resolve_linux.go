package tracker

import (
	"stet/engine/format"
	"stet/fs/intercept"
	"stet/platform"
)

// tryResolve records the outcome of p if that can be told now, and returns the state that p is in afterwards.
func (t *Tracker) tryResolve(p *pendingCall) state {
	previous, hasReturned := t.table.beginResolving(p)
	if previous != stateRunning {
		return previous
	}
	after := p.readResult()
	if !hasReturned && !p.isEffectVisible(after) {
		if !p.thread.hasLeftCall(&p.call) {
			t.table.setRunning(p)
			return stateRunning
		}
		after = p.readResult() // the call may have run since the first look
	}
	if p.prepared != nil && p.hasSucceeded(after) {
		t.commit(p, after)
	} else if p.prepared != nil {
		p.prepared.Abort()
	}
	t.release(p)
	return stateResolved
}

// readResult returns the file at the name where the call leaves its result, or nil.
func (p *pendingCall) readResult() *platform.Stat {
	if p.prepared == nil {
		return nil
	}
	at := p.at
	if p.call.To != "" {
		at = p.to
	}
	status, _ := at.Stat()
	return status
}

func isSameFile(a, b *platform.Stat) bool { return a != nil && b != nil && a.ID == b.ID }

// isEffectVisible reports whether after proves that the kernel has made the call's change.
func (p *pendingCall) isEffectVisible(after *platform.Stat) bool {
	switch p.operation {
	case format.OpUnlink, format.OpRmdir:
		return !isSameFile(after, p.source)
	case format.OpRename, format.OpLink:
		return isSameFile(after, p.source) && !isSameFile(p.target, p.source)
	case format.OpCreate:
		// An open makes the name before it counts as a writer of the file.
		return after != nil && (p.call.Kind != intercept.CallOpen || after.Size > 0)
	case format.OpTruncate, format.OpOverwrite, format.OpAppend:
		// With an earlier descriptor open, a change proves nothing about this call.
		return !p.hadWriters && isSameFile(after, p.source) && after.Size != p.source.Size
	default: // metadata is not set atomically
		return false
	}
}

// hasSucceeded determines the outcome of a finished call. Where a process outside the run has interfered, a capture is
// kept.
func (p *pendingCall) hasSucceeded(after *platform.Stat) bool {
	switch p.operation {
	case format.OpUnlink, format.OpRmdir:
		return !isSameFile(after, p.source)
	case format.OpRename:
		if isSameFile(after, p.source) || p.target != nil && !isSameFile(after, p.target) {
			return true
		}
		// Some filesystems give a renamed file another identity.
		remaining, _ := p.at.Stat()
		return p.target == nil && after != nil && remaining == nil
	case format.OpCreate, format.OpLink:
		return after != nil
	case format.OpChmod:
		before := p.source
		return after != nil && (after.Ctime != before.Ctime || after.Mtime != before.Mtime ||
			after.Mode != before.Mode || after.UID != before.UID || after.GID != before.GID)
	default: // an edit stays tentative until its file changes or is closed
		return true
	}
}

func (t *Tracker) commit(p *pendingCall, after *platform.Stat) {
	if p.operation == format.OpCreate && after.Kind() == platform.KindFile {
		t.trackCreatedFile(p, after)
	}
	p.prepared.Commit(after)
	redirects := isSymlink(after) || isSymlink(p.source) || isSymlink(p.target)
	if removesName(&p.call) {
		redirects = redirects || isDirectory(p.source) || isDirectory(p.target)
	} else if !redirects || p.operation == format.OpChmod {
		return
	}
	t.table.addChange(nameChange{call: p.call, redirects: redirects})
}

func isSymlink(status *platform.Stat) bool {
	return status != nil && status.Kind() == platform.KindSymlink
}

// release frees what p holds, and takes it out of the table.
func (t *Tracker) release(p *pendingCall) {
	for _, id := range p.inodes {
		if f := t.table.findFile(id); f != nil {
			t.refreshFile(f)
			t.parkIfOverLimit(f, p)
		}
	}
	for _, d := range p.directories {
		d.release()
	}
	t.table.remove(p) // last, so that an unmount waits for the descriptors to be closed
}
