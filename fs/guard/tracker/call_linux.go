package tracker

import (
	"slices"

	"stet/engine/format"
	"stet/engine/store"
	"stet/fs/intercept"
	"stet/platform"
	"stet/platform/pathutil"
)

// state is the stage of a pending call.
type state uint8

const (
	statePreparing state = iota // the caller waits; Admit owns the call
	stateRunning                // the caller was told to continue; nobody owns the call
	stateResolving              // one goroutine is looking for the outcome
	stateResolved               // committed or aborted, and out of the table
)

// pendingCall is a system call from its admission until its outcome is recorded.
type pendingCall struct {
	call    intercept.Call
	session *intercept.Session

	// Guarded by the table's mutex.
	state       state
	hasReturned bool // the thread is known to have left the call
	isStale     bool // the call's paths were resolved while another call was changing what they lead to

	// Used by the call's owner.
	directories    []*directory
	at, to         store.PathAt   // of call.Path and call.To
	source, target *platform.Stat // the files at those paths before the call; nil for none
	inodes         []platform.FileID
	operation      format.Op           // empty if the call changes nothing
	prepared       *intercept.Prepared // nil if operation is empty
	hadWriters     bool                // the session already had source open for writing
	thread         threadProbe
}

func isAnswered(p *pendingCall) bool { return p.state != statePreparing }

// removesName reports whether the call takes a name away from a file.
func removesName(call *intercept.Call) bool {
	return call.Kind == intercept.CallUnlink || call.Kind == intercept.CallRmdir || call.Kind == intercept.CallRename
}

// conflicts reports whether the order of two calls can decide which file either one acts on, or hide an effect.
func conflicts(a, b *intercept.Call) bool {
	for _, pathA := range [...]string{a.Path, a.To} {
		for _, pathB := range [...]string{b.Path, b.To} {
			if pathutil.IsWithin(pathA, pathB) || pathutil.IsWithin(pathB, pathA) {
				return true
			}
		}
	}
	return removesSymlinkOf(a, b) || removesSymlinkOf(b, a)
}

// removesSymlinkOf reports whether remover may remove or move a symlink that the paths of follower pass through.
func removesSymlinkOf(remover, follower *intercept.Call) bool {
	return removesName(remover) && slices.ContainsFunc(follower.Symlinks, func(symlink string) bool {
		return pathutil.IsWithin(symlink, remover.Path) || pathutil.IsWithin(symlink, remover.To)
	})
}

// nameChange is a finished call that changed which file a path leads to.
type nameChange struct {
	call intercept.Call
	time int64 // when it was resolved, in nanoseconds since 1970
	// redirects is set if it involved a symlink or a directory, and so changed how other paths resolve.
	redirects bool
}

// invalidates reports whether the change may have made the paths in call wrong.
func (n *nameChange) invalidates(call *intercept.Call) bool {
	// A thread's own earlier call was over before its next one was translated.
	return n.call.Thread != call.Thread && (n.redirects || call.File.Ino != 0) && conflicts(&n.call, call)
}
