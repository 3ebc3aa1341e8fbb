package server

import (
	"context"
	"fmt"
	"os"

	"stet/engine/format"
	"stet/engine/journal"
	"stet/engine/maintenance"
	"stet/engine/store"
	"stet/fs/rpc"
	"stet/fs/sandbox"
	"stet/fs/workspace"
	"stet/platform"
	"stet/policy"
)

// Caller identifies the session of the command that requested an operation.
type Caller struct {
	// Session is the run that contains the caller, else the mount's own session, else a new one.
	Session format.SessionID
	// InRun reports whether Session is a run in this workspace.
	InRun bool
	// Turn and Tool are the agent's turn and tool call that the caller is part of, if any.
	Turn format.TurnID
	Tool format.Text
}

// Host is the environment of one operation: in the server, or in a command that holds the workspace's lock.
type Host struct {
	Caller
	Writer      *journal.Writer        // its Tree is nil if the workspace is missing
	Maintenance *maintenance.Scheduler // of Writer
	Process     *platform.Process      // the calling command; nil if it is unknown
	Rules       *policy.Rules          // of the caller's session; nil if it is in none
	// Progress reports to the command. It is never nil, and cheap enough to call for every file.
	Progress func(store.Progress)
	// Sandbox limits the paths that the operation may change. It is nil if the caller has the server's mount table.
	Sandbox *sandbox.View

	isSandboxed bool  // see peer.authorize
	peer        *peer // nil outside the server
}

// OpenLocalHost locks a workspace that has no server, and recovers it if necessary. progress may be nil.
func OpenLocalHost(location *workspace.Location, progress func(store.Progress)) (*Host, error) {
	scheduler, err := openWriter(location)
	if err != nil {
		return nil, err
	}
	if progress == nil {
		progress = func(store.Progress) {}
	}
	self, _ := platform.ReadProcess(platform.PID(os.Getpid()))
	return &Host{
		Session: format.NewSessionID(), Writer: scheduler.Writer, Maintenance: scheduler,
		Process: &self, Progress: progress,
	}, nil
}

// Close unlocks the workspace. It is only for a result of [OpenLocalHost].
func (h *Host) Close() error {
	// A missing result only prevents a later merge, and a command has no log.
	_ = h.Maintenance.StoreResults(context.Background(), maintenance.ResultRequest{IsBlocking: true})
	return closeWriter(h.Maintenance)
}

// Invalidate makes the operation's changes to the backing directory visible in the mount at once.
// A directory in paths includes everything below it.
func (h *Host) Invalidate(paths []format.Path) {
	if h.peer != nil {
		h.peer.server.mounts.invalidate(paths, true)
	}
}

// Flush writes every completed call to the manifests, and closes no transaction.
func (h *Host) Flush() error {
	if h.peer == nil {
		return h.Writer.Flush()
	}
	return h.peer.server.interceptor.Flush()
}

// CheckReplace fails if the caller's sandbox does not let it create, remove or rename path.
func (h *Host) CheckReplace(path format.Path) error {
	if h.Sandbox == nil {
		return nil
	}
	return h.Sandbox.CheckReplace(h.Writer.Tree.Abs(path))
}

// beginExclusive waits for the previous exclusive operation, and closes the open transactions.
func (h *Host) beginExclusive(ctx context.Context) (release func(), err error) {
	if h.peer == nil {
		return func() {}, nil
	}
	h.peer.server.snapshots.interruptBackground()
	release, err = h.peer.server.exclusive.acquire(ctx)
	if err != nil {
		return nil, err
	}
	h.peer.server.interceptor.CloseTransactions()
	logFailure("flush the manifests", h.Flush()) // on a full disk, restore and purge must still run
	return release, nil
}

// openWriter opens the workspace's writer, and returns the scheduler that owns it.
func openWriter(location *workspace.Location) (*maintenance.Scheduler, error) {
	if location.IsMissing {
		return maintenance.Open(location.Workspace, nil)
	}
	// The mount may have ended since the workspace was located.
	table, _ := workspace.ReadSystemMounts()
	if mount := table.Find(location.Workspace); mount != nil && !mount.IsView {
		if _, err := rpc.QueryState(location.Workspace); err == nil {
			return nil, journal.ErrLocked
		}
		return nil, fmt.Errorf("the server of %s is dead, and its mount hides the files; "+
			"clear it with `stet unmount %s`", mount.Point, policy.Quote(mount.Point))
	}
	tree, err := store.OpenTree(location.Root)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", location.Root, err)
	}
	scheduler, err := maintenance.Open(location.Workspace, tree)
	if err != nil {
		tree.Close()
	}
	return scheduler, err
}

func closeWriter(scheduler *maintenance.Scheduler) error {
	if tree := scheduler.Writer.Tree; tree != nil {
		defer tree.Close()
	}
	return scheduler.Close()
}
