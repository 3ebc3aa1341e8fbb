package runner

import (
	"context"
	"slices"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/review"
	"stet/engine/store"
	"stet/fs/workspace"
)

// Statistics counts what a session captured and refused, as `stet list` shows it.
type Statistics struct {
	Files, Directories int
	Bytes              int64
	Commands           int // the destructive transactions
	Refused, Unseen    int
	NotCovered         int  // the files that were destroyed while a snapshot had no copy; they are not among Files
	PartlyExpired      bool // some of the Files expired during the run
	// UnlistedDirectories were removed while a snapshot had no listing of them; they are not among Directories.
	UnlistedDirectories int
	// OnlyCopies has those that were kept. It may omit some: see [review.Reviewer.FindOnlyCopiesIn].
	OnlyCopies review.Changes
}

func computeStatistics(
	ctx context.Context, location *workspace.Location, session format.SessionID, ids []format.TxnID,
) Statistics {
	ws := location.Workspace
	var total Statistics
	summaries, _ := history.NewReader(ws).ReadSummariesByID(slices.Compact(slices.Sorted(slices.Values(ids))))
	summaries = summaries.Filter(func(summary *history.Summary) bool { return summary.Session == session })
	for _, summary := range summaries {
		if !summary.IsNotable() {
			continue
		}
		total.Files += summary.Files
		total.Directories += summary.Directories
		total.Bytes += summary.Bytes
		total.Refused += summary.Refused
		total.Unseen += summary.Unseen
		total.PartlyExpired = total.PartlyExpired || summary.Removal == format.Expired
		if summary.HasCaptures() {
			total.Commands++
		}
		if summary.Removal == format.NotCovered {
			total.subtractNotCovered(ws, summary)
		}
	}
	if total.Files > 0 {
		onlyCopies := review.NewReviewer(ws, location.Root, location.Home).FindOnlyCopiesIn(ctx, summaries)
		total.OnlyCopies = onlyCopies.Filter(func(change *review.Change) bool {
			return change.Loss.Capture.Removal != format.NotCovered
		})
	}
	return total
}

func (s *Statistics) subtractNotCovered(ws *store.Workspace, summary *history.Summary) {
	for change, err := range history.NewReader(ws).ScanTransaction(summary) {
		switch {
		case err != nil || change.Removal != format.NotCovered || !change.IsLoss():
		case change.IsDirectory():
			s.UnlistedDirectories++
			s.Directories--
		default:
			s.NotCovered++
			s.Files--
			s.Bytes -= change.Size()
		}
	}
}
