package maintenance_test

import (
	"testing"
	"time"

	"stet/engine/enginetest"
	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/maintenance"
)

func TestExpiryRemovesOldPrompts(t *testing.T) {
	f := enginetest.NewFixture(t)
	workspace := f.Writer.Workspace
	for _, turn := range []format.Turn{
		{ID: "old", Time: format.Now() - format.Timestamp(48*time.Hour), Prompt: "old prompt"},
		{ID: "new", Time: format.Now(), Prompt: "new prompt"},
	} {
		if err := workspace.AppendTurn(turn); err != nil {
			t.Fatal(err)
		}
	}
	policy := maintenance.Policy{Keep: 24 * time.Hour, Budget: newFixedBudget(1 << 30)}
	if err := f.Scheduler.ApplyPolicy(t.Context(), policy); err != nil {
		t.Fatal(err)
	}
	turns, err := history.NewReader(workspace).ReadTurns("")
	if err != nil || len(turns) != 2 || turns[0].Prompt != "" || turns[1].Prompt != "new prompt" {
		t.Errorf("turns are %+v (error: %v), expected both, and only the new one with its prompt", turns, err)
	}
}
