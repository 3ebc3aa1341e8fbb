package rewind

import (
	"slices"

	"stet/engine/format"
	"stet/engine/history"
)

// allTime is the start of a period that includes the whole history.
const allTime format.Timestamp = 1

// readRestoreHistory returns at least the transactions that req selects from, or that affect its plan.
func (h Host) readRestoreHistory(req RestoreRequest) (history.Summaries, error) {
	const maxIndexedPaths = 32 // a query of the index for each of more paths is slower than reading every summary
	reader := history.NewReader(h.Writer.Workspace)
	selectsByPath := len(req.Paths) > 0 && len(req.Paths) <= maxIndexedPaths
	if len(req.Versions) > 0 || req.Session != "" || req.Turn != "" || req.ID == "" && req.At == 0 && !selectsByPath {
		return reader.ReadSummaries()
	}
	index := reader.OpenIndex()
	selection := history.Selection{RewindsSince: allTime, Since: req.At}
	if req.ID != "" {
		txn, err := index.FindTransaction(req.ID)
		if err != nil {
			return reader.ReadSummaries() // the caller reports the error
		}
		selection.IDs = []format.TxnID{txn.ID}
	}
	if selectsByPath {
		selection.Paths = req.Paths
	} else {
		selection.HasRenames = true
	}
	summaries := index.Select(selection)
	return summaries, index.Err()
}

// readUndoHistory returns at least the transactions that req selects from, or that affect its plan: those that were
// active since the selection began, every rewind, and what those have undone.
func (h Host) readUndoHistory(req UndoRequest) (history.Summaries, error) {
	reader := history.NewReader(h.Writer.Workspace)
	if req.ID == "" && len(req.ConfirmedTxns) == 0 || req.Turn != "" {
		return reader.ReadSummaries()
	}
	index := reader.OpenIndex()
	var targets history.Summaries
	if len(req.ConfirmedTxns) > 0 {
		targets = index.Select(history.Selection{IDs: req.ConfirmedTxns})
	} else if txn, err := index.FindTransaction(req.ID); err == nil {
		targets = history.Summaries{txn}
	}
	if len(targets) == 0 {
		return reader.ReadSummaries() // the caller reports the error
	}
	since := max(slices.MinFunc(targets, history.CompareStartTime).Time, allTime)
	selection := history.Selection{Since: since, RewindsSince: allTime}
	for _, txn := range index.Select(history.Selection{RewindsSince: allTime}) {
		selection.IDs = append(selection.IDs, txn.Undoes...)
	}
	summaries := index.Select(selection)
	return summaries, index.Err()
}
