package server

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/maintenance"
	"stet/engine/rewind"
	"stet/engine/store"
	"stet/fs/sandbox"
	"stet/fs/workspace"
	"stet/platform"
)

// The operations that change the workspace or its history.
var (
	UndoOp       = NewExclusiveOperation("undo", adaptRewind(rewind.Undo))
	RestoreOp    = NewExclusiveOperation("restore", adaptRewind(rewind.Restore))
	VerifyOp     = NewExclusiveOperation("verify", verifyStore)
	PurgeOp      = NewExclusiveOperation("purge", purgeStore)
	StateFilesOp = NewSharedOperation("state-files", writeStateFiles)
)

// ErrPurgeInRun refuses a purge from inside a run.
var ErrPurgeInRun = errors.New("purge is refused inside a run, because it cannot be undone; " +
	"run it from a terminal outside `stet run`")

// adaptRewind turns [rewind.Undo] or [rewind.Restore] into the implementation of an operation.
func adaptRewind[Req any](
	run func(context.Context, rewind.Host, Req) (*rewind.Report, error),
) func(context.Context, *Host, Req) (rewind.Report, error) {
	return func(ctx context.Context, host *Host, req Req) (rewind.Report, error) {
		rewindHost := rewind.Host{
			Writer: host.Writer, Session: host.Session, InRun: host.InRun, Process: host.Process,
			Progress: host.Progress, Invalidate: host.Invalidate, Maintenance: host.Maintenance,
			Turn: host.FindTurn(), Tool: host.Tool,
		}
		if host.peer != nil {
			for _, info := range host.peer.server.runs.listActive() {
				rewindHost.Running = append(rewindHost.Running, info.Session)
			}
		}
		if host.Sandbox != nil {
			rewindHost.Sandbox = host.Sandbox
		}
		host.scanAroundRewind(ctx)
		restoreMemoryLimit := platform.LimitMemoryGrowth()
		report, err := run(ctx, rewindHost, req)
		restoreMemoryLimit()
		if report.Txn != "" {
			host.scanAroundRewind(ctx)
		}
		logFailure("record the reverted paths", recordRevert(host.Writer.Workspace, rewindHost.Turn, report))
		return *report, err
	}
}

func verifyStore(ctx context.Context, host *Host, _ Empty) (maintenance.VerifyReport, error) {
	return host.Maintenance.Verify(ctx, host.Progress)
}

func purgeStore(ctx context.Context, host *Host, req maintenance.PurgeRequest) (maintenance.PurgeReport, error) {
	if host.InRun {
		return maintenance.PurgeReport{}, ErrPurgeInRun
	}
	req.Session = host.Session
	return host.Maintenance.Purge(ctx, req, host.Progress)
}

// StateFilesRequest is the request of [StateFilesOp].
type StateFilesRequest struct {
	Files  []workspace.StateFile
	Events []store.Event
	Turns  []format.Turn
}

// Write writes the turns and the files, and then records the events. A failure to record an event is no error.
func (r StateFilesRequest) Write(ws *store.Workspace) error {
	for _, turn := range r.Turns {
		if err := ws.AppendTurn(turn); err != nil {
			return err
		}
	}
	for _, file := range r.Files {
		if err := file.Write(ws); err != nil {
			return err
		}
	}
	for _, event := range r.Events {
		_ = ws.AppendEvent(event)
	}
	return nil
}

func (r StateFilesRequest) hasOnlyRefusals() bool {
	return len(r.Files)+len(r.Turns) == 0 &&
		!slices.ContainsFunc(r.Events, func(event store.Event) bool { return event.Kind != history.EventRefusal })
}

func writeStateFiles(_ context.Context, host *Host, req StateFilesRequest) (Empty, error) {
	if host.isSandboxed && !req.hasOnlyRefusals() {
		return Empty{}, fmt.Errorf("write to the store: %w", sandbox.ErrDenied)
	}
	return Empty{}, req.Write(host.Writer.Workspace)
}
