package client

import (
	"errors"
	"os"
	"slices"
	"time"

	"stet/engine/store"
	"stet/fs/rpc"
	"stet/fs/workspace"
	"stet/platform"
)

// WaitForStall returns once a thread of this process is blocked on a mount or a guard while a server is
// unresponsive. The error names that server. A system call has no timeout, so the caller can only exit.
func WaitForStall() error {
	var previous []platform.BlockedThread
	for {
		time.Sleep(2 * rpc.LivenessInterval)
		current := platform.ListBlockedThreads()
		isStillBlocked := slices.ContainsFunc(current, func(thread platform.BlockedThread) bool {
			return slices.Contains(previous, thread)
		})
		if isStillBlocked {
			if err := findUnresponsiveServer(); err != nil {
				return err
			}
		}
		previous = current
	}
}

// findUnresponsiveServer probes the server of the enclosing run and of each mount, without accessing any mount.
func findUnresponsiveServer() error {
	var workspaces []*store.Workspace
	if run := ParseRunRef(os.Getenv(RunVariable)); run != nil {
		workspaces = append(workspaces, run.Workspace)
	}
	table, _ := workspace.ReadSystemMounts()
	for _, mount := range table {
		ws, err := mount.OpenWorkspace()
		if err == nil {
			workspaces = append(workspaces, ws)
		}
	}
	var failures error
	for _, ws := range workspaces {
		connection, err := rpc.Dial(ws)
		if err == nil {
			connection.Close()
		} else if rpc.IsUnresponsive(err) {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}
