package maintenance

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"stet/engine/format"
	"stet/engine/snapshot"
	"stet/engine/store"
)

// The scanner is called outside a task, because a scan that it waits for may wait for the task lock.

// getSnapshotBudget returns how much more a snapshot may store in root. It stops where early expiry does, which leaves
// the rest of the budget for captures.
func (s *Scheduler) getSnapshotBudget(root *store.ObjectRoot) int64 {
	usage, isMeasured := s.measureDisks()[root]
	if !isMeasured {
		return math.MaxInt64 / 2
	}
	return max(-usage.getExcessBytes(expiryStopPercent, -math.MaxInt64/2), 0)
}

func hasSnapshotBefore(workspace *store.Workspace, cutoff format.Timestamp) bool {
	scanTime := snapshot.ReadScanTime(workspace)
	return scanTime != 0 && scanTime < cutoff
}

// expireSnapshot removes the snapshot if its last scan is older than keep. It is only for an idle workspace: in one
// that is in use again, the next scan needs it to record what has changed meanwhile.
func (s *Scheduler) expireSnapshot(ctx context.Context, keep time.Duration) error {
	stats := s.Writer.Stats.Get()
	if !hasSnapshotBefore(s.workspace, advanceClock(&stats.Clock, format.Now())-format.Timestamp(keep)) {
		return nil
	}
	if err := s.Snapshots.Discard(ctx); err != nil {
		return err
	}
	return s.workspace.AppendEvent(store.Event{
		Kind: store.EventExpire, Reason: "the snapshot, whose last scan is older than keep",
		Bytes: stats.Bytes - s.Writer.Stats.Get().Bytes,
	})
}

// Purge permanently deletes content. The entries remain and record the removal, but lose their command lines unless
// only rebuildable content is purged. A request for only a path includes the snapshot's copy of it. reportProgress may
// be nil.
func (s *Scheduler) Purge(
	ctx context.Context, request PurgeRequest, reportProgress func(store.Progress),
) (PurgeReport, error) {
	report, err := s.purgeHistory(ctx, request, reportProgress)
	if request.IsEmpty() || errors.Is(err, ErrWithinKeep) || ctx.Err() != nil {
		return report, err
	}
	var paths []format.Path
	if request.Path != "" && len(request.IDs) == 0 && request.Before == 0 && !request.Rebuildable {
		paths = []format.Path{request.Path}
	}
	bytesBefore := s.Writer.Stats.Get().Bytes
	purged, snapshotErr := s.Snapshots.Purge(ctx, paths, request.DryRun)
	report.SnapshotFiles, report.SnapshotBytes = purged.Files, purged.Bytes
	report.Files += purged.Files
	report.Bytes += purged.Bytes
	if !request.DryRun {
		report.Freed += max(bytesBefore-s.Writer.Stats.Get().Bytes, 0)
		report.DuplicatePaths = append(report.DuplicatePaths, purged.DuplicatePaths...)
		slices.Sort(report.DuplicatePaths)
		report.DuplicatePaths = slices.Compact(report.DuplicatePaths)
	}
	if !request.DryRun && purged.Files > 0 && len(report.Txns) == 0 {
		snapshotErr = errors.Join(snapshotErr, s.workspace.AppendEvent(store.Event{
			Kind: store.EventPurge, Session: request.Session, Command: request.Command,
			Paths: paths, Bytes: purged.Bytes,
		}))
	}
	return report, errors.Join(err, snapshotErr)
}

// Verify finalizes pending transactions, checks every manifest and object and the snapshot, and rebuilds the caches.
// It returns an error only if it cannot continue; damage is listed in the report. reportProgress may be nil.
func (s *Scheduler) Verify(ctx context.Context, reportProgress func(store.Progress)) (VerifyReport, error) {
	report, err := s.verifyHistory(ctx, reportProgress)
	if err != nil {
		return report, err
	}
	err = s.Snapshots.Verify(ctx, func(path format.Path, problem error) { report.addProblem("", path, problem) })
	return report, err
}
