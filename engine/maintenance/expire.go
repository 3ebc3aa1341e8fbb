package maintenance

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"stet/engine/format"
	"stet/engine/snapshot"
	"stet/engine/store"
)

// unthrottledDuration lets a short pass finish at once, so that its result is visible when the session ends.
const unthrottledDuration = 300 * time.Millisecond

// ApplyPolicy expires what is older than policy.Keep, expires expendable content if a disk is under pressure, and
// compresses if policy.Compress is set. It also runs expiry for the idle workspaces of the store. It is throttled by
// calls, and reads no history unless work is due. [Scheduler.Run] continues to apply policy afterwards.
func (s *Scheduler) ApplyPolicy(ctx context.Context, policy Policy) error {
	s.policy.set(policy)
	if !s.isApplyingPolicy.CompareAndSwap(false, true) {
		return nil
	}
	defer s.isApplyingPolicy.Store(false)
	err := s.applyPolicyLocally(ctx, policy)
	for _, neighbor := range listNeighbors(s.workspace) {
		if ctx.Err() == nil && s.isNeighborDue(neighbor, policy.Keep) && !neighbor.HasRecoveryMarkers() {
			expireIdleWorkspace(ctx, neighbor, policy)
			s.policy.invalidateNeighbors()
		}
	}
	s.updateGrowthLimit()
	return err
}

// isNeighborDue reports whether the workspace neighbor has anything to expire.
func (s *Scheduler) isNeighborDue(neighbor *store.Workspace, keep time.Duration) bool {
	if hasCommandLinesBefore(neighbor, format.Now()-format.Timestamp(keep)) {
		return true
	}
	stats := neighbor.ReadStoredStats()
	if stats.Oldest == 0 && !snapshot.HasIndex(neighbor) {
		return false
	}
	cutoff := advanceClock(&stats.Clock, format.Now()) - format.Timestamp(keep)
	// A clock jump must be saved, or its grace period would never end.
	hasClockJumped := stats.Clock.To == stats.Clock.Seen
	return hasContentBefore(&stats, cutoff) || hasSnapshotBefore(neighbor, cutoff) || hasClockJumped ||
		stats.Oldest != 0 && hasGrown(&stats) && s.sharesPressure(&stats)
}

// expireIdleWorkspace does nothing if workspace is locked. It ignores errors, which that workspace's next session
// reports.
func expireIdleWorkspace(ctx context.Context, workspace *store.Workspace, policy Policy) {
	scheduler, err := Open(workspace, nil)
	if err != nil {
		return
	}
	policy.Compress = false
	scheduler.policy.set(policy)
	_ = scheduler.applyPolicyLocally(ctx, policy)
	_ = scheduler.expireSnapshot(ctx, policy.Keep)
	_ = scheduler.Close()
}

func hasContentBefore(stats *store.UsageStats, cutoff format.Timestamp) bool {
	return stats.Oldest != 0 && stats.Oldest < cutoff
}

// applyPolicyLocally applies policy to the scheduler's own workspace, and retries after preemption.
func (s *Scheduler) applyPolicyLocally(ctx context.Context, policy Policy) error {
	lastSavedTime := s.Writer.Stats.GetSaved().Last
	var now format.Timestamp
	s.Writer.Stats.Update(func(stats *store.UsageStats) {
		// Without a saved clock state, the newest record gives the last known time.
		stats.Clock.Seen = cmp.Or(stats.Clock.Seen, lastSavedTime)
		now = advanceClock(&stats.Clock, format.Now())
	})
	stats := s.Writer.Stats.Get()
	cutoff := now - format.Timestamp(policy.Keep)
	isDue := !stats.Counted || hasContentBefore(&stats, cutoff) || policy.Compress && isCompressionDue(&stats, now) ||
		hasCommandLinesBefore(s.workspace, cutoff) || s.isEarlyExpiryDue()
	if !isDue {
		return nil
	}
	unthrottledUntil := time.Now().Add(unthrottledDuration)
	for {
		t, err := s.startTask(ctx, priorityRetention)
		if err != nil {
			return err
		}
		t.unthrottledUntil = unthrottledUntil
		err = t.applyPolicy(policy, now)
		t.finish()
		if !errors.Is(err, errPreempted) {
			return err
		}
		if err := sleep(ctx, throttleDelay); err != nil {
			return err
		}
	}
}

func (t *task) applyPolicy(policy Policy, now format.Timestamp) (err error) {
	if !t.writer.Stats.Get().Counted {
		t.recountUsage()
	}
	stats := t.writer.Stats.Get()
	cutoff := now - format.Timestamp(policy.Keep)
	if hasContentBefore(&stats, cutoff) {
		err = t.expireTransactions(cutoff)
	}
	if !t.isAborted(err) && hasCommandLinesBefore(t.workspace, cutoff) {
		err = errors.Join(err, t.expireCommandLines(cutoff))
	}
	if !t.isAborted(err) && t.scheduler.isEarlyExpiryDue() {
		err = errors.Join(err, t.expireEarly(nil))
	}
	if !t.isAborted(err) && policy.Compress && isCompressionDue(&stats, now) {
		err = errors.Join(err, t.compressTransactions(stats.CompressedUntil, now-compressionAge))
	}
	return err
}

// expireTransactions deletes all content of the transactions that ended before cutoff.
func (t *task) expireTransactions(cutoff format.Timestamp) error {
	var expired []PurgedTxn
	var errs []error
	for _, summary := range listStoredTransactions(t.workspace) {
		if getEndTime(summary) >= cutoff || t.writer.IsOpen(summary.ID) {
			continue
		}
		txn, err := t.deleteContent(summary.ID, nil, math.MaxInt64, format.Expired)
		if txn.Files > 0 || txn.IsComplete {
			expired = append(expired, txn)
		}
		errs = append(errs, err)
		if t.isAborted(err) {
			break
		}
	}
	t.writer.PruneDeltaBases()
	err := t.finishDeletion(store.Event{Kind: store.EventExpire, Reason: "older than keep"}, expired)
	return errors.Join(append(errs, err)...)
}

const day = format.Timestamp(24 * time.Hour)

// A clock that jumps forward by more than maxClockJump may be wrong. For clockJumpGracePeriod, expiry then counts
// from the time before the jump.
const (
	maxClockJump         = 7 * day
	clockJumpGracePeriod = 3 * day
)

// advanceClock records now in clock, and returns the time from which expiry computes ages.
func advanceClock(clock *store.ClockState, now format.Timestamp) format.Timestamp {
	previous := clock.Seen
	clock.Seen = now
	hasJumped := previous != 0 && now-previous > maxClockJump
	if hasJumped {
		clock.From = previous
		clock.To = now
	}
	if clock.To != 0 && clock.To <= now && now < clock.To+clockJumpGracePeriod {
		return clock.From + now - clock.To
	}
	clock.From = 0
	clock.To = 0
	return now
}
