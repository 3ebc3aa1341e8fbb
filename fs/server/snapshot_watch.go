package server

import (
	"context"
	"time"

	"stet/engine/format"
	"stet/engine/maintenance"
	"stet/engine/snapshot"
)

const (
	// minWatchedFileCount is the size of a tree from which hooks use a watcher. A full walk of a smaller one takes
	// about as long as the start of the hook.
	minWatchedFileCount = 5000
	// watchStandbyTimeout is how long the server, and so the watcher, outlives a hook's last scan.
	watchStandbyTimeout = 10 * time.Minute
	watchStandbyKey     = "snapshot-watch"
	// maxWatchAge is the time after which a full walk checks the watcher.
	maxWatchAge = 5 * time.Minute
	// turnEndScanTimeout bounds the wait for EndTurnOp, since Codex allows its hook 3 s.
	turnEndScanTimeout = time.Second
)

var (
	// BeginWatchOp makes the server watch the workspace for the hooks' next scans. It records nothing.
	BeginWatchOp = newPeerOperation("begin-watch", (*peer).beginWatch)
	// EndTurnOp records the changes that the watcher has missed during the tool calls of a turn, if it was used.
	EndTurnOp = newPeerOperation("end-turn", (*peer).endTurn)
)

// shouldWatch reports whether a watcher would make the scans of a tree with coverage faster.
func shouldWatch(coverage snapshot.Coverage) bool {
	return coverage.FileCount >= minWatchedFileCount && snapshot.CanWatch()
}

func (p *peer) beginWatch(context.Context, Empty) (Empty, error) {
	s := p.server
	s.renewStandby(watchStandbyKey, watchStandbyTimeout)
	s.background.Go(func() {
		// If this fails, the next scan starts the watch, and reports the error.
		_, _ = s.scheduler.Snapshots.Probe(s.ctx, snapshot.Request{MaxWatchAge: maxWatchAge})
	})
	return Empty{}, nil
}

// prepareHookScan lets request, the scan of req in a tree with coverage, use the watcher.
func (m *snapshotManager) prepareHookScan(request *snapshot.Request, req ScanRequest, coverage snapshot.Coverage) {
	if !shouldWatch(coverage) {
		return
	}
	m.server.renewStandby(watchStandbyKey, watchStandbyTimeout)
	switch {
	case req.Event == ScanAtTurnBoundary:
		request.MaxWatchAge = time.Nanosecond // a full walk, which starts the watch
	case req.Labels == ScanLabels{}:
		// The periodic full walk should follow a call, to which the changes that it finds most likely belong.
		request.MaxWatchAge = maxWatchAge + watchStandbyTimeout
	default:
		request.MaxWatchAge = maxWatchAge
		labels := req.Labels
		labels.Command = "" // it may have been an earlier one
		m.uncheckedCall.Store(&OpenCall{Labels: labels, Time: format.Now()})
	}
}

// finishHookScan does for a scan that recorded changes what a command without a server does as it exits.
func (m *snapshotManager) finishHookScan(request snapshot.Request, req ScanRequest) {
	s := m.server
	if !s.mounts.isMounted.Load() && len(s.runs.list()) == 0 {
		storeResults(s.ctx, s.scheduler, maintenance.ResultRequest{Session: request.Header.Session})
		s.maintenance.start(req.Config)
	}
}

func (p *peer) endTurn(ctx context.Context, _ Empty) (ScanReply, error) {
	m := p.server.snapshots
	if m.uncheckedCall.Load() == nil {
		return ScanReply{}, nil
	}
	return m.serveScan(ctx, turnEndScanTimeout, m.recordMissedChanges, nil)
}

// recordMissedChanges records the changes until the end of the last tool call that raised no event, unless that has
// been done. The caller holds Server.exclusive.
func (m *snapshotManager) recordMissedChanges(ctx context.Context) (snapshot.Result, error) {
	call := m.uncheckedCall.Load()
	if call == nil {
		return snapshot.Result{}, nil
	}
	request := m.host.newScanRequest(call.Labels)
	request.Until, request.DefersNames = call.Time.Std(), true
	result, err := m.server.scheduler.Snapshots.Scan(ctx, request)
	if ctx.Err() == nil {
		m.uncheckedCall.CompareAndSwap(call, nil)
	}
	return result, err
}
