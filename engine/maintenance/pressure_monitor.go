package maintenance

import (
	"context"
	"slices"
	"time"

	"stet/engine/journal"
	"stet/engine/store"
)

// This file decides when early expiry runs while the writer is in use.

const (
	// pressureCheckDelay is the time from a change to the check of the disks that follows it.
	pressureCheckDelay = 100 * time.Millisecond
	// exhaustedBackoffFactor limits the passes that cannot free enough space to a tenth of the time.
	exhaustedBackoffFactor = 10
	// policyInterval is how often a busy writer repeats ApplyPolicy, for `keep` and for idle workspaces.
	policyInterval = 10 * time.Minute
)

// monitorPressure checks the disks after changes, and expires content early as needed, until ctx is cancelled.
// A failed pass is repeated after the next change, and the next session's ApplyPolicy reports the error.
func (s *Scheduler) monitorPressure(ctx context.Context) {
	policyAppliedAt := time.Now()
	s.entryCommitted.runLoop(ctx, pressureCheckDelay, func() {
		policy := s.policy.get()
		if policy == nil || s.isRewinding() {
			return
		}
		if time.Since(policyAppliedAt) > policyInterval {
			_ = s.ApplyPolicy(ctx, *policy)
			policyAppliedAt = time.Now()
		}
		start := time.Now()
		if s.isEarlyExpiryDue() {
			s.runEarlyExpiry(ctx, nil)
		}
		s.updateGrowthLimit()
		if s.Writer.Stats.Get().ExhaustedAtBytes > 0 {
			_ = sleep(ctx, exhaustedBackoffFactor*time.Since(start))
		}
	})
}

// isRewinding reports whether a restore or an undo is in progress, which may read any version.
func (s *Scheduler) isRewinding() bool {
	return slices.ContainsFunc(s.Writer.ListOpen(), func(txn journal.OpenTxn) bool {
		return txn.Header.Kind.IsRewind()
	})
}

// ApplyBackpressure makes a capture wait for early expiry if the store grows faster than [Scheduler.Run] frees space.
func (s *Scheduler) ApplyBackpressure() {
	limit := s.growthLimit.Load()
	if limit == 0 || s.Writer.Stats.Get().Bytes <= limit {
		return
	}
	if s.isEarlyExpiryDue() && !s.isRewinding() {
		s.runEarlyExpiry(context.Background(), nil)
	}
	s.updateGrowthLimit()
}

// ReclaimSpace expires expendable content until the filesystem of root has freeBytes, as far as that is possible.
func (s *Scheduler) ReclaimSpace(root *store.ObjectRoot, freeBytes int64) {
	stats := s.Writer.Stats.Get()
	if hasGrown(&stats) && !s.isRewinding() {
		s.runEarlyExpiry(context.Background(), &spaceRequest{root: root, freeBytes: freeBytes})
	}
}

// runEarlyExpiry runs one pass. request may be nil.
func (s *Scheduler) runEarlyExpiry(ctx context.Context, request *spaceRequest) {
	t, err := s.startTask(ctx, priorityForeground)
	if err != nil {
		return
	}
	defer t.finish()
	// Another pass may have run while this one waited for the lock.
	if request != nil || s.isEarlyExpiryDue() {
		_ = t.expireEarly(request)
	}
}

// updateGrowthLimit lets the store grow until a disk nears its budget or has lost half of its free space.
func (s *Scheduler) updateGrowthLimit() {
	stats := s.Writer.Stats.Get()
	var limit int64
	for _, usage := range s.measureDisksWith(&stats) {
		// The headroom is negative if a capture has followed the last pass, so the next one waits for another.
		headroom := min(-usage.getExcessBytes(expiryStartPercent, 0), usage.space.Free/2)
		// If nothing more could expire, doubling bounds the passes that a large deletion waits for.
		rootLimit := max(stats.Bytes+headroom, 2*stats.ExhaustedAtBytes, 1)
		if limit == 0 || rootLimit < limit {
			limit = rootLimit
		}
	}
	s.growthLimit.Store(limit)
}
