package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"stet/engine/format"
	"stet/engine/snapshot"
	"stet/engine/store"
	"stet/fs/rpc"
	"stet/fs/sandbox"
	"stet/fs/server"
	"stet/fs/workspace"
	"stet/policy"
	"stet/policy/config"
)

// pendingChangesTimeout bounds the wait of [RecordPendingChanges] for its scan, and also for the workspace's lock.
const pendingChangesTimeout = 5 * time.Second

// Scan takes a snapshot of the workspace, which it registers if necessary. It sets req.Config and req.ExtraPaths.
// If req.Timeout passes first, the reply is incomplete and a server completes the scan. progress may be nil.
func Scan(
	ctx context.Context, location *workspace.Location, req server.ScanRequest, progress func(store.Progress),
) (reply server.ScanReply, err error) {
	req.Config, err = config.Load()
	if err != nil {
		return reply, err
	}
	paths, err := policy.ListSnapshotPaths(req.Config, location.Root)
	if err != nil {
		return reply, err
	}
	for _, path := range paths {
		req.ExtraPaths = append(req.ExtraPaths, format.PathOf(location.Root, path))
	}
	if err := location.CheckOutsideStore(); err != nil {
		return reply, err
	}
	// Inside a sandbox the store is read-only, so a known workspace is not registered again.
	if location.Workspace == nil {
		if err := location.Register(); err != nil {
			return reply, err
		}
	}
	return sendScanRequest(ctx, location, req, progress)
}

// RecordPendingChanges scans a workspace that has a snapshot and no mount, for a command that reads its history. It
// changes neither the paths that the snapshot covers nor the earlier history. It does nothing if the caller cannot
// write the store, or if the server does not answer, which [Refresh] reports.
func RecordPendingChanges(ctx context.Context, location *workspace.Location) error {
	needsScan := location.Workspace != nil && !location.IsMissing && location.Mount == nil
	if !needsScan || !server.HasFullSnapshot(location.Workspace) {
		return nil
	}
	settings, err := config.Load()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*pendingChangesTimeout)
	defer cancel()
	req := server.ScanRequest{Timeout: pendingChangesTimeout, Config: settings, SkipExpiry: true}
	reply, err := sendScanRequest(ctx, location, req, nil)
	switch {
	case errors.Is(err, sandbox.ErrDenied) || rpc.IsUnresponsive(err):
		return nil
	case err == nil && (reply.IsContinuing || !reply.IsComplete):
		return fmt.Errorf("the scan of %s did not finish within %v", location.Root, pendingChangesTimeout)
	}
	return err
}

// sendScanRequest performs req, and leaves a scan that times out to a server.
func sendScanRequest(
	ctx context.Context, location *workspace.Location, req server.ScanRequest, progress func(store.Progress),
) (server.ScanReply, error) {
	reply, err := Call(ctx, location, server.ScanOp, req, progress)
	if err == nil && !reply.IsComplete && !reply.IsContinuing && req.Timeout > 0 {
		req.Timeout, req.ResumeTimeout = time.Nanosecond, 0
		reply.IsContinuing = callInServer(ctx, location, server.ScanOp, req) == nil
	}
	if err == nil && reply.NeedsWatch {
		_ = callInServer(ctx, location, server.BeginWatchOp, server.Empty{}) // otherwise each scan is a full walk
	}
	return reply, err
}

// callInServer runs op in the workspace's server, which it starts if necessary.
func callInServer[Req, Res any](
	ctx context.Context, location *workspace.Location, op *server.Operation[Req, Res], req Req,
) error {
	connection, _, err := dialOrSpawn(ctx, location)
	if err != nil {
		return err
	}
	defer connection.Close()
	_, err = connection.Call(ctx, op.Method, req, nil)
	return err
}

// EndTurn records the changes that the server's watcher has missed during a turn. Without a server there are none.
func EndTurn(ctx context.Context, location *workspace.Location) (server.ScanReply, error) {
	reply, _, err := callIfServed(ctx, location, server.EndTurnOp, server.Empty{})
	return reply, err
}

// MarkSnapshot records a marker with message, which `undo --since` and `restore --at` accept. Call [Scan] first.
func MarkSnapshot(ctx context.Context, location *workspace.Location, message string) (format.TxnID, error) {
	return Call(ctx, location, server.MarkOp, format.Text(message), nil)
}

// CheckWorkspaceCopied fails if coverage shows that the workspace is too broad for snapshots.
func CheckWorkspaceCopied(location *workspace.Location, coverage snapshot.Coverage) error {
	for _, gap := range coverage.Gaps {
		if gap.Reason == snapshot.ReasonTooBroad && !gap.Path.IsExternal() {
			return fmt.Errorf("snapshots do not copy %s, because %s; go to a project's directory",
				location.Root, gap.Reason.Explain())
		}
	}
	return nil
}

// DescribeGaps returns a clause about the paths that coverage lacks, or "" if there are none.
func DescribeGaps(coverage snapshot.Coverage) string {
	if len(coverage.Gaps) == 0 {
		return ""
	}
	first := coverage.Gaps[0]
	text := fmt.Sprintf("snapshots do not cover %s (%s)", policy.Quote(string(first.Path)), first.Reason.Explain())
	if coverage.GapCount > 1 {
		text += fmt.Sprintf(" and %d more", coverage.GapCount-1)
	}
	return text
}
