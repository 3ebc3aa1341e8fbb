package enginetest

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"stet/engine/maintenance"
	"stet/engine/store"
)

// Fixture is a Recorder with a store, whose writer can be closed, crashed and reopened.
type Fixture struct {
	*Recorder
	Scheduler *maintenance.Scheduler
	Home      string // the store
	// SkipVerify turns off the verification of the store at the end of the test.
	SkipVerify bool
}

// NewFixture returns a fixture in temporary directories.
func NewFixture(tb testing.TB) *Fixture {
	tb.Helper()
	return NewFixtureAt(tb, tb.TempDir(), filepath.Join(tb.TempDir(), "store"))
}

// NewFixtureAt returns a fixture for the workspace at root and the store at home. It verifies the store when the
// test ends.
func NewFixtureAt(tb testing.TB, root, home string) *Fixture {
	tb.Helper()
	f := &Fixture{Recorder: &Recorder{TB: tb, Root: root}, Home: home}
	f.Open()
	tb.Cleanup(func() {
		if f.Writer != nil && !f.SkipVerify {
			f.ExpectIntact()
		}
		f.Close()
	})
	return f
}

// NewRecorder returns a recorder in temporary directories. Its store is not verified.
func NewRecorder(tb testing.TB) *Recorder {
	tb.Helper()
	f := NewFixture(tb)
	f.SkipVerify = true
	return f.Recorder
}

// NewFixtureFromStore returns a fixture for a copy of the store at directory, which has one workspace. Its writer has
// no tree.
func NewFixtureFromStore(tb testing.TB, directory string) *Fixture {
	tb.Helper()
	f := &Fixture{Recorder: &Recorder{TB: tb}, Home: tb.TempDir()}
	f.Check(os.CopyFS(f.Home, os.DirFS(directory)))
	workspaces, err := store.ListWorkspaces(f.Home)
	f.Check(err)
	f.OpenWorkspace(workspaces[0], nil)
	tb.Cleanup(f.Close)
	return f
}

// Open registers the workspace and opens its writer.
func (f *Fixture) Open() {
	f.TB.Helper()
	ws, err := store.RegisterWorkspace(f.Home, f.Root, f.Stat(".").ID)
	f.Check(err)
	tree, err := store.OpenTree(f.Root)
	f.Check(err)
	f.OpenWorkspace(ws, tree)
}

// OpenWorkspace opens the writer of ws. tree may be nil.
func (f *Fixture) OpenWorkspace(ws *store.Workspace, tree *store.Tree) {
	f.TB.Helper()
	scheduler, err := maintenance.Open(ws, tree)
	f.Check(err)
	f.Scheduler, f.Writer = scheduler, scheduler.Writer
}

// Close closes the writer, if it is open.
func (f *Fixture) Close() {
	f.TB.Helper()
	f.End()
	if f.Writer == nil {
		return
	}
	f.Check(f.Scheduler.Close())
	if f.Writer.Tree != nil {
		f.Writer.Tree.Close()
	}
	f.Writer = nil
}

// Crash closes the writer as a crash would, calls each of beforeRecovery, and opens a new writer.
func (f *Fixture) Crash(beforeRecovery ...func()) {
	f.TB.Helper()
	f.Check(f.Writer.CloseWithoutFlush())
	f.Writer.Tree.Close()
	f.Txn = nil
	for _, action := range beforeRecovery {
		action()
	}
	f.Open()
}

// Finalize ends the current transaction, and hashes and deduplicates every object.
func (f *Fixture) Finalize() {
	f.TB.Helper()
	f.End()
	f.Check(f.Scheduler.Finalize(f.TB.Context(), nil))
}

// Verify ends the current transaction and verifies the store.
func (f *Fixture) Verify() maintenance.VerifyReport {
	f.TB.Helper()
	f.End()
	report, err := f.Scheduler.Verify(context.Background(), nil) // the test's context has ended before its cleanup
	f.Check(err)
	return report
}

// ExpectIntact fails the test if the store has damage, or an object without a record.
func (f *Fixture) ExpectIntact() {
	f.TB.Helper()
	report := f.Verify()
	if report.Damaged > 0 || report.Found > 0 {
		f.TB.Errorf("verify reported %+v, expected no problem", report)
	}
}

// Purge purges selection.
func (f *Fixture) Purge(selection maintenance.Selection) maintenance.PurgeReport {
	f.TB.Helper()
	report, err := f.Scheduler.Purge(f.TB.Context(), maintenance.PurgeRequest{Selection: selection}, nil)
	f.Check(err)
	return report
}
