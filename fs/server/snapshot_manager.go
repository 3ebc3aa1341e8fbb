package server

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"stet/engine/format"
	"stet/engine/snapshot"
	"stet/engine/store"
	"stet/fs/rpc"
)

// finalBackingScanTimeout bounds the scan of the backing directory at the end of a run or a mount.
const finalBackingScanTimeout = time.Second

// snapshotManager schedules the scans of a server.
type snapshotManager struct {
	server *Server
	host   *Host         // for the scans that no client requested
	wake   chan struct{} // starts polling; see watch
	// isInToolCall is set between a hook's scans before and after a tool call, when no other scan could be labeled.
	isInToolCall atomic.Bool
	// backingFilter is set while the backing directory has a snapshot of its only copies.
	backingFilter atomic.Pointer[onlyCopyFilter]
	// abandonedCount counts the failures of the backing directory's snapshot, and the times that polling has ended.
	abandonedCount atomic.Int64
	// unbypassedMount is the last mount that had no process underneath it. None can get there later.
	unbypassedMount atomic.Pointer[activeMount]
	// uncheckedCall is the last tool call whose scan relied on the watcher, with its end as Time, until a full walk.
	uncheckedCall atomic.Pointer[OpenCall]

	mu               sync.Mutex
	backgroundCtx    context.Context // of the scans that no client waits for
	cancelBackground context.CancelFunc
}

func newSnapshotManager(s *Server) *snapshotManager {
	m := &snapshotManager{server: s, wake: make(chan struct{}, 1)}
	m.host = &Host{
		Writer: s.writer, Maintenance: s.scheduler, Progress: func(store.Progress) {}, peer: &peer{server: s},
	}
	m.backgroundCtx, m.cancelBackground = context.WithCancel(s.ctx)
	return m
}

func (m *snapshotManager) getBackgroundContext() context.Context {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.backgroundCtx
}

// interruptBackground cancels the scans that no client waits for. The next scan resumes their work.
func (m *snapshotManager) interruptBackground() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cancelBackground()
	m.backgroundCtx, m.cancelBackground = context.WithCancel(m.server.ctx)
}

func (m *snapshotManager) getBackingFilter() *onlyCopyFilter {
	if !m.server.mounts.isMounted.Load() {
		return nil
	}
	return m.backingFilter.Load()
}

// serveScanRequest performs request, which is the scan of req, for a client.
func (m *snapshotManager) serveScanRequest(
	ctx context.Context, request snapshot.Request, req ScanRequest,
) (ScanReply, error) {
	if req.Event != "" {
		m.isInToolCall.Store(req.Labels == ScanLabels{})
	} else if req.Timeout == 0 {
		m.interruptBackground()
	}
	reportProgress := request.Progress
	var isDetached atomic.Bool
	defer isDetached.Store(true)
	request.Progress = func(progress store.Progress) {
		if !isDetached.Load() {
			reportProgress(progress)
		}
	}
	var finish func()
	if req.Event != "" {
		finish = func() { m.finishHookScan(request, req) }
	}
	return m.serveScan(ctx, req.Timeout, func(ctx context.Context) (snapshot.Result, error) {
		return m.host.scanFully(ctx, request)
	}, finish)
}

// serveScan calls scan for a client. After timeout, unless that is 0, it returns, and scan keeps the server running.
// If scan records a change, finish is called in the background. It may be nil.
func (m *snapshotManager) serveScan(
	ctx context.Context, timeout time.Duration, scan func(context.Context) (snapshot.Result, error), finish func(),
) (ScanReply, error) {
	s := m.server
	if !s.addClient() {
		return ScanReply{}, rpc.ErrServerDied
	}
	var expiry <-chan time.Time
	if timeout > 0 {
		expiry = time.After(timeout)
	}
	scanCtx, cancel := context.WithCancel(s.ctx)
	stopCancel := context.AfterFunc(ctx, cancel)
	var result snapshot.Result
	done := make(chan error, 1)
	go func() {
		defer s.removeClient(0, false)
		defer cancel()
		done <- m.runExclusively(scanCtx, func() (err error) {
			result, err = scan(scanCtx)
			return err
		})
		if finish != nil && result.Txn != "" {
			finish()
		}
	}()
	select {
	case err := <-done:
		return newScanReply(result), err
	case <-expiry:
	}
	stopCancel()
	stopInterrupt := context.AfterFunc(m.getBackgroundContext(), cancel)
	context.AfterFunc(scanCtx, func() { stopInterrupt() })
	coverage, err := s.scheduler.Snapshots.Coverage()
	return ScanReply{Coverage: coverage, IsContinuing: true}, err
}

// runExclusively calls scan while no exclusive operation runs. Unlike such an operation, it closes no transaction.
func (m *snapshotManager) runExclusively(ctx context.Context, scan func() error) error {
	release, err := m.server.exclusive.acquire(ctx)
	if err != nil {
		return err
	}
	defer release()
	return scan()
}

// recordPendingChanges is [Host.recordPendingChanges] outside an exclusive operation.
func (m *snapshotManager) recordPendingChanges(ctx context.Context, request snapshot.Request) error {
	return m.runExclusively(ctx, func() error { return m.host.recordPendingChanges(ctx, request) })
}

// scanAfterRun records the last changes of run if snapshots cover it, and else those underneath its mount.
func (m *snapshotManager) scanAfterRun(run *rpc.RunInfo) error {
	if !run.Snapshots {
		m.scanBacking()
		return nil
	}
	m.isInToolCall.Store(false)
	m.interruptBackground()
	return m.recordPendingChanges(m.server.ctx, m.host.newRunScanRequest(run))
}

// scanAfterSurvivors records the last changes of the processes that outlived the run with session, if any did.
func (m *snapshotManager) scanAfterSurvivors(session format.SessionID) {
	if r := m.server.runs.find(session); r != nil && r.info.SurvivorSession != "" {
		logFailure("scan after the run", m.recordPendingChanges(m.server.ctx, m.host.newScanRequest(ScanLabels{})))
	}
}

// scanBacking records the changes underneath the mount, if the backing directory has a snapshot.
func (m *snapshotManager) scanBacking() {
	if m.getBackingFilter() == nil {
		return
	}
	m.interruptBackground()
	ctx, cancel := context.WithTimeout(m.server.ctx, finalBackingScanTimeout)
	defer cancel()
	logFailure("scan the backing directory", m.recordPendingChanges(ctx, m.host.newScanRequest(ScanLabels{})))
}
