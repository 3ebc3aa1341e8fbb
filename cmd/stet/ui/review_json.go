package ui

import (
	"time"

	"stet/engine/format"
	"stet/engine/onlycopy"
	"stet/engine/review"
)

// reviewJSON is a review without its changes, which are streamed.
type reviewJSON struct {
	Session format.SessionID `json:"session"`
	Turns   []turnJSON       `json:"turns"`
	Refused []refusedJSON    `json:"refused"`
	Unseen  int              `json:"unseen"`
	Removed int              `json:"gone"`
}

type turnJSON struct {
	ID           format.TurnID  `json:"id"`
	Prompt       string         `json:"prompt"`
	Time         time.Time      `json:"time"`
	Transactions []format.TxnID `json:"transactions"`
	Undone       bool           `json:"undone,omitempty"`
}

type refusedJSON struct {
	Path
	Command     string        `json:"command"`
	Transaction format.TxnID  `json:"transaction"`
	Turn        format.TurnID `json:"turn"`
}

type netChangeJSON struct {
	Path
	Status      review.Status `json:"status"`
	Size        int64         `json:"size"`
	OnlyCopy    bool          `json:"only_copy"`
	Turn        format.TurnID `json:"turn"`
	Transaction format.TxnID  `json:"transaction"`

	From       string               `json:"from,omitempty"`
	FromBase64 []byte               `json:"from_base64,omitempty"`
	Elsewhere  onlycopy.Class       `json:"elsewhere,omitempty"`
	Restored   bool                 `json:"restored,omitempty"`
	Removal    format.RemovalReason `json:"gone,omitempty"`
}

// PrintReviewJSON prints the review of session. The changes that lost an only copy come first.
func (c *Console) PrintReviewJSON(session format.SessionID, result *review.Review) error {
	object := reviewJSON{
		Session: session, Turns: []turnJSON{}, Refused: []refusedJSON{},
		Unseen: result.UnseenCount, Removed: result.RemovedCount,
	}
	for _, group := range result.Groups {
		if group.Turn.ID != "" {
			object.Turns = append(object.Turns, newTurnJSON(group))
		}
	}
	for _, refusal := range result.ListRefusedCommands() {
		object.Refused = append(object.Refused, refusedJSON{
			Path: NewPath(refusal.Path), Command: FormatCommand(refusal.Summary),
			Transaction: refusal.Txn, Turn: refusal.Summary.Turn,
		})
	}
	others := result.Changes.Filter(func(change *review.Change) bool { return !change.IsOnlyCopy() })
	return c.PrintJSONObject(object, "changes", func(yield func(netChangeJSON) bool) {
		for _, change := range append(result.Changes.ListOnlyCopies(), others...) {
			if !yield(newNetChangeJSON(change)) {
				return
			}
		}
	})
}

func newTurnJSON(group *review.Group) turnJSON {
	turn := turnJSON{
		ID: group.Turn.ID, Prompt: string(group.Turn.Prompt), Time: group.Time().Std(),
		Transactions: []format.TxnID{}, Undone: group.IsUndone(),
	}
	for _, txn := range group.Txns {
		turn.Transactions = append(turn.Transactions, txn.ID)
	}
	return turn
}

func newNetChangeJSON(change *review.Change) netChangeJSON {
	txn := change.Cause().Summary
	object := netChangeJSON{
		Path: NewPath(change.Path), Status: change.Status, Size: change.Size(), OnlyCopy: change.IsOnlyCopy(),
		Turn: txn.Turn, Transaction: txn.ID, From: string(change.From), FromBase64: GetNonUTF8Bytes(change.From),
	}
	if loss := change.Loss; loss != nil {
		object.Restored, object.Removal = loss.IsRestored, loss.Capture.Removal
		if loss.Class != onlycopy.OnlyCopy {
			object.Elsewhere = loss.Class
		}
	}
	return object
}
