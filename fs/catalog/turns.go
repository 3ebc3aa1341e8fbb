package catalog

import (
	"errors"
	"fmt"

	"stet/engine/format"
	"stet/engine/history"
)

// FindTurn resolves a turn ID, a prefix of one, or "last", which needs the history to be loaded.
func (h *History) FindTurn(input string) (history.Turn, error) {
	if h.Location.Workspace == nil || input == "" {
		return history.Turn{}, fmt.Errorf("there is no turn %q; %w", input, history.UnknownTurnError{})
	}
	return h.Reader().ResolveTurn(input, h.Summaries, h.caller.Turn)
}

// GetPrompt returns the prompt of turn, or "" if it is unknown or has been removed.
func (h *History) GetPrompt(turn format.TurnID) format.Text {
	if turn != "" && h.turns == nil {
		turns, _ := h.Reader().ReadTurns("") // commands that select a turn report the error
		h.turns = turns.IndexByID()
	}
	return h.turns[turn].Prompt
}

// FindTurn resolves a turn ID or a prefix of one in the own history, or else in another.
func (c *Catalog) FindTurn(input string) (*History, history.Turn, error) {
	if input == history.LastTurn {
		c.LoadOwn()
	}
	turn, err := c.Own.FindTurn(input)
	if errors.Is(err, history.ErrUnknownID) && input != history.LastTurn {
		for _, other := range c.LoadOthers() {
			if turn, err := other.FindTurn(input); err == nil {
				return other, turn, nil
			}
		}
	}
	return c.Own, turn, err
}
