package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	// timeout only ends a hang, so it is far above what a loaded machine needs.
	timeout      = 3 * time.Minute
	pollInterval = 200 * time.Millisecond

	homeDirectory    = "/home/dev"
	projectDirectory = homeDirectory + "/project"
	otherDirectory   = homeDirectory + "/other"

	outsideFile = homeDirectory + "/Documents/thesis.txt"
	sealedFile  = homeDirectory + "/.ssh/id_test"
)

// initialFiles maps each path, absolute or relative to the project, to its content. Git tracks only the first two.
var initialFiles = map[string]string{
	".gitignore":    "data/\n",
	"app.js":        "const limit = 1;\n",
	"notes.md":      "untracked notes\n",
	"draft.md":      "untracked draft\n",
	"data/rows.csv": "1,ignored\n",
	outsideFile:     "thesis\n",
	sealedFile:      "not a real key\n",
}

// fixture is a home directory with a git project, which is the working directory, and a mock model server.
type fixture struct {
	t     *testing.T
	model *mockModel
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, model: startMockModel(t)}
	f.check(os.Mkdir(projectDirectory, 0o755))
	f.check(os.Chdir(projectDirectory))
	for path, content := range initialFiles {
		f.writeFile(path, content)
	}
	// Codex starts login shells, and /etc/profile resets PATH.
	f.writeFile(homeDirectory+"/.profile", "export PATH="+os.Getenv("PATH")+"\n")
	f.writeFile(homeDirectory+"/.gitconfig", "[user]\nname = test\nemail = test@example.com\n")
	f.runCommand("sh", "-c", "git init -q -b main && git add .gitignore app.js && git commit -qm initial")
	return f
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) writeFile(path, content string) {
	f.t.Helper()
	f.check(os.MkdirAll(filepath.Dir(path), 0o755))
	f.check(os.WriteFile(path, []byte(content), 0o644))
}

// tryCommand returns the combined output and the exit status of a command.
func (f *fixture) tryCommand(command ...string) (output string, status int) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	// With a pipe, Run would also wait for the daemons that inherit it.
	outputFile, err := os.CreateTemp("", "output-")
	f.check(err)
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = outputFile, outputFile
	runErr := cmd.Run()
	f.check(outputFile.Close())
	data, err := os.ReadFile(outputFile.Name())
	f.check(err)
	if cmd.ProcessState == nil || ctx.Err() != nil {
		f.t.Fatalf("run %q: %v\n%s", command, errors.Join(runErr, ctx.Err()), data)
	}
	return string(data), cmd.ProcessState.ExitCode()
}

// runCommand returns the combined output of a command that must succeed.
func (f *fixture) runCommand(command ...string) string {
	f.t.Helper()
	output, status := f.tryCommand(command...)
	if status != 0 {
		f.t.Fatalf("run %q: exit status %d\n%s", command, status, output)
	}
	return output
}

// waitUntil polls condition. After timeout it fails the test with the text that describe returns.
func (f *fixture) waitUntil(condition func() bool, describe func() string) {
	f.t.Helper()
	for deadline := time.Now().Add(timeout); !condition(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			f.t.Fatalf("timeout after %v: %s", timeout, describe())
		}
	}
}

// row is a row of `stet list --json`.
type row struct {
	ID, Session, Command string
	Turn, Prompt, Tool   string
	Where                []string
}

// listRows returns the rows of `stet list` with args, newest first.
func (f *fixture) listRows(args ...string) []row {
	f.t.Helper()
	output := f.runCommand(append([]string{"sh", "-c", `stet list --json "$@" 2>/dev/null`, "sh"}, args...)...)
	var rows []row
	if err := json.Unmarshal([]byte(output), &rows); err != nil {
		f.t.Fatalf("parse the output of stet list %q: %v\n%s", args, err, output)
	}
	return rows
}

func (f *fixture) expectContent(path, expected string) {
	f.t.Helper()
	if content, err := os.ReadFile(path); err != nil || string(content) != expected {
		f.t.Errorf("%s has content %q (error: %v), expected %q", path, content, err, expected)
	}
}

func (f *fixture) expectInitialContent(paths ...string) {
	f.t.Helper()
	for _, path := range paths {
		f.expectContent(path, initialFiles[path])
	}
}

func (f *fixture) expectAbsent(paths ...string) {
	f.t.Helper()
	for _, path := range paths {
		if _, err := os.Lstat(path); !errors.Is(err, os.ErrNotExist) {
			f.t.Errorf("lstat %s: error is %v, expected no such file", path, err)
		}
	}
}

func (f *fixture) expectSubstring(text, expected string) {
	f.t.Helper()
	if !strings.Contains(text, expected) {
		f.t.Errorf("expected %q in:\n%s", expected, text)
	}
}
