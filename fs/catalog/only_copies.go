package catalog

import (
	"context"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/review"
)

// maxClassifiedRows keeps a list quick, however long the history is.
const maxClassifiedRows = 40

// FindOnlyCopies returns the only copies that each of the newest rows of the own history lost. It omits the rows that
// would take long to classify.
func (c *Catalog) FindOnlyCopies(ctx context.Context, rows []Row) map[format.TxnID]review.Changes {
	var txns history.Summaries
	for _, row := range rows[:min(len(rows), maxClassifiedRows)] {
		isCommand := row.Kind.IsObserved() || row.Kind == format.TxnApply
		if row.Source == c.Own && isCommand && row.Files > 0 && !row.IsFullyUndone() && !row.IsFullyRemoved {
			txns = append(txns, row.Summary)
		}
	}
	if len(txns) == 0 {
		return nil
	}
	return c.Own.NewReviewer().FindOnlyCopiesByTxn(ctx, c.Own.index, txns)
}
