package client

import (
	"cmp"
	"context"
	"os"
	"strings"

	"stet/engine/format"
	"stet/engine/store"
	"stet/fs/rpc"
	"stet/fs/server"
	"stet/fs/workspace"
	"stet/platform"
)

// SuperviseCommand is the hidden command of a run's supervisor, by which a descendant recognizes that process.
const SuperviseCommand = "internal-supervise"

// RunVariable is the environment variable that holds a [RunRef], for a descendant that cannot see its ancestors, as
// in a sandbox.
const RunVariable = "STET_RUN"

// RunRef identifies a run.
type RunRef struct {
	Session   format.SessionID
	Workspace *store.Workspace
}

// String returns the session, a colon, and the workspace's directory in the store.
func (r *RunRef) String() string { return string(r.Session) + ":" + r.Workspace.Dir() }

// ParseRunRef reverses [RunRef.String]. It returns nil if text is malformed or the workspace cannot be opened.
func ParseRunRef(text string) *RunRef {
	session, storeDir, ok := strings.Cut(text, ":")
	if !ok {
		return nil
	}
	ws, err := workspace.OpenStoreDir(storeDir)
	if err != nil {
		return nil
	}
	return &RunRef{Session: format.SessionID(session), Workspace: ws}
}

// FindEnclosingRun returns the run that contains this process, in any workspace, or nil.
func FindEnclosingRun() *RunRef {
	for pid := platform.PID(os.Getppid()); pid > 1; {
		process, err := platform.ReadProcess(pid)
		if err != nil {
			break
		}
		if len(process.Args) > 2 && process.Args[1] == SuperviseCommand {
			return ParseRunRef(process.Args[2])
		}
		pid = process.Parent
	}
	if run := ParseRunRef(os.Getenv(RunVariable)); run != nil && run.containsCurrentProcess() {
		return run
	}
	return nil
}

// containsCurrentProcess asks the server, which sees the ancestors that a PID namespace hides. RunVariable alone is
// not sufficient: a daemon or a tmux server outside the run passes its client's environment to unguarded processes.
func (r *RunRef) containsCurrentProcess() bool {
	connection, err := rpc.Dial(r.Workspace)
	if err != nil {
		return false
	}
	defer connection.Close()
	isMember, err := connection.Call(context.Background(), server.MembershipOp.Method, r.Session, nil)
	return err == nil && isMember
}

// QueryInfo returns the run's description, or nil if the run has ended or its server does not respond.
func (r *RunRef) QueryInfo() *rpc.RunInfo {
	state, _ := rpc.QueryState(r.Workspace)
	for _, run := range state.Runs {
		if run.Session == r.Session {
			return &run
		}
	}
	return nil
}

// Coverage describes which layers intercept this process's calls in a directory.
type Coverage struct {
	Mount bool   // the directory, as this process resolves it, is on a live mount
	Point string // of that mount
	Guard bool   // this process is under a guard, which covers every directory
	// Snapshots reports that this process is in a run that has neither a mount nor a guard.
	Snapshots bool
}

// GetCoverage returns the coverage of directory for this process. "" is the current directory, which may be the
// backing directory underneath the mount that has its path.
func GetCoverage(directory string) Coverage {
	var coverage Coverage
	if run := FindEnclosingRun(); run != nil {
		info := run.QueryInfo()
		coverage.Guard = info != nil && info.Guarded
		coverage.Snapshots = info != nil && info.Snapshots
	}
	directory = cmp.Or(directory, ".")
	location, err := workspace.LocateMount(directory)
	if err != nil || location.Mount == nil {
		return coverage
	}
	_, err = rpc.QueryState(location.Workspace)
	if err == nil && workspace.CheckDevice(directory+string(os.PathSeparator), location.Mount.Device) == nil {
		coverage.Mount = true
		coverage.Point = location.Mount.Point
	}
	return coverage
}
