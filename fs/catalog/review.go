package catalog

import (
	"context"
	"errors"
	"slices"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/review"
	"stet/fs/client"
)

// ErrNothingToReview reports that a workspace has no session with a change or a refusal.
var ErrNothingToReview = errors.New("no session has changed a file in this workspace")

// Scope is a session, a turn or a period, with IDs as the user typed them. The zero value is the latest session.
type Scope struct {
	SessionID, TurnID string
	Since             format.Timestamp
}

// Selection is the transactions and the turns in a [Scope].
type Selection struct {
	Source  *History
	Session format.SessionID // empty for a period
	Turn    format.TurnID    // empty unless the scope is a turn
	Txns    history.Summaries
	Turns   history.Turns
}

// NewReviewer returns a reviewer of the workspace, which must have a history.
func (h *History) NewReviewer() *review.Reviewer {
	return review.NewReviewer(h.Location.Workspace, h.Location.Root, h.Location.Home)
}

// Review returns the review of selection. It reports what cannot be read, and reviews the rest.
func (c *Catalog) Review(ctx context.Context, selection Selection) *review.Review {
	result, err := selection.Source.NewReviewer().Build(ctx, selection.Txns, selection.Turns)
	c.ReportError(err)
	return result
}

// Select resolves scope in source or, for an ID that source does not have, in another history. It reads no older
// history than it needs.
func (c *Catalog) Select(ctx context.Context, source *History, scope Scope) (Selection, error) {
	selection, err := c.selectIn(ctx, source, scope)
	isID := scope.SessionID != "" && scope.SessionID != history.LastSession ||
		scope.TurnID != "" && scope.TurnID != history.LastTurn
	if err == nil || !isID || source.Location.Workspace != nil && !errors.Is(err, history.ErrUnknownID) {
		return selection, err
	}
	for _, other := range c.listOthers() {
		if selection, err := c.selectIn(ctx, other, scope); err == nil {
			return selection, nil
		}
	}
	return selection, err
}

func (c *Catalog) selectIn(ctx context.Context, source *History, scope Scope) (Selection, error) {
	selection := Selection{Source: source}
	if source.Location.Workspace == nil {
		return selection, ErrNothingToReview
	}
	caller, err := client.Refresh(ctx, source.Location)
	c.ReportError(err)
	reader := source.Reader()
	var readErr error
	switch {
	case scope.Since != 0:
		selection.Txns, readErr = reader.ReadSummariesSince(scope.Since)
		selection.Turns, err = readTurnsSince(reader, selection.Txns, scope.Since)
	case scope.TurnID != "":
		var summaries history.Summaries
		if scope.TurnID == history.LastTurn {
			summaries, _ = reader.ReadSummaries()
		}
		turn, findErr := reader.ResolveTurn(scope.TurnID, summaries, caller.Turn)
		if findErr != nil {
			return selection, findErr
		}
		selection.Session, selection.Turn, selection.Turns = turn.Session, turn.ID, history.Turns{turn}
		selection.Txns, readErr = reader.ReadTurnSummaries(turn.ID)
	default:
		selection.Session = caller.Session
		if isLatest := scope.SessionID == "" || scope.SessionID == history.LastSession; !isLatest || !caller.InRun {
			selection.Session, err = findSession(source, scope.SessionID)
			if err != nil {
				return selection, err
			}
		}
		selection.Txns, readErr = reader.ReadSessionSummaries(selection.Session)
		selection.Turns, err = reader.ReadTurns(selection.Session)
	}
	c.ReportError(errors.Join(readErr, err))
	return selection, nil
}

func readTurnsSince(reader *history.Reader, txns history.Summaries, since format.Timestamp) (history.Turns, error) {
	hasTxn := map[format.TurnID]bool{}
	for _, txn := range txns {
		hasTxn[txn.Turn] = true
	}
	turns, err := reader.ReadTurns("")
	return slices.DeleteFunc(turns, func(turn history.Turn) bool { return turn.Time < since && !hasTxn[turn.ID] }), err
}
