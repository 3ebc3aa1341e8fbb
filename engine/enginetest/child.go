package enginetest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The environment variables that pass a fixture to a child process.
const (
	childRootVariable = "STET_TEST_CHILD_ROOT"
	childHomeVariable = "STET_TEST_CHILD_HOME"
)

// RunChild crashes the writer, runs the current top-level test in a child process with fault injected unless it is
// empty, and opens a new writer. It returns the steps that the child took.
func (f *Fixture) RunChild(fault string) (steps []string) {
	f.TB.Helper()
	testName, _, _ := strings.Cut(f.TB.Name(), "/")
	stepLog := filepath.Join(f.TB.TempDir(), "steps")
	f.Crash(func() {
		//nolint:gosec // The program is the test binary.
		child := exec.CommandContext(f.TB.Context(), os.Args[0], "-test.run=^"+testName+"$")
		child.Env = append(os.Environ(),
			childRootVariable+"="+f.Root, childHomeVariable+"="+f.Home, "STET_FAULT="+fault, "STET_STEPS="+stepLog)
		output, err := child.CombinedOutput()
		if err != nil && !strings.Contains(err.Error(), "killed") {
			f.TB.Fatalf("child process: %v: %s", err, output)
		}
	})
	logged, _ := os.ReadFile(stepLog)
	return strings.Fields(string(logged))
}

// OpenChildFixture opens the fixture of the parent process. It returns nil unless [Fixture.RunChild] started this one.
func OpenChildFixture(tb testing.TB) *Fixture {
	tb.Helper()
	root := os.Getenv(childRootVariable)
	if root == "" {
		return nil
	}
	f := &Fixture{Recorder: &Recorder{TB: tb, Root: root}, Home: os.Getenv(childHomeVariable)}
	f.Open()
	return f
}
