package client

import (
	"context"
	"fmt"
	"os"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/maintenance"
	"stet/engine/rewind"
	"stet/engine/store"
	"stet/fs/rpc"
	"stet/fs/server"
	"stet/fs/workspace"
)

// Refresh brings the stored history up to date for a reader: a live server flushes its buffers, and the pending
// entries of a dead one are recovered. If that fails, the history stays readable as it is. The caller's session is
// empty if there is no server. The only error is an unresponsive server.
func Refresh(ctx context.Context, location *workspace.Location) (server.Caller, error) {
	caller, isServed, err := callIfServed(ctx, location, server.RefreshOp, true)
	if rpc.IsUnresponsive(err) {
		return caller, err
	}
	if !isServed && location.Workspace != nil && location.Workspace.HasRecoveryMarkers() {
		host, err := server.OpenLocalHost(location, nil)
		if err == nil {
			_ = host.Close()
		}
	}
	return caller, nil
}

// ListRecent returns at least the transactions that were active at or after since, newest first. Call [Refresh]
// first.
func ListRecent(ctx context.Context, location *workspace.Location, since format.Timestamp) (history.Summaries, error) {
	recent, isServed, err := callIfServed(ctx, location, server.RecentOp, since)
	switch {
	case err == nil && recent.IsComplete:
		return history.NewReader(location.Workspace).ReadSummariesByID(recent.IDs)
	case !isServed && location.Workspace.IsUnchangedSince(since):
		return nil, nil
	}
	return history.NewReader(location.Workspace).ReadSummariesSince(since)
}

// WriteStateFiles writes files and then records events; a failure to record an event is no error.
// If there is a server it does the writing, because inside a run no other process may.
func WriteStateFiles(
	ctx context.Context, location *workspace.Location, files []workspace.StateFile, events ...store.Event,
) error {
	return sendStateFiles(ctx, location, server.StateFilesRequest{Files: files, Events: events})
}

func sendStateFiles(ctx context.Context, location *workspace.Location, req server.StateFilesRequest) error {
	ws, err := location.History()
	if err != nil {
		return err
	}
	_, isServed, err := callIfServed(ctx, location, server.StateFilesOp, req)
	if isServed {
		return err
	}
	return req.Write(ws)
}

// Undo runs [rewind.Undo] as [Call] does.
func Undo(
	ctx context.Context, location *workspace.Location, req rewind.UndoRequest, progress func(store.Progress),
) (rewind.Report, error) {
	return recreateRootAndCall(location, &req.Options, func() (rewind.Report, error) {
		return Call(ctx, location, server.UndoOp, req, progress)
	})
}

// Restore runs [rewind.Restore] as [Call] does.
func Restore(
	ctx context.Context, location *workspace.Location, req rewind.RestoreRequest, progress func(store.Progress),
) (rewind.Report, error) {
	return recreateRootAndCall(location, &req.Options, func() (rewind.Report, error) {
		return Call(ctx, location, server.RestoreOp, req, progress)
	})
}

// recreateRootAndCall returns the result of call, which reads options. If the workspace's root is missing, it first
// recreates it, provided that a dry run restores something into it.
func recreateRootAndCall(
	location *workspace.Location, options *rewind.Options, call func() (rewind.Report, error),
) (rewind.Report, error) {
	if !location.IsMissing || options.DryRun {
		return call()
	}
	options.DryRun = true
	plan, err := call()
	options.DryRun = false
	if err != nil {
		return plan, err
	}
	if plan.AffectsWorkspace {
		if err := os.MkdirAll(location.Root, 0o750); err != nil {
			return rewind.Report{}, fmt.Errorf("cannot recreate the missing workspace: %w; "+
				"`stet restore --to DIR` restores to another directory", err)
		}
		location.IsMissing = false
	}
	return call()
}

// Verify finishes pending hashes and checks every manifest and object.
func Verify(
	ctx context.Context, location *workspace.Location, progress func(store.Progress),
) (maintenance.VerifyReport, error) {
	return Call(ctx, location, server.VerifyOp, server.Empty{}, progress)
}

// CheckPurgeAllowed fails inside the run of any workspace.
func CheckPurgeAllowed() error {
	if FindEnclosingRun() != nil {
		return server.ErrPurgeInRun
	}
	return nil
}

// Purge deletes content permanently or, with req.DryRun, reports what it would delete.
func Purge(
	ctx context.Context, location *workspace.Location, req maintenance.PurgeRequest, progress func(store.Progress),
) (maintenance.PurgeReport, error) {
	if err := CheckPurgeAllowed(); err != nil {
		return maintenance.PurgeReport{}, err
	}
	for _, argument := range os.Args {
		req.Command = append(req.Command, format.Text(argument))
	}
	return Call(ctx, location, server.PurgeOp, req, progress)
}
