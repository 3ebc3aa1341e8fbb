package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"stet/engine/maintenance"
	"stet/engine/snapshot"
	"stet/engine/store"
	"stet/fs/rpc"
	"stet/fs/server"
	"stet/fs/workspace"
	"stet/platform"
	"stet/policy/config"
)

// Status describes how a workspace is protected, and what its history contains.
type Status struct {
	*workspace.Location
	Server       platform.PID // 0 if there is none
	Mounted      bool         // on a live mount
	Dead         bool         // on a mount whose server has died
	Unknown      bool         // the server is running, but could not be queried
	Pinned       bool
	Runs         []rpc.RunInfo       // PID is 0 for a run of which only survivors are left
	BackingUsers workspace.Processes // the processes that bypass the mount
	// UnprotectedSince is when a mount that ended without `stet unmount` was last known to work, or zero.
	UnprotectedSince time.Time
	// HasBackingSnapshot reports that scans record the changes of BackingUsers.
	HasBackingSnapshot bool
	Snapshot           *snapshot.Coverage // nil if no snapshot is in use
	IsOnlyCopySnapshot bool               // Snapshot omits what git or a build can bring back
	Usage              store.Usage
	Expiry             time.Time // of the oldest content, or zero
	HookedAgents       []string  // those that have stet's hook; GetStatus does not set it
	Warning            string
	Problem            error // why some fields are missing
}

// GetStatus describes the workspace. It changes nothing.
func GetStatus(location *workspace.Location) *Status {
	status := &Status{Location: location}
	if location.Workspace != nil {
		status.queryServer()
		status.readSnapshot()
		status.readUsage()
	}
	return status
}

func (s *Status) queryServer() {
	state, err := rpc.QueryState(s.Workspace)
	s.Server = state.PID
	s.Pinned = state.Pinned
	s.Runs = state.Runs
	s.HasBackingSnapshot = state.HasBackingSnapshot
	s.Mounted = s.Mount != nil && state.Point != ""
	s.Dead = s.Mount != nil && errors.Is(err, rpc.ErrNoServer)
	switch {
	case err != nil && !errors.Is(err, rpc.ErrNoServer):
		s.Unknown = true
		s.Problem = err
	case s.Mounted:
		ctx := context.Background()
		s.BackingUsers, _, s.Problem = callIfServed(ctx, s.Location, server.BackingUsersOp, server.Empty{})
	default:
		if record := workspace.ReadMountRecord(s.Workspace); record != nil {
			s.UnprotectedSince = record.LastAlive
		}
	}
}

func (s *Status) readSnapshot() {
	isFull := server.HasFullSnapshot(s.Workspace)
	if !isFull && !s.HasBackingSnapshot {
		return
	}
	coverage, err := snapshot.ReadCoverage(s.Workspace)
	s.Problem = errors.Join(s.Problem, err)
	if err == nil && coverage.Time != 0 {
		s.Snapshot = &coverage
		s.IsOnlyCopySnapshot = !isFull
	}
}

func (s *Status) readUsage() {
	s.Usage = maintenance.ReadUsage(s.Workspace)
	// The workspace's own configuration file cannot set retention, and may be behind a dead mount.
	settings, err := config.Load()
	if err != nil {
		s.Problem = err
		return
	}
	s.Warning = maintenance.FormatSpaceWarning(s.Workspace, settings.Budget.Of)
	if s.Usage.Oldest != 0 && settings.Keep != config.Forever {
		s.Expiry = s.Usage.Oldest.Std().Add(settings.Keep)
	}
}

// ListStatuses describes every workspace in the store. It returns the readable ones even with an error.
func ListStatuses() ([]*Status, error) {
	home, err := store.ResolveHome()
	if err != nil {
		return nil, err
	}
	histories, listErr := store.ListWorkspaces(home)
	var statuses []*Status
	for _, ws := range histories {
		location, err := workspace.LocateHistory(ws)
		if err != nil {
			return nil, err
		}
		statuses = append(statuses, GetStatus(location))
	}
	slices.SortFunc(statuses, func(a, b *Status) int { return cmp.Compare(a.Root, b.Root) })
	return statuses, listErr
}
