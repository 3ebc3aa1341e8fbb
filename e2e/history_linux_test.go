package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// TestRowsAfterRun checks that the history has the agent's losses under their own names, and nothing else.
func TestRowsAfterRun(t *testing.T) {
	runMatrix(t, runProtections, func(c *conversation) {
		f := c.f
		// `hook install` has a row of its own.
		initialRowCount := len(f.listRows())
		results := c.runTurn(callShell("ls -a"), callShell("git status --short"))
		if text := strings.Join(results, ""); strings.Contains(text, "stet") {
			f.t.Errorf("stet reported a loss to the model after read-only commands:\n%s", text)
		}
		if rows := f.listRows(); len(rows) != initialRowCount {
			f.t.Errorf("rows after read-only commands are %+v, expected no new one", rows)
		}

		const command = "git clean -fdx data && echo 'cleaned'"
		c.runTurn(callRead("app.js"), callEdit("app.js", "const limit = 1;", "const limit = 2;"), callShell(command))
		rows := f.listRows()
		if len(rows) != initialRowCount+2 {
			f.t.Fatalf("rows are %+v, expected one for the command and one for the edit", rows)
		}
		if rows[0].Command != command {
			f.t.Errorf("command of the newest row is %q, expected %q", rows[0].Command, command)
		}
		if name := rows[1].Command; !strings.Contains(name, " app.js") || strings.Contains(name, "tee") {
			f.t.Errorf("command of the edit is %q, expected the tool and the file", name)
		}

		transcripts := c.readTranscripts()
		f.runCommand("stet", "undo", "--yes", rows[1].ID)
		f.expectInitialContent("app.js")
		f.expectAbsent("data")
		if !slices.Equal(c.readTranscripts(), transcripts) {
			f.t.Error("undoing the edit changed the agent's transcripts")
		}
	})
}

func (c *conversation) readTranscripts() []string {
	c.f.t.Helper()
	paths, err := filepath.Glob(filepath.Join(homeDirectory, c.driver.transcriptGlob))
	if len(paths) == 0 {
		c.f.t.Fatalf("no transcript matches %s (error: %v)", c.driver.transcriptGlob, err)
	}
	var transcripts []string
	for _, path := range paths {
		content, err := os.ReadFile(path)
		c.f.check(err)
		transcripts = append(transcripts, string(content))
	}
	return transcripts
}
