package rewind

import (
	"context"
	"errors"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/rewind/plan"
)

// RestoreRequest selects what to restore. Without paths or a selection, that is what the newest destructive
// transaction destroyed.
type RestoreRequest struct {
	Options
	Paths   []format.Path
	ID      string // a transaction, as the user typed it
	Session string // a session, as the user typed it
	Turn    string // a turn, as the user typed it
	At      format.Timestamp
	To      format.Path // the directory that replaces the workspace as the destination, if any
	// Versions, unless it is empty, is exactly what to restore, in place of any other selection.
	Versions []CapturedVersion
}

// Restore restores versions of files, and removes nothing unless req.Force is set.
// A path that cannot be restored is a problem in the report, not an error.
func Restore(ctx context.Context, h Host, req RestoreRequest) (*Report, error) {
	summaries, readErr := h.readRestoreHistory(req)
	txns, err := h.selectRestoreSources(summaries, req)
	if err != nil {
		return &Report{}, errors.Join(err, readErr)
	}
	selection := plan.RestoreSelection{
		Txns: txns, Paths: req.Paths, At: req.At, To: req.To, IncludesAgentState: req.ID != "",
		Versions: req.Versions,
	}
	p, err := plan.BuildRestore(ctx, h.newEnvironment(summaries), req.Options, selection)
	if err != nil {
		return &Report{}, errors.Join(err, readErr)
	}
	if readErr != nil && req.ID == "" {
		p.AddProblem("", ReasonDamaged, readErr.Error())
	}
	return h.runPlan(ctx, p, req.Options, format.Header{Kind: format.TxnRestore}, false)
}

// selectRestoreSources returns the transactions that req restores from, or nil if each path selects its own.
func (h Host) selectRestoreSources(summaries history.Summaries, req RestoreRequest) (history.Summaries, error) {
	switch {
	case len(req.Versions) > 0:
		return nil, nil
	case req.ID != "":
		txn, err := summaries.FindTransaction(req.ID)
		return history.Summaries{txn}, err
	case req.Session != "":
		return h.selectSession(summaries, req.Session)
	case req.Turn != "":
		return h.selectTurns(summaries, req.Turn, false)
	case len(req.Paths) > 0 || req.At != 0:
		return nil, nil
	}
	// A restore captures the damaged versions, so repeating the command must not select it.
	losses := summaries.Filter(func(txn *history.Summary) bool { return txn.Kind != format.TxnRestore })
	if txns := h.listDestructive(losses); len(txns) > 0 {
		return txns[:1], nil
	}
	return nil, newNoCandidateError(summaries)
}
