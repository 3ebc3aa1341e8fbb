package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// turnProtections are the protections under which stet records turns.
var turnProtections = append(slices.Clone(runProtections), hooksOnly)

// TestUndoTurn undoes the second of three prompts from outside, and then has the agent undo the third.
func TestUndoTurn(t *testing.T) {
	runMatrix(t, turnProtections, func(c *conversation) {
		f := c.f
		if c.driver == geminiDriver && !c.protection.hasHooks {
			f.runCommand("stet", "hook", "install", "--user", "gemini") // a run cannot add a hook to Gemini CLI
		}
		formatModule := func(first, second, third, user int) string {
			return fmt.Sprintf("first = %d\n#1\n#2\nsecond = %d\n#3\n#4\nthird = %d\n#5\n#6\nuser = %d\n",
				first, second, third, user)
		}
		f.writeFile("module.py", formatModule(0, 0, 0, 0))
		c.runTurn(callRead("module.py"), callEdit("module.py", "first = 0", "first = 1"), callWrite("kept.js", "kept"))
		const command = "git clean -fdx data notes.md"
		results := c.runTurn(
			callRead("module.py"), callEdit("module.py", "second = 0", "second = 1"), callShell(command))
		if count := strings.Count(strings.Join(results, ""), "stet undo"); count != 1 {
			f.t.Errorf("the loss was reported %d times, expected once", count)
		}
		c.runTurn(callRead("module.py"), callEdit("module.py", "third = 0", "third = 1"))
		f.writeFile("module.py", formatModule(1, 1, 1, 1))

		rows := slices.DeleteFunc(f.listRows(), func(r row) bool { return r.Prompt != "scripted-turn-2" })
		if len(rows) != 2 || rows[0].Turn != rows[1].Turn || rows[0].Command != command ||
			rows[1].Tool == "" || !strings.Contains(rows[1].Command, "module.py") {
			f.t.Fatalf("rows are %+v, expected the command and the edit under the second prompt", f.listRows())
		}
		transcripts := c.readTranscripts()
		f.runCommand("stet", "undo", "--turn", rows[0].Turn, "--yes")
		f.expectContent("module.py", formatModule(1, 0, 1, 1))
		f.expectInitialContent("data/rows.csv", "notes.md")
		if !slices.Equal(c.readTranscripts(), transcripts) {
			f.t.Error("undoing the turn changed the agent's transcripts")
		}

		c.runTurn(callShell("stet undo --turn last --yes"))
		if count := strings.Count(f.model.getLastRequest(), "the user has reverted"); count != 1 {
			f.t.Errorf("the model was told of the revert %d times, expected once", count)
		}
		f.expectContent("module.py", formatModule(1, 0, 0, 1))
		f.expectContent("kept.js", "kept\n")
		f.runCommand("stet", "verify")
	})
}
