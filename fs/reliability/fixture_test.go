//go:build linux

package reliability

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"stet/cmd/stet/stettest"
)

// projectFixture is a sandbox with a project in which every file has distinct content.
type projectFixture struct {
	*testing.T
	*stettest.Sandbox
	original      snapshot
	originalPaths map[string]string // each original file's path, by digest
}

// newProjectFixture fills the sandbox's project with directories d0, d1, ... of files f0, f1, ...
func newProjectFixture(t *testing.T, sandbox *stettest.Sandbox, directoryCount, fileCount int) *projectFixture {
	t.Helper()
	fixture := &projectFixture{T: t, Sandbox: sandbox}
	for d := range directoryCount {
		fixture.requireNoError(os.MkdirAll(fixture.path("d%d", d), 0o755))
		for f := range fileCount {
			line := fmt.Sprintf("file %d of directory %d\n", f, d)
			content := []byte(strings.Repeat(line, 1+f*f%900))
			fixture.requireNoError(os.WriteFile(fixture.path("d%d/f%d", d, f), content, 0o640))
		}
	}
	fixture.recordOriginal()
	return fixture
}

// recordOriginal saves the project's current state as the one that assertions compare against.
func (f *projectFixture) recordOriginal() {
	f.original = f.snapshot()
	f.originalPaths = f.hashFiles(f.Project)
}

func (f *projectFixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *projectFixture) path(format string, args ...any) string {
	return filepath.Join(f.Project, fmt.Sprintf(format, args...))
}

// tryScript runs a shell script from outside the project, which is $P, and returns all its output.
func (f *projectFixture) tryScript(script string, env ...string) (string, error) {
	cmd := f.Command(context.Background(), "timeout", "-k", "5", "120", "bash", "-c", script)
	cmd.Dir = f.Root
	cmd.Env = append(append(env, "P="+f.Project), cmd.Env...)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (f *projectFixture) runScript(script string, env ...string) string {
	f.Helper()
	output, err := f.tryScript(script, env...)
	if err != nil {
		f.Fatalf("%s: %v\n%s", script, err, output)
	}
	return output
}

func (f *projectFixture) snapshot() snapshot {
	f.Helper()
	s, err := takeSnapshot(f.Project)
	f.requireNoError(err)
	return s
}

func (f *projectFixture) hashFiles(root string) map[string]string {
	f.Helper()
	found := map[string]string{}
	f.requireNoError(filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() {
			return err
		}
		sum, err := hashFile(path)
		found[sum] = path
		return err
	}))
	return found
}

type transaction struct {
	ID, Session, Command, Kind string
	Files                      int
}

type entry struct{ Op, Path, SHA256 string }

func (f *projectFixture) listTransactions() (all []transaction) {
	f.Helper()
	f.requireNoError(json.Unmarshal([]byte(f.runScript(`stet -C "$P" list --all --json 2>/dev/null`)), &all))
	return all
}

func (f *projectFixture) listEntries(id string) []entry {
	f.Helper()
	var response struct{ Entries []entry }
	f.requireNoError(json.Unmarshal([]byte(f.runScript(`stet -C "$P" show --all --json `+id+` 2>/dev/null`)),
		&response))
	return response.Entries
}

// findLostFiles returns the original files that are neither in the project nor in a store that verifies.
func (f *projectFixture) findLostFiles() (paths []string) {
	f.Helper()
	f.runScript(`stet -C "$P" verify`)
	recoverable := f.hashFiles(f.Project)
	// An append loses nothing, so nothing is captured for it.
	if data, err := os.ReadFile(f.path("d0/f5")); err == nil {
		recoverable[fmt.Sprintf("%x", sha256.Sum256(bytes.TrimSuffix(data, []byte("more\n"))))] = "d0/f5"
	}
	for _, txn := range f.listTransactions() {
		for _, e := range f.listEntries(txn.ID) {
			recoverable[e.SHA256] = e.Path
		}
	}
	for sum, path := range f.originalPaths {
		if _, ok := recoverable[sum]; !ok {
			paths = append(paths, path)
		}
	}
	return paths
}

func (f *projectFixture) assertNothingLost() {
	f.Helper()
	if findLostFiles := f.findLostFiles(); len(findLostFiles) > 0 {
		f.Fatalf("lost %d files: %q", len(findLostFiles), findLostFiles[:min(len(findLostFiles), 10)])
	}
}

func (f *projectFixture) assertOriginalTree(output string) {
	f.Helper()
	if diff := cmp.Diff(f.original, f.snapshot()); diff != "" {
		f.Fatalf("the project differs from the original (-expected +actual):\n%s\n%s", diff, output)
	}
}

// clearMount unmounts the project if a killed server left it mounted.
func (f *projectFixture) clearMount() {
	f.Helper()
	f.runScript(`! grep -qF " $P " /proc/self/mountinfo ||
		stet unmount "$P" || ! grep -qF " $P " /proc/self/mountinfo`)
}

// requireRoot skips the test if the user is not root. In CI it fails the test instead.
func requireRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() == 0 {
		return
	}
	if os.Getenv("CI") != "" {
		t.Fatalf("mounting a filesystem needs root, and the effective uid is %d", os.Geteuid())
	}
	t.Skip("mounting a filesystem needs root")
}
