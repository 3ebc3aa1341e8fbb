package e2e

import "testing"

// TestRecoveryByAgent has an agent find and repair its own losses with stet's commands.
func TestRecoveryByAgent(t *testing.T) {
	runMatrix(t, runProtections, func(c *conversation) {
		f := c.f
		results := c.runTurn(
			callShell("git clean -fdx data"),
			callShell("stet list && stet show data/rows.csv && stet diff data/rows.csv; stet status"),
			callShell("stet cat data/rows.csv"),
			callShell("stet undo --yes"),
			callShell("rm notes.md"),
			callShell("stet restore notes.md"),
			callShell("stet apply --yes --allow-recent --reason unused draft.md"),
		)
		f.expectSubstring(results[1], "git clean")
		f.expectSubstring(results[1], "-"+initialFiles["data/rows.csv"])
		f.expectSubstring(results[1], "guarded")
		f.expectSubstring(results[2], initialFiles["data/rows.csv"])
		f.expectInitialContent("data/rows.csv", "notes.md")
		f.expectAbsent("draft.md")
		f.runCommand("stet", "restore", "draft.md")
		f.expectInitialContent("draft.md")
		f.runCommand("stet", "verify")
	})
}
