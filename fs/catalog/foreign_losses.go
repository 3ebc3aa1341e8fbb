package catalog

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/rewind"
	"stet/fs/client"
)

// ListForeignLosses returns the last loss of each pending transaction that another workspace recorded in the own
// one, newest first.
func (c *Catalog) ListForeignLosses() []Match {
	bySummary := map[*history.Summary]Match{}
	for match := range c.ScanForeignChanges() {
		if isPendingLoss(match.Change.Summary) && match.isLoss() {
			bySummary[match.Change.Summary] = match
		}
	}
	return slices.SortedFunc(maps.Values(bySummary), func(a, b Match) int {
		return cmp.Compare(b.Change.Time, a.Change.Time)
	})
}

func (m Match) isLoss() bool {
	return m.Change.IsLoss() || m.Change.Summary.IsTrashMove(m.Change.Entry)
}

// FindNewerForeignRun returns the newest loss that another workspace's run caused in the own one after ownEnd. That run
// stays the last one once it is undone, so that repeating an undo of the last session changes nothing.
func (c *Catalog) FindNewerForeignRun(ownEnd format.Timestamp) (newest Match, isFound bool) {
	for match := range c.ScanForeignChanges() {
		if summary := match.Change.Summary; match.Change.Time > ownEnd && summary.InRun && !summary.IsRewind() &&
			match.isLoss() {
			newest, isFound, ownEnd = match, true, match.Change.Time
		}
	}
	return newest, isFound
}

// GetLastRunPeriod returns the times of the first and the last change of the own workspace's last run, or zeros.
func (c *Catalog) GetLastRunPeriod() (start, end format.Timestamp) {
	if c.Own.Location.Workspace == nil {
		return 0, 0
	}
	c.ReportError(c.Own.refresh())
	session, err := c.Own.Reader().FindSession(history.LastSession)
	if err != nil {
		return 0, 0
	}
	txns, _ := c.Own.Reader().ReadSessionSummaries(session) // the undo reports a damaged manifest
	for _, txn := range txns {
		start, end = txn.Time, max(end, txn.LastTime)
	}
	return start, end
}

// FindNewerForeignLoss returns the loss that a bare undo means, if another workspace recorded it. It passes over a
// loss that has been restored. Inside a run, a bare undo means only that run's losses.
func (c *Catalog) FindNewerForeignLoss(ctx context.Context) (Match, bool) {
	if client.FindEnclosingRun() != nil {
		return Match{}, false
	}
	losses := c.ListForeignLosses()
	if len(losses) == 0 {
		return Match{}, false
	}
	ownTime := c.findBareUndoTime(ctx)
	for _, loss := range losses {
		if loss.Change.Time < ownTime {
			break
		}
		request := rewind.UndoRequest{DryRun: true, ConfirmedTxns: []format.TxnID{loss.Change.Txn}}
		plan, err := client.Undo(ctx, loss.Source.Location, request, nil)
		if err != nil || plan.CountChanges()+plan.Skipped > 0 { // the real command reports err
			return loss, true
		}
	}
	return Match{}, false
}

// findBareUndoTime returns the time of the transaction that a bare undo in the own history would take, or 0.
func (c *Catalog) findBareUndoTime(ctx context.Context) format.Timestamp {
	plan, err := client.Undo(ctx, c.Own.Location, rewind.UndoRequest{DryRun: true}, nil)
	switch {
	case errors.Is(err, rewind.ErrNoCandidate):
		return 0
	case err != nil || len(plan.Sources) == 0:
		return c.LoadOwn().getLastLossTime()
	}
	return plan.Sources[0].LastTime
}
