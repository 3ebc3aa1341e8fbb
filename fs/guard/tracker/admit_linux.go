package tracker

import (
	"cmp"
	"errors"
	"os"
	"syscall"

	"stet/engine/format"
	"stet/fs/intercept"
	"stet/platform"
)

var (
	// ErrStale says that another call changed what the paths of a call lead to. The call must be translated again.
	ErrStale = errors.New("the paths of the call changed during its translation")
	// ErrUnreachable says that a path does not lead the server to the caller's file or directory: a process outside
	// the run has just moved it, or it lies on a filesystem that is mounted inside the mount.
	ErrUnreachable = errors.New("the caller's path is not reachable from the server")
)

// Admit applies the rules to a call of session and captures what it would destroy. If it returns nil, the call is
// pending and the kernel may perform it. Any other result but [ErrPerformed] is the caller's error.
func (t *Tracker) Admit(session *intercept.Session, call intercept.Call) error {
	if call.Kind == intercept.CallUnmount {
		t.table.markReturned(call.Thread)
		t.releaseMount(call.Mount)
		return nil
	}
	caller := session.Identify(call.Thread)
	if call.Kind == intercept.CallInherit {
		caller = caller.WithCommand(call.Command)
	} else if caller.IsStet() {
		t.table.markReturned(call.Thread)
		return nil
	}
	if call.Kind == intercept.CallUnseen {
		t.table.markReturned(call.Thread)
		return t.admitUnseen(caller, call.File)
	}
	p := &pendingCall{call: call, session: caller.Session(), hasReturned: call.Kind == intercept.CallInherit}
	for _, earlier := range t.table.enqueue(p, t.timer) {
		waitUntil(func() bool { return t.tryResolve(earlier) == stateResolved })
	}
	if err := t.prepare(p, caller); err != nil {
		t.release(p)
		return err
	}
	t.table.setRunning(p)
	return nil
}

// admitUnseen records a call that has no path, and refuses it if the file that it would write is a stored object.
func (t *Tracker) admitUnseen(caller intercept.Caller, file platform.FileID) error {
	if path := t.table.findRemovedOpen(file); path != "" {
		return caller.RefuseObjectWrite(t.toRecordedPath(path))
	}
	caller.RecordUnseen()
	return nil
}

func (t *Tracker) toRecordedPath(absolute string) format.Path {
	return t.interceptor.Tree().RecordedPath(absolute)
}

// prepare takes a call with no earlier conflicting call up to the point where the kernel may perform it.
func (t *Tracker) prepare(p *pendingCall, caller intercept.Caller) error {
	if t.table.isStale(p) {
		return ErrStale
	}
	if p.call.Crossing != intercept.CrossingNone {
		return t.performCrossing(p, caller)
	}
	err := t.inspect(p)
	if errors.Is(err, syscall.ENAMETOOLONG) {
		return nil // no file can have the name
	}
	if err != nil {
		return err
	}
	t.claimInodes(p)
	expected := predict(p)
	if expected.errno != 0 {
		return t.refuse(p, caller, expected)
	}
	return t.capture(p, caller, expected.isUncertain)
}

// capture applies the rules to a call that is predicted to succeed, and captures what it would destroy.
func (t *Tracker) capture(p *pendingCall, caller intercept.Caller, isUncertain bool) (err error) {
	operation := describeOperation(p)
	if err := t.prepareFiles(p, &operation); err != nil {
		return err
	}
	if operation.Op == "" {
		return nil
	}
	p.prepared, err = caller.Prepare(operation, intercept.PrepareOptions{
		PassTemporary: true,
		AlwaysCopy:    isUncertain,
		SkipRules:     p.call.Kind == intercept.CallInherit,
	})
	if err != nil {
		return err
	}
	p.operation = operation.Op
	if p.call.To == "" {
		t.interceptor.NoteLinkedChange(p.source)
	}
	t.interceptor.NoteLinkedChange(p.target)
	if id, isShared := p.prepared.SeparateObject(); isShared {
		t.table.addRemovedOpen(p.session, id, cmp.Or(p.call.To, p.call.Path))
	}
	return nil
}

// refuse answers a call that is certain to fail. If only the kernel knows the errno, the call stays pending with
// nothing captured, so that no other call can make it succeed.
func (t *Tracker) refuse(p *pendingCall, caller intercept.Caller, expected prediction) error {
	// As on the mount, the removal of a protected directory is refused and recorded whatever it holds.
	if p.call.Kind == intercept.CallRmdir && expected.errno == syscall.ENOTEMPTY {
		if err := caller.CheckRules(format.OpRmdir, p.at.Path, p.source); err != nil {
			return err
		}
	}
	if expected.isUncertain || p.call.KernelErrno {
		return nil
	}
	return expected.errno
}

// inspect opens the directories of the call's paths and reads the status of the files there.
func (t *Tracker) inspect(p *pendingCall) (err error) {
	p.at, err = t.openParent(p, p.call.Path)
	if err != nil {
		return err
	}
	p.source, err = p.at.Stat()
	if err != nil {
		return err
	}
	if p.call.File.Ino != 0 && (p.source == nil || !isSameInode(p.source.ID, p.call.File)) {
		return ErrUnreachable
	}
	if p.call.To == "" {
		return nil
	}
	p.to, err = t.openParent(p, p.call.To)
	if err != nil {
		return err
	}
	p.target, err = p.to.Stat()
	return err
}

func isSameInode(a, b platform.FileID) bool { return a.Dev == b.Dev && a.Ino == b.Ino }

// claimInodes waits for the calls that reach the same files by other names. Those hold their claims already and
// wait for nothing, so there is no cycle.
func (t *Tracker) claimInodes(p *pendingCall) {
	var ids []platform.FileID
	for _, status := range [...]*platform.Stat{p.source, p.target} {
		if status != nil && status.Kind() != platform.KindDir {
			ids = append(ids, status.ID)
		}
	}
	hasWaited := false
	waitUntil(func() bool {
		owner, ok := t.table.claim(p, ids...)
		if owner != nil && t.tryResolve(owner) == stateResolved {
			hasWaited = true
			_, ok = t.table.claim(p, ids...)
		}
		hasWaited = hasWaited || !ok
		return ok
	})
	p.inodes = ids
	if hasWaited && p.source != nil {
		if status, _ := p.at.Stat(); status != nil && status.ID == p.source.ID {
			p.source = status
		}
	}
}

// describeOperation returns what a call that is predicted to succeed does. Its Op is empty if it changes nothing.
func describeOperation(p *pendingCall) intercept.Operation {
	operation := intercept.Operation{At: p.at, To: p.to, RenameFlags: p.call.Rename}
	switch p.call.Kind {
	case intercept.CallUnlink:
		operation.Op = format.OpUnlink
	case intercept.CallRmdir:
		operation.Op = format.OpRmdir
	case intercept.CallRename:
		operation.Op = format.OpRename
	case intercept.CallLink:
		operation.Op = format.OpLink
	case intercept.CallSetAttributes:
		operation.Op = format.OpChmod
	default:
		if p.source == nil {
			operation.Op = format.OpCreate
		} else if p.source.Kind() == platform.KindFile {
			operation.Op = describeEdit(&p.call)
			operation.Offset = p.call.Size
		}
	}
	return operation
}

// describeEdit returns the most that a call, or the descriptor that it yields, can do to a regular file.
func describeEdit(call *intercept.Call) format.Op {
	accessMode := call.Flags & syscall.O_ACCMODE
	switch {
	case call.Kind == intercept.CallTruncate, call.Flags&os.O_TRUNC != 0:
		return format.OpTruncate
	case call.Kind == intercept.CallOverwrite:
		return format.OpOverwrite
	case accessMode == os.O_RDONLY:
		return ""
	case call.Flags&os.O_APPEND != 0:
		return format.OpAppend
	}
	return format.OpOverwrite
}

func isEdit(op format.Op) bool {
	return op == format.OpTruncate || op == format.OpOverwrite || op == format.OpAppend
}
