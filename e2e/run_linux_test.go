package e2e

import (
	"strings"
	"testing"
)

var runProtections = []protection{runWithMount, runWithoutMount}

// TestUndoAfterRun has an agent edit and delete files, and undoes that from outside.
func TestUndoAfterRun(t *testing.T) {
	runMatrix(t, runProtections, func(c *conversation) {
		f := c.f
		results := c.runTurn(
			callRead("app.js"),
			callEdit("app.js", "const limit = 1;", "const limit = 2;"),
			callWrite("added.js", "const added = 1;"),
			callShell("git clean -fdx data"),
			callShell("rm notes.md "+outsideFile),
			callShell("find "+sealedFile+" -delete"),
		)
		f.expectContent("app.js", "const limit = 2;\n")
		f.expectContent("added.js", "const added = 1;\n")
		f.expectAbsent("data", "notes.md")
		f.expectInitialContent(sealedFile)
		// This also proves that the sandbox is on or off.
		if c.isSandboxed {
			f.expectInitialContent(outsideFile)
		} else {
			f.expectAbsent(outsideFile)
		}
		if c.protection.hasHooks {
			f.expectSubstring(strings.Join(results, ""), "stet undo")
		}
		f.runCommand("stet", "undo", "--session", "last", "--yes")
		f.expectInitialContent("app.js", "data/rows.csv", "notes.md", outsideFile, sealedFile)
		f.expectAbsent("added.js")
		f.runCommand("stet", "verify")
	})
}
