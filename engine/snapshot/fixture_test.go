package snapshot_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"stet/engine/enginetest"
	"stet/engine/format"
	"stet/engine/maintenance"
	"stet/engine/rewind"
	"stet/engine/snapshot"
	"stet/engine/store"
	"stet/platform"
)

var temporaryName = regexp.MustCompile(`\.stet-moved-\w+`)

type fixture struct{ *enginetest.Fixture }

func newFixture(t *testing.T) *fixture { return &fixture{Fixture: enginetest.NewFixture(t)} }

// runShell runs script in the workspace.
func (f *fixture) runShell(script string) {
	f.TB.Helper()
	if runtime.GOOS == "windows" {
		f.TB.Skip("the test needs a POSIX shell")
	}
	command := exec.Command("sh", "-ec", script)
	command.Dir = f.Root
	if output, err := command.CombinedOutput(); err != nil {
		f.TB.Fatalf("run %q: %v\n%s", script, err, output)
	}
}

func (f *fixture) scanWith(request snapshot.Request) snapshot.Result {
	f.TB.Helper()
	f.End()
	request.Header.Session = "scans"
	result, err := f.Scheduler.Snapshots.Scan(f.TB.Context(), request)
	f.Check(err)
	return result
}

func (f *fixture) scan() snapshot.Result {
	f.TB.Helper()
	return f.scanWith(snapshot.Request{})
}

func (f *fixture) reopen() {
	f.Close()
	f.Open()
}

func (f *fixture) setBudget(byteCount int64) {
	f.Scheduler.SetPolicy(maintenance.Policy{Keep: time.Hour, Budget: func(int64) int64 { return byteCount }})
}

func (f *fixture) undo(id format.TxnID) *rewind.Report {
	f.TB.Helper()
	host := rewind.Host{
		Writer: f.Writer, Maintenance: f.Scheduler, Session: "user", Process: &platform.Process{PID: 1},
		Progress: func(store.Progress) {}, Invalidate: func([]format.Path) {},
	}
	report, err := rewind.Undo(f.TB.Context(), host, rewind.UndoRequest{ID: string(id)})
	f.Check(err)
	return report
}

// describeEntries returns the entries of result, such as "rename a b; unlink c".
func (f *fixture) describeEntries(result snapshot.Result) string {
	if result.Txn == "" {
		return ""
	}
	var descriptions []string
	for _, entry := range f.ReadEntries(result.Txn) {
		description := fmt.Sprint(entry.Op, " ", entry.From, " ", entry.Path, " ", entry.Removal)
		description = temporaryName.ReplaceAllString(description, "TEMP")
		descriptions = append(descriptions, strings.Join(strings.Fields(description), " "))
	}
	return strings.Join(descriptions, "; ")
}

func (f *fixture) expectEntries(result snapshot.Result, expected string) {
	f.TB.Helper()
	enginetest.ExpectEqual(f.TB, "the list of entries", f.describeEntries(result), expected)
}

// expectGaps compares the result of FindGaps with expected, such as "a: budget".
func (f *fixture) expectGaps(path format.Path, expected string) {
	f.TB.Helper()
	gaps, err := f.Scheduler.Snapshots.FindGaps(f.TB.Context(), path)
	f.Check(err)
	enginetest.ExpectEqual(f.TB, "the list of gaps in "+string(path), describeGaps(gaps), expected)
}

func describeGaps(gaps []snapshot.Gap) string {
	var descriptions []string
	for _, gap := range gaps {
		descriptions = append(descriptions, fmt.Sprintf("%s: %s", gap.Path, gap.Reason))
	}
	return strings.Join(descriptions, "; ")
}

// readTree describes the kind, mode, content and hard links of each path in the workspace.
func (f *fixture) readTree() map[string]string {
	f.TB.Helper()
	tree, firstNames := map[string]string{}, map[platform.FileID]string{}
	f.Check(filepath.WalkDir(f.Root, func(path string, _ fs.DirEntry, err error) error {
		f.Check(err)
		stat, err := platform.StatPath(path)
		f.Check(err)
		name := string(format.PathOf(f.Root, path))
		tree[name] = fmt.Sprintf("%o", stat.Mode)
		switch stat.Kind() {
		case platform.KindFile:
			if firstNames[stat.ID] == "" {
				firstNames[stat.ID] = name
			}
			tree[name] += fmt.Sprintf(" %.4x %s", sha256.Sum256(f.ReadFile(format.Path(name))), firstNames[stat.ID])
		case platform.KindSymlink:
			target, err := os.Readlink(path)
			f.Check(err)
			tree[name] += " " + target
		}
		return nil
	}))
	return tree
}

// expectUndo undoes the transaction of result, and expects the tree expected and a next scan without entries.
func (f *fixture) expectUndo(result snapshot.Result, expected map[string]string) {
	f.TB.Helper()
	var problems []rewind.Problem
	if result.Txn != "" {
		problems = f.undo(result.Txn).Problems
	}
	if difference := cmp.Diff(expected, f.readTree()); difference != "" || len(problems) > 0 {
		f.TB.Fatalf("undo of %q has the problems %+v, and left (-expected +actual):\n%s",
			f.describeEntries(result), problems, difference)
	}
	if repeated := f.describeEntries(f.scan()); repeated != "" {
		f.TB.Fatalf("the scan after the undo of %q recorded %q, expected nothing", f.describeEntries(result), repeated)
	}
}

// readStore returns the content of the snapshot's files and of the objects, concatenated.
func (f *fixture) readStore() (content []byte) {
	for _, pattern := range []string{"snapshot.index", "packs/*", "objects/*/*"} {
		paths, err := filepath.Glob(filepath.Join(f.Writer.Workspace.Dir(), pattern))
		f.Check(err)
		for _, path := range paths {
			data, err := os.ReadFile(path)
			f.Check(err)
			content = append(content, data...)
		}
	}
	return content
}
