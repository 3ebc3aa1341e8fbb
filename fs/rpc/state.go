package rpc

import (
	"context"
	"time"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// StateMethod returns the server's state. Its request is ignored. The field names of the response are the same in
// every protocol version.
var StateMethod = Method[bool, ServerState]{Name: "state", AnyProtocol: true}

// ServerState describes a running server.
type ServerState struct {
	PID    platform.PID
	Point  string // the mount point, or "" with no mount
	Pinned bool   // the mount lasts until `stet unmount`
	Runs   []RunInfo
	// HasBackingSnapshot reports that scans record the changes underneath the mount.
	HasBackingSnapshot bool
}

// RunInfo describes an active run.
type RunInfo struct {
	Session format.SessionID
	PID     platform.PID // of `stet run`
	Top     platform.PID // the process whose descendants are the session
	Command []string
	Since   time.Time
	Mounted bool
	Guarded bool
	// Snapshots reports that snapshots cover the workspace, because the run has neither a mount nor a guard.
	Snapshots bool
	// SurvivorSession replaces Session once the command has exited and left descendants running.
	SurvivorSession format.SessionID
}

// QueryState returns the state of the server of ws. If there is none, the error wraps [ErrNoServer].
func QueryState(ws *store.Workspace) (ServerState, error) {
	connection, err := Dial(ws)
	if err != nil {
		return ServerState{}, err
	}
	defer connection.Close()
	state, err := connection.Call(context.Background(), StateMethod, true, nil)
	state.PID = connection.serverPID
	return state, err
}
