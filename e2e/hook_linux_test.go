package e2e

import (
	"path/filepath"
	"regexp"
	"testing"

	"stet/fs/agent"
)

// TestHooksWithoutRun checks the hook's denials, its snapshots, and the command that a denial prescribes.
func TestHooksWithoutRun(t *testing.T) {
	runMatrix(t, []protection{hooksOnly}, func(c *conversation) {
		f := c.f
		outsidePath := homeDirectory + "/outside.txt"
		f.writeFile(outsidePath, "outside\n")
		results := c.runTurn(
			callShell("rm "+outsidePath),
			callShell("rm "+sealedFile),
			callShell("echo replaced > draft.md"),
			callShell("stet purge --force --yes --path draft.md"),
			callShell("stet hook uninstall --user "+c.driver.name),
			callShell("stet apply --yes --allow-recent --reason unused data"),
		)
		f.expectSubstring(results[0], "stet apply")
		f.expectSubstring(results[1], "sealed")
		f.expectSubstring(results[3], "`stet purge`")
		f.expectSubstring(results[4], "`stet hook uninstall`")
		f.expectInitialContent("notes.md", sealedFile)
		f.expectContent("draft.md", "replaced\n")
		f.expectAbsent("data")

		if c.driver == claudeDriver {
			c.expectFirstCallFailed()
		}

		// The hook is still installed in the next turn.
		// Codex sends a hook's report before the call's output, where it counts toward the previous result.
		results = c.runTurn(callShell("true"), callShell("rm notes.md"), callShell("stet restore data notes.md"))
		f.expectSubstring(results[0]+results[1], "stet undo")
		f.expectContent(outsidePath, "outside\n")
		f.expectInitialContent("notes.md", "data/rows.csv")
		f.expectSubstring(f.runCommand("stet", "cat", "draft.md"), initialFiles["draft.md"])
		f.runCommand("stet", "verify")
	})
}

// expectFirstCallFailed checks that stet can read from Claude Code's transcript when a call without a closing event
// ended.
func (c *conversation) expectFirstCallFailed() {
	paths, err := filepath.Glob(filepath.Join(homeDirectory, c.driver.transcriptGlob))
	c.f.check(err)
	match := regexp.MustCompile(`"tool_use_id":"([^"]+)"`).FindStringSubmatch(c.readTranscripts()[0])
	if match == nil || (agent.CallRef{Transcript: paths[0], ID: match[1]}).FindFailureTime().IsZero() {
		c.f.t.Errorf("%s shows no failure of the first call, %q", paths[0], match)
	}
}
