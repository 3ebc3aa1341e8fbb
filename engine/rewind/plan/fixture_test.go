package plan_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/journal"
	"stet/engine/rewind/plan"
	"stet/engine/store"
	"stet/platform"
)

// fixture is a workspace whose files are changed by operations such as "write PATH TEXT", with or without entries.
type fixture struct {
	t      *testing.T
	root   string
	writer *journal.Writer
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	f := &fixture{t: t, root: root}
	f.requireNoError(err)
	stat, err := platform.StatPath(root)
	f.requireNoError(err)
	workspace, err := store.RegisterWorkspace(t.TempDir(), root, stat.ID)
	f.requireNoError(err)
	tree, err := store.OpenTree(root)
	f.requireNoError(err)
	f.writer, err = journal.OpenWriter(workspace, tree, history.NewSummaryObserver(workspace))
	f.requireNoError(err)
	t.Cleanup(func() {
		f.requireNoError(f.writer.Close())
		tree.Close()
	})
	return f
}

func (f *fixture) requireNoError(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func splitOperations(script string) (operations [][]string) {
	for operation := range strings.SplitSeq(script, ";") {
		if fields := strings.Fields(operation); len(fields) > 0 {
			operations = append(operations, fields)
		}
	}
	return operations
}

// applyUnrecorded applies the operations in script, which are separated by semicolons, without entries.
func (f *fixture) applyUnrecorded(script string) {
	f.t.Helper()
	for _, operation := range splitOperations(script) {
		f.requireNoError(f.applyOperation(operation))
	}
}

func (f *fixture) applyOperation(operation []string) error {
	path := filepath.Join(f.root, operation[1])
	switch operation[0] {
	case "write":
		return os.WriteFile(path, []byte(operation[2]), 0o600)
	case "mkdir":
		return os.Mkdir(path, 0o700)
	case "remove":
		return os.Remove(path)
	case "rename":
		return os.Rename(path, filepath.Join(f.root, operation[2]))
	}
	return fmt.Errorf("unknown operation %q", operation[0])
}

// applyRecorded applies the operations in script as one transaction, and returns its ID.
func (f *fixture) applyRecorded(script string) format.TxnID {
	f.t.Helper()
	txn, err := f.writer.Begin(format.Header{Kind: format.TxnCommand, Session: "tests"})
	f.requireNoError(err)
	defer txn.Close()
	for _, operation := range splitOperations(script) {
		f.recordOperation(txn, operation)
	}
	return txn.ID
}

func (f *fixture) recordOperation(txn *journal.Txn, operation []string) {
	f.t.Helper()
	at, err := f.writer.Tree.Open(format.Path(operation[1]))
	f.requireNoError(err)
	defer at.Dir.Close()
	stat, err := at.Stat()
	f.requireNoError(err)
	apply := func() error { return f.applyOperation(operation) }
	switch {
	case stat == nil:
		f.requireNoError(txn.RecordAction(format.Entry{Op: format.OpCreate}, nil, at, apply))
	case operation[0] == "remove" && stat.Kind() == platform.KindDir:
		f.requireNoError(txn.Remove(format.Entry{Op: format.OpRmdir}, nil, at, stat))
	case operation[0] == "remove":
		f.requireNoError(txn.Remove(format.Entry{Op: format.OpUnlink}, nil, at, stat))
	case operation[0] == "rename":
		to, err := f.writer.Tree.Open(format.Path(operation[2]))
		f.requireNoError(err)
		defer to.Dir.Close()
		entry := format.Entry{Op: format.OpRename, From: at.Path, Before: format.StateOf(stat)}
		f.requireNoError(txn.RecordAction(entry, nil, to, apply))
	default:
		file, err := at.Dir.OpenReadOnly(at.Name)
		f.requireNoError(err)
		entry := format.Entry{Op: format.OpTruncate, Path: at.Path, Before: format.StateOf(stat)}
		intent, err := txn.Copy(entry, nil, file)
		f.requireNoError(err)
		f.requireNoError(file.Close())
		f.requireNoError(apply())
		intent.CommitAt(at)
	}
}

// getEnvironment returns the planner's environment, and the transaction txnID in its history.
func (f *fixture) getEnvironment(txnID format.TxnID) (plan.Environment, history.Summaries) {
	f.t.Helper()
	summaries, err := history.NewReader(f.writer.Workspace).ReadSummaries()
	f.requireNoError(err)
	txn, err := summaries.FindTransaction(string(txnID))
	f.requireNoError(err)
	env := plan.Environment{
		Workspace: f.writer.Workspace, Tree: f.writer.Tree, History: summaries, Progress: func(store.Progress) {},
	}
	return env, history.Summaries{txn}
}

// listFiles returns the path, size and mtime of every file in the workspace.
func (f *fixture) listFiles() (lines []string) {
	f.t.Helper()
	f.requireNoError(filepath.Walk(f.root, func(path string, info os.FileInfo, err error) error {
		if err == nil {
			lines = append(lines, fmt.Sprint(path, " ", info.Size(), " ", info.ModTime()))
		}
		return err
	}))
	return lines
}

// describePlan closes p, and returns its changes and problems, sorted and separated by semicolons.
func (f *fixture) describePlan(p *plan.Plan) string {
	f.t.Helper()
	f.requireNoError(p.Err())
	var lines []string
	report := p.GetFinalReport()
	for _, change := range report.Changes {
		lines = append(lines, fmt.Sprint(change.Action, " ", change.Path))
	}
	for _, problem := range report.Problems {
		lines = append(lines, fmt.Sprint(problem.Reason, " ", problem.Path))
	}
	f.requireNoError(p.Close())
	slices.Sort(lines)
	return strings.Join(lines, "; ")
}
