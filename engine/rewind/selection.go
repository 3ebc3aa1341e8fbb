package rewind

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"stet/engine/format"
	"stet/engine/history"
)

// selectUndoTargets returns the transactions that req names. Without an error, there is at least one.
func (h Host) selectUndoTargets(summaries history.Summaries, req UndoRequest) (history.Summaries, error) {
	switch {
	case len(req.ConfirmedTxns) > 0:
		txns := summaries.FilterByID(req.ConfirmedTxns)
		if len(txns) < len(req.ConfirmedTxns) {
			return nil, fmt.Errorf("%d of the %d confirmed transactions no longer exist; run the command again",
				len(req.ConfirmedTxns)-len(txns), len(req.ConfirmedTxns))
		}
		return txns, nil
	case req.ID != "":
		txn, err := summaries.FindTransaction(req.ID)
		if err == nil && txn.Kind == format.TxnFound {
			err = fmt.Errorf("cannot undo %s: its records were lost in a power failure; "+
				"recover its files with `stet restore --id %[1]s --to DIR`", txn.ID)
		}
		if err == nil && txn.Kind == format.TxnMarker {
			err = fmt.Errorf("%s is a snapshot, which changed nothing; `stet undo --since %[1]s` returns to it", txn.ID)
		}
		return history.Summaries{txn}, err
	case req.Session != "":
		return h.selectSession(summaries, req.Session)
	case req.Turn != "":
		return h.selectTurns(summaries, req.Turn, req.IncludesLaterTurns)
	}
	txns := summaries.Filter(func(txn *history.Summary) bool {
		return txn.LastTime >= req.Since && txn.Kind != format.TxnFound
	})
	if len(txns) == 0 {
		return nil, fmt.Errorf("nothing has been recorded since %s; `stet list` shows the times",
			req.Since.Std().Format(time.DateTime))
	}
	return txns, nil
}

// selectSession returns the transactions of the session that input names.
func (h Host) selectSession(summaries history.Summaries, input string) (history.Summaries, error) {
	session, err := h.resolveSession(summaries, input)
	if err != nil {
		return nil, err
	}
	txns := summaries.Filter(func(txn *history.Summary) bool { return txn.Session == session })
	if len(txns) == 0 {
		return nil, errors.New("this run has changed nothing yet; `stet list` shows other sessions' transactions")
	}
	return txns, nil
}

// selectTurns returns the transactions of the turn that input names and, with includeLater, of every later turn.
func (h Host) selectTurns(summaries history.Summaries, input string, includeLater bool) (history.Summaries, error) {
	reader := history.NewReader(h.Writer.Workspace)
	turn, err := reader.ResolveTurn(input, summaries, h.Turn)
	if err != nil {
		return nil, err
	}
	txns := summaries.FilterByTurn(turn.ID)
	if includeLater {
		turns, err := reader.ReadTurns("")
		if err != nil {
			return nil, err
		}
		laterTurns := turns[slices.IndexFunc(turns, func(t history.Turn) bool { return t.ID == turn.ID }):].IndexByID()
		txns = summaries.Filter(func(txn *history.Summary) bool { return laterTurns[txn.Turn].ID != "" })
	}
	if len(txns) == 0 {
		return nil, fmt.Errorf("turn %s has changed nothing; `stet review` shows each turn's changes", turn.ID)
	}
	return txns, nil
}

// resolveSession returns the session that input names. Inside a run, the last session is that run. Outside one, it is
// the newest run that changed more than an agent's own state.
func (h Host) resolveSession(summaries history.Summaries, input string) (format.SessionID, error) {
	if input == history.LastSession && h.InRun {
		return h.Session, nil
	}
	session, err := summaries.FindSession(input)
	if err != nil || input != history.LastSession {
		return session, err
	}
	candidates := summaries.Filter(func(txn *history.Summary) bool {
		isPending := txn.UndoneBy == "" && txn.Kind != format.TxnUndo
		return txn.InRun && txn.CountChanges() > txn.AgentState && (txn.Session == session || isPending)
	})
	if len(candidates) == 0 {
		return session, nil
	}
	return candidates[0].Session, h.checkConcurrentRuns(candidates, "--session ID")
}

// listDestructive returns the transactions that destroyed or trashed user data, by last activity with the newest
// first. Inside a run, it returns only that run's.
func (h Host) listDestructive(summaries history.Summaries) history.Summaries {
	txns := summaries.Filter(func(txn *history.Summary) bool {
		return txn.IsDestructive() && txn.Kind != format.TxnUndo && txn.Kind != format.TxnFound && !hasUserEdits(txn) &&
			(!h.InRun || txn.Session == h.Session)
	})
	slices.SortStableFunc(txns, history.CompareLastActivity)
	return txns
}

// hasUserEdits reports whether txn is a scan that found more than deletions. An undo scans first, and must not then
// select the edits that the user has made since the loss.
func hasUserEdits(txn *history.Summary) bool {
	return txn.Kind == format.TxnScan && txn.Overwritten+txn.Created+txn.Renamed > 0
}

// newNoCandidateError returns [ErrNoCandidate], with the newest loss that was passed over for [hasUserEdits].
func newNoCandidateError(summaries history.Summaries) error {
	for _, txn := range summaries {
		if hasUserEdits(txn) && txn.IsDestructive() && getPriorUndo(txn) == "" {
			return &unselectedLossError{id: txn.ID}
		}
	}
	return ErrNoCandidate
}

// unselectedLossError is [ErrNoCandidate] where a loss is left that only its ID selects.
type unselectedLossError struct{ id format.TxnID }

func (e *unselectedLossError) Error() string {
	return fmt.Sprintf("a snapshot found losses that may be your own edits, so they need their ID; "+
		"`stet show %s` lists them, `stet restore --id %[1]s` restores the missing files, "+
		"and `stet undo %[1]s` reverts everything", e.id)
}

func (e *unselectedLossError) Unwrap() error { return ErrNoCandidate }

// getPriorUndo returns the undo that reverted or skipped txn, or "".
func getPriorUndo(txn *history.Summary) format.TxnID { return cmp.Or(txn.UndoneBy, txn.SkippedBy) }

// listUndoCandidates returns the transactions that an undo without a selection may revert. With force, they include
// the targets of the last undo if that was incomplete, so that the user can repeat it with --force.
func (h Host) listUndoCandidates(summaries history.Summaries, force bool) history.Summaries {
	var repeatedUndo format.TxnID
	lastUndo := slices.IndexFunc(summaries, func(txn *history.Summary) bool { return txn.Kind == format.TxnUndo })
	if force && lastUndo >= 0 && summaries[lastUndo].Outcome != format.OutcomeComplete {
		repeatedUndo = summaries[lastUndo].ID
	}
	return h.listDestructive(summaries).Filter(func(txn *history.Summary) bool {
		return txn.RepeatCount == 0 && (getPriorUndo(txn) == "" || getPriorUndo(txn) == repeatedUndo)
	})
}
