package rewind

import (
	"context"
	"errors"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/rewind/plan"
)

// UndoRequest selects what to undo. Without a selection, that is the newest destructive transaction.
type UndoRequest struct {
	Options
	ID      string // a transaction, as the user typed it
	Session string // a session, as the user typed it
	Since   format.Timestamp
	Turn    string // a turn, as the user typed it
	// IncludesLaterTurns extends Turn to every turn that began after it.
	IncludesLaterTurns bool
	// ConfirmedTxns fixes the selected transactions to those of the dry run that the user confirmed.
	ConfirmedTxns []format.TxnID
}

// HasNoSelection reports whether ID, Session, Turn and Since are all unset.
func (r *UndoRequest) HasNoSelection() bool {
	return r.ID == "" && r.Session == "" && r.Turn == "" && r.Since == 0
}

// ErrNoCandidate is returned when no transaction is left for an undo or a restore without a selection.
var ErrNoCandidate = errors.New(
	"nothing that was destroyed here is left to restore; `stet list --all` shows every transaction")

// Undo returns every path that the selected transactions changed to its state before them.
// A path that cannot be reverted is a problem in the report, not an error.
func Undo(ctx context.Context, h Host, req UndoRequest) (*Report, error) {
	summaries, readErr := h.readUndoHistory(req)
	if req.HasNoSelection() && len(req.ConfirmedTxns) == 0 {
		if readErr != nil {
			hint := errors.New("so the newest transaction is not known; name one by its ID")
			return &Report{}, errors.Join(readErr, hint)
		}
		return h.undoNewest(ctx, req, summaries)
	}
	txns, err := h.selectUndoTargets(summaries, req)
	if err != nil {
		return &Report{}, errors.Join(err, readErr)
	}
	p := h.planUndo(ctx, req, summaries, txns)
	if readErr != nil && req.ID == "" {
		p.AddProblem("", ReasonDamaged, readErr.Error())
	}
	return h.runUndo(ctx, req, p)
}

// undoNewest undoes the newest destructive transaction in summaries that still has an effect.
func (h Host) undoNewest(ctx context.Context, req UndoRequest, summaries history.Summaries) (*Report, error) {
	candidates := h.listUndoCandidates(summaries, req.Force)
	for i, txn := range candidates {
		p := h.planUndo(ctx, req, summaries, history.Summaries{txn})
		// A transaction that was reverted by other means, or removed only files that it created, counts as undone.
		hasWork := p.Report.CountChanges() > 0 || p.IsResumed() || p.IsRetryable || p.Err() != nil
		if !hasWork && (p.Report.Skipped == 0 || getPriorUndo(txn) != "") {
			if err := p.Close(); err != nil {
				return &Report{}, err
			}
			continue
		}
		if err := h.checkConcurrentRuns(candidates[i:], "ID"); err != nil {
			return &Report{}, errors.Join(err, p.Close())
		}
		return h.runUndo(ctx, req, p)
	}
	return &Report{}, newNoCandidateError(summaries)
}

func (h Host) planUndo(ctx context.Context, req UndoRequest, summaries, txns history.Summaries) *plan.Plan {
	selection := plan.UndoSelection{Txns: txns, Since: req.Since, IncludesAgentState: req.ID != ""}
	selection.IsWholeSessions = req.ID == "" && !req.HasNoSelection()
	if req.Turn != "" {
		// What the session created before these turns is not theirs.
		selection.Since = txns[len(txns)-1].Time
		if turn, err := history.NewReader(h.Writer.Workspace).FindTurn(string(txns[len(txns)-1].Turn)); err == nil {
			selection.Since = min(selection.Since, turn.Time)
		}
		if !req.IncludesLaterTurns {
			selection.KeptTxns = summaries.Filter(func(txn *history.Summary) bool {
				return txn.Turn != "" && txn.Turn != txns[0].Turn && txn.LastTime >= selection.Since &&
					!txn.IsFullyUndone()
			})
		}
	}
	return plan.BuildUndo(ctx, h.newEnvironment(summaries), req.Options, selection)
}

func (h Host) runUndo(ctx context.Context, req UndoRequest, p *plan.Plan) (*Report, error) {
	header := format.Header{Kind: format.TxnUndo}
	for _, source := range p.Report.Sources {
		header.Undoes = append(header.Undoes, source.ID)
	}
	// An undo that skips every path is recorded, so that the next one without a selection goes further back.
	skipsEverything := p.Report.Skipped > 0 && p.Report.CountChanges() == 0
	recordSkipped := req.HasNoSelection() && !p.IsResumed() && skipsEverything &&
		getPriorUndo(&p.Report.Sources[0]) == ""
	return h.runPlan(ctx, p, req.Options, header, recordSkipped)
}
