package history

import (
	"fmt"
	"slices"
	"strings"

	"stet/engine/format"
)

// LastTurn is the user's name for the newest turn that has changes left to undo.
const LastTurn = "last"

// Turn is one prompt to an agent.
type Turn struct {
	format.Turn
	Number int // the position in its session, from 1
}

// Turns is a list of one workspace's turns, oldest first.
type Turns []Turn

// ReadTurns returns the turns of session, or of every session if that is "".
func (r *Reader) ReadTurns(session format.SessionID) (Turns, error) {
	var turns Turns
	for turn, err := range r.workspace.ScanTurns(string(session)) {
		if err != nil {
			return nil, err
		}
		if session == "" || turn.Session == session {
			turns = append(turns, Turn{Turn: turn})
		}
	}
	slices.Reverse(turns)
	// Two hooks can record one prompt.
	isListed := map[format.TurnID]bool{}
	turns = slices.DeleteFunc(turns, func(turn Turn) bool {
		isDuplicate := isListed[turn.ID]
		isListed[turn.ID] = true
		return isDuplicate
	})
	turnCounts := map[format.SessionID]int{}
	for index := range turns {
		turnCounts[turns[index].Session]++
		turns[index].Number = turnCounts[turns[index].Session]
	}
	return turns, nil
}

// IndexByID returns a map of the turns.
func (t Turns) IndexByID() map[format.TurnID]Turn {
	turns := make(map[format.TurnID]Turn, len(t))
	for _, turn := range t {
		turns[turn.ID] = turn
	}
	return turns
}

// FindTurn returns the turn whose ID is input, or has input as a unique prefix. It reads no transaction.
func (r *Reader) FindTurn(input string) (Turn, error) {
	prefix := format.NormalizeID(input)
	var matches []format.Turn
	for turn, err := range r.workspace.ScanTurns(`"id":"` + prefix) {
		if err != nil {
			return Turn{}, err
		}
		isListed := len(matches) > 0 && matches[0].ID == turn.ID
		if prefix != "" && strings.HasPrefix(string(turn.ID), prefix) && !isListed {
			matches = append(matches, turn)
		}
	}
	if len(matches) == 0 {
		return Turn{}, fmt.Errorf("there is no turn %q; %w", input, UnknownTurnError{})
	}
	if len(matches) > 1 {
		return Turn{}, fmt.Errorf("the prefix %q matches %d turn IDs, such as %s and %s; use a longer prefix",
			input, len(matches), matches[0].ID, matches[1].ID)
	}
	turns, err := r.ReadTurns(matches[0].Session)
	return turns.IndexByID()[matches[0].ID], err
}

// ResolveTurn is [Reader.FindTurn], but also accepts [LastTurn], which it finds among summaries. current is the turn
// that the requester is part of, or "". Inside a turn, the last turn is an earlier one of the same conversation,
// because a request to undo is a prompt itself.
func (r *Reader) ResolveTurn(input string, summaries Summaries, current format.TurnID) (Turn, error) {
	if input != LastTurn {
		return r.FindTurn(input)
	}
	hasChanges := map[format.TurnID]bool{}
	for _, txn := range summaries {
		if txn.Kind != format.TxnUndo && !txn.IsFullyUndone() && txn.CountChanges() > txn.AgentState {
			hasChanges[txn.Turn] = true
		}
	}
	conversation := ""
	for turn, err := range r.workspace.ScanTurns("") {
		switch {
		case err != nil:
			return Turn{}, err
		case turn.ID == current:
			conversation = turn.Conversation
		case hasChanges[turn.ID] && (current == "" || turn.Conversation == conversation):
			return r.FindTurn(string(turn.ID))
		}
	}
	if current != "" {
		return Turn{}, fmt.Errorf("no earlier turn of this conversation has changes left to undo; %w",
			UnknownTurnError{})
	}
	return Turn{}, fmt.Errorf("no turn has changes left to undo in this workspace; %w", UnknownTurnError{})
}

// FilterByTurn returns a new list of the transactions of turn.
func (s Summaries) FilterByTurn(turn format.TurnID) Summaries {
	return s.Filter(func(txn *Summary) bool { return txn.Turn == turn })
}

// UnknownTurnError is [ErrUnknownID] with the hint for a turn.
type UnknownTurnError struct{}

func (UnknownTurnError) Error() string { return "`stet review` shows the turns" }
func (UnknownTurnError) Unwrap() error { return ErrUnknownID }
