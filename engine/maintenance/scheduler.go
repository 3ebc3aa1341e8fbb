package maintenance

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/journal"
	"stet/engine/snapshot"
	"stet/engine/store"
	"stet/platform/sched"
)

// Scheduler runs the maintenance tasks of one workspace. Its methods are safe for concurrent use.
type Scheduler struct {
	Writer    *journal.Writer
	Snapshots *snapshot.Scanner

	workspace      *store.Workspace
	reader         *history.Reader
	isCPUSaturated func() bool

	lock        priorityLock
	scanner     expendableScanner   // guarded by lock
	partialHash store.ResumableHash // guarded by lock
	isActive    atomic.Bool         // the writer has served a call since a task last checked
	failedTxns  failedTxnSet
	policy      policyState

	txnDurable     trigger
	entryCommitted trigger

	isApplyingPolicy atomic.Bool
	// growthLimit is the usage in bytes past which a capture waits for early expiry; 0 for none.
	growthLimit atomic.Int64
}

// Open opens the writer of workspace, or fails with [engine.ErrLocked], and returns its scheduler. tree is nil if
// the workspace's directory no longer exists.
func Open(workspace *store.Workspace, tree *store.Tree) (*Scheduler, error) {
	writer, err := journal.OpenWriter(workspace, tree, history.NewSummaryObserver(workspace))
	if err != nil {
		return nil, err
	}
	s := &Scheduler{
		Writer: writer, workspace: workspace, reader: history.NewReader(workspace),
		scanner:        expendableScanner{workspace: workspace, tree: tree},
		isCPUSaturated: sched.IsCPUSaturated, txnDurable: newTrigger(), entryCommitted: newTrigger(),
	}
	s.Snapshots = snapshot.NewScanner(writer, s.getSnapshotBudget)
	writer.SetMaintainer(s)
	return s, nil
}

// Close ends the open transactions, applies the budget, makes the store durable, drains the staging root and closes the
// writer.
func (s *Scheduler) Close() error {
	s.Snapshots.Close()
	s.Writer.EndTransactions()
	// The last captures may have come after the last check of Run.
	if s.isEarlyExpiryDue() {
		s.runEarlyExpiry(context.Background(), nil)
	}
	t, err := s.startTask(context.Background(), priorityForeground)
	if err != nil {
		return err
	}
	defer t.finish()
	checkpointErr := s.Writer.Checkpoint()
	stagingErr := t.removeStagingRoot()
	return errors.Join(checkpointErr, stagingErr, s.Writer.Close())
}

// Run syncs the writer's changes, applies the policy and finalizes the transactions that have ended, until ctx is
// cancelled. It sets no timer while there is no work.
func (s *Scheduler) Run(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() { s.Writer.RunSyncLoop(ctx) })
	loops.Go(func() { s.monitorPressure(ctx) })
	s.txnDurable.fire()
	s.txnDurable.runLoop(ctx, throttleDelay, func() { s.finalizeInBackground(ctx) })
}

// MarkActive throttles maintenance, because the writer is serving a call. It is cheap enough for every call.
func (s *Scheduler) MarkActive() {
	if !s.isActive.Load() {
		s.isActive.Store(true)
	}
}

// NotifyEntryCommitted schedules a check of the disk usage.
func (s *Scheduler) NotifyEntryCommitted() { s.entryCommitted.fire() }

// NotifyTxnDurable schedules the finalization of the transaction id.
func (s *Scheduler) NotifyTxnDurable(id format.TxnID) {
	s.failedTxns.remove(id)
	s.txnDurable.fire()
}

// trigger wakes a loop. Calls of fire that the loop has not yet received are coalesced.
type trigger chan struct{}

func newTrigger() trigger { return make(trigger, 1) }

// fire never blocks.
func (t trigger) fire() {
	select {
	case t <- struct{}{}:
	default:
	}
}

// runLoop waits for fire, sleeps for delay and calls handle, repeatedly, until ctx is cancelled.
func (t trigger) runLoop(ctx context.Context, delay time.Duration, handle func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-t:
		}
		if err := sleep(ctx, delay); err != nil {
			return
		}
		handle()
	}
}

// sleep returns the error of ctx if it is cancelled before duration has passed.
func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}
