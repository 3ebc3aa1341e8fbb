package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"stet/engine/format"
	"stet/engine/snapshot"
	"stet/engine/store"
	"stet/fs/sandbox"
	"stet/fs/workspace"
	"stet/platform"
	"stet/platform/pathutil"
	"stet/policy/config"
)

var (
	// ScanOp takes a snapshot, and records the differences from the previous one.
	ScanOp = NewSharedOperation("scan", scanWorkspace)
	// MarkOp records a marker with the requested message, and returns its ID.
	MarkOp = NewExclusiveOperation("mark", recordMarker)
)

// pendingScanTimeout bounds a scan that another operation performs while the first snapshot is incomplete.
const pendingScanTimeout = 2 * time.Second

var errWorkspaceMissing = errors.New("cannot take a snapshot: the workspace no longer exists")

// fullSnapshotFile exists once [ScanOp] has been called. Until then an index has only what a mount needed: the only
// copies, as of the end of that mount.
var fullSnapshotFile = workspace.StateFile{Name: snapshot.RequestedFileName, Touch: true}

// ScanLabels name who made the changes since the previous scan. The zero value stands for the open tool calls,
// or else for the run that snapshots cover, or else for the user.
type ScanLabels struct {
	Session format.SessionID
	Turn    format.TurnID
	Tool    format.Text
	Command string // as the agent wrote it; "" for an edit tool
}

// ScanEvent is the kind of an agent's event at which a hook scans.
type ScanEvent string

// The kinds of event.
const (
	ScanAtTurnBoundary ScanEvent = "turn"      // a prompt or the end of a turn, which takes a full walk
	ScanAtToolCall     ScanEvent = "tool-call" // before or after a call, which may rely on the watcher
)

// ScanRequest is the request of [ScanOp].
type ScanRequest struct {
	Labels ScanLabels
	// Timeout bounds the wait for the scan, which a server then completes in the background. 0 means no bound.
	Timeout time.Duration
	// ResumeTimeout replaces Timeout if the snapshot is incomplete, unless it is 0.
	ResumeTimeout time.Duration
	Event         ScanEvent // empty unless a hook scans

	SkipExpiry bool // the scan does not apply the retention policy
	// Package client sets these.
	Config     config.Config
	ExtraPaths []format.Path
}

// ScanReply is the response of [ScanOp].
type ScanReply struct {
	Transactions []format.TxnID
	LostPaths    []format.Path // see [snapshot.Result]
	Coverage     snapshot.Coverage
	IsComplete   bool
	IsContinuing bool // the server completes the scan in the background
	NeedsWatch   bool // no server is running, and the client should start one with [BeginWatchOp]
}

func newScanReply(result snapshot.Result) ScanReply {
	reply := ScanReply{LostPaths: result.LostPaths, Coverage: result.Coverage, IsComplete: result.Coverage.IsComplete}
	if result.Txn != "" {
		reply.Transactions = []format.TxnID{result.Txn}
	}
	return reply
}

func scanWorkspace(ctx context.Context, host *Host, req ScanRequest) (ScanReply, error) {
	if host.Writer.Tree == nil {
		return ScanReply{}, errWorkspaceMissing
	}
	request := host.newScanRequest(req.Labels)
	if !host.hasFullSnapshot() {
		// The sandbox may hide files from the caller, and the caller can read the store.
		if host.isSandboxed {
			return ScanReply{}, fmt.Errorf("take the first snapshot: %w", sandbox.ErrDenied)
		}
		request.SkipRecording = host.getBackingFilter() == nil
	}
	if !host.isSandboxed {
		request.ExtraPaths = req.ExtraPaths
		host.Maintenance.SetPolicy(newRetentionPolicy(req.Config))
	}
	var coverage snapshot.Coverage
	if req.Event != "" {
		coverage, _ = host.Maintenance.Snapshots.Coverage() // the scan reports a damaged index
	}
	if !coverage.IsComplete {
		req.Timeout = cmp.Or(req.ResumeTimeout, req.Timeout)
	}
	if host.peer != nil {
		host.peer.server.snapshots.prepareHookScan(&request, req, coverage)
		return host.peer.server.snapshots.serveScanRequest(ctx, request, req)
	}
	scanCtx := ctx
	if req.Timeout > 0 {
		var cancel context.CancelFunc
		scanCtx, cancel = context.WithTimeout(ctx, req.Timeout)
		defer cancel()
	}
	result, err := host.scanFully(scanCtx, request)
	if result.Txn != "" && !req.SkipExpiry { // with hooks alone, no run or mount ever applies the policy
		ctx, cancel := context.WithTimeout(ctx, maintenanceTimeout)
		defer cancel()
		_ = host.Maintenance.ApplyPolicy(ctx, newRetentionPolicy(req.Config))
	}
	reply := newScanReply(result)
	reply.NeedsWatch = req.Event != "" && reply.IsComplete && shouldWatch(result.Coverage)
	return reply, err
}

// HasFullSnapshot reports whether the snapshot of ws, if any, is of the whole workspace.
func HasFullSnapshot(ws *store.Workspace) bool { return pathutil.Exists(fullSnapshotFile.Path(ws)) }

func (h *Host) hasFullSnapshot() bool { return HasFullSnapshot(h.Writer.Workspace) }

// getBackingFilter returns the filter of the snapshot underneath the mount, or nil if there is no such snapshot.
func (h *Host) getBackingFilter() *onlyCopyFilter {
	if h.peer == nil {
		return nil
	}
	return h.peer.server.snapshots.getBackingFilter()
}

// getScanFilter returns the filter that keeps the snapshot as it is: of the only copies, or nil for every file.
func (h *Host) getScanFilter() func(format.Path, *platform.Stat) bool {
	if filter := h.getBackingFilter(); filter != nil && !h.hasFullSnapshot() {
		return filter.includes
	}
	return nil
}

// scan performs request. In a server, the caller holds Server.exclusive.
func (h *Host) scan(ctx context.Context, request snapshot.Request) (snapshot.Result, error) {
	// The scanner reads the manifests to omit what other layers have recorded.
	if err := h.Flush(); err != nil {
		return snapshot.Result{}, err
	}
	replacementErr := h.followReplacedRoot()
	var missed snapshot.Result
	var missedErr error
	if h.peer != nil && request.MaxWatchAge < maxWatchAge {
		missed, missedErr = h.peer.server.snapshots.recordMissedChanges(ctx)
	}
	lostPaths, interruptedErr := h.recordInterruptedCalls(ctx)
	result, err := h.Maintenance.Snapshots.Scan(ctx, request)
	result.LostPaths = slices.Concat(missed.LostPaths, lostPaths, result.LostPaths)
	if h.isRootMoved() {
		result.Coverage.Gaps = slices.Insert(result.Coverage.Gaps, 0, movedRootGap)
		result.Coverage.GapCount++
	}
	return result, errors.Join(err, missedErr, interruptedErr, replacementErr, h.Writer.Flush())
}

var movedRootGap = snapshot.Gap{Path: ".", Reason: snapshot.ReasonMoved}

// isRootMoved reports whether the workspace, which scans follow, has been moved and another directory has its path.
func (h *Host) isRootMoved() bool {
	if h.peer == nil || h.peer.server.mounts.isMounted.Load() {
		return false
	}
	scanned, scannedErr := h.Writer.Tree.Backing.Stat(".")
	current, currentErr := platform.StatPath(h.Writer.Tree.Root)
	return scannedErr == nil && currentErr == nil && current.Kind() == platform.KindDir && current.ID != scanned.ID
}

// followReplacedRoot lets a server scan a workspace that has been removed and created again since it started.
func (h *Host) followReplacedRoot() error {
	if h.peer == nil || h.peer.server.mounts.isMounted.Load() {
		return nil
	}
	return h.Writer.Tree.FollowReplacement()
}

// scanFully is scan for a request without a filter, after which no scan has one.
func (h *Host) scanFully(ctx context.Context, request snapshot.Request) (snapshot.Result, error) {
	result, err := h.scan(ctx, request)
	if err != nil {
		return result, err
	}
	return result, fullSnapshotFile.Write(h.Writer.Workspace)
}

// hasSnapshot reports whether there is a snapshot that a scan can compare the workspace with.
func (h *Host) hasSnapshot() bool {
	return h.Writer.Tree != nil && (h.hasFullSnapshot() || h.getBackingFilter() != nil)
}

// recordPendingChanges scans the workspace if it has a snapshot. In a server, the caller holds Server.exclusive.
func (h *Host) recordPendingChanges(ctx context.Context, request snapshot.Request) error {
	if !h.hasSnapshot() {
		return nil
	}
	request.Filter = h.getScanFilter()
	if settings, err := config.Load(); err == nil && h.peer == nil {
		h.Maintenance.SetPolicy(newRetentionPolicy(settings))
	}
	_, err := h.scan(ctx, request)
	return err
}

// scanAroundRewind records the changes that no layer has seen yet before an undo or a restore, and copies what that
// brought back after it. A failure must not prevent the recovery.
func (h *Host) scanAroundRewind(ctx context.Context) {
	if !h.hasSnapshot() {
		return
	}
	coverage, _ := h.Maintenance.Snapshots.Coverage()
	if !coverage.IsComplete {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, pendingScanTimeout)
		defer cancel()
	}
	err := h.recordPendingChanges(ctx, h.newScanRequest(ScanLabels{}))
	if h.peer != nil {
		logFailure("scan the workspace", err)
	}
}

func recordMarker(_ context.Context, host *Host, message format.Text) (format.TxnID, error) {
	txn, err := host.Writer.Begin(format.Header{
		Session: host.Session, InRun: host.InRun, Kind: format.TxnMarker, Reason: message,
	})
	if err != nil {
		return "", err
	}
	txn.Close()
	return txn.ID, nil
}
