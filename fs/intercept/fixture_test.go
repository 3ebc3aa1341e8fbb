package intercept

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"stet/engine/enginetest"
	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/journal"
	"stet/engine/store"
	"stet/platform"
	"stet/platform/pathutil"
	"stet/policy"
)

// ownPID is the caller of every call in these tests.
var ownPID = platform.PID(os.Getpid())

// fixture is an interceptor for a workspace with no front end.
type fixture struct {
	*testing.T
	*Interceptor
	root string
}

func newFixture(t *testing.T, files map[string][]byte, protect ...string) *fixture {
	t.Helper()
	home := pathutil.Canonical(t.TempDir())
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	f := &fixture{T: t, root: filepath.Join(home, "project")}
	for name, content := range files {
		f.check(os.MkdirAll(filepath.Dir(f.getAbsolutePath(name)), 0o755))
		f.check(os.WriteFile(f.getAbsolutePath(name), content, 0o640))
	}
	status, err := platform.StatPath(f.root)
	f.check(err)
	ws, err := store.RegisterWorkspace(filepath.Join(home, "store"), f.root, status.ID)
	f.check(err)
	tree, err := store.OpenTree(f.root)
	f.check(err)
	w, err := journal.OpenWriter(ws, tree, history.NewSummaryObserver(ws))
	f.check(err)
	f.Interceptor = New(w, platform.FileID{})
	t.Cleanup(func() {
		f.Close()
		f.check(w.Close())
		tree.Close()
	})
	for i := range protect {
		protect[i] = f.getAbsolutePath(protect[i])
	}
	rules, err := policy.Load(policy.LoadOptions{Workspace: f.root, StoreDirs: ws.StoreDirs(), Protect: protect})
	f.check(err)
	f.BeginSession(SessionSpec{ID: format.NewSessionID(), Rules: rules})
	return f
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) getAbsolutePath(name string) string { return filepath.Join(f.root, name) }

func (f *fixture) openPath(name format.Path) store.PathAt {
	f.Helper()
	at, err := f.Tree().Open(name)
	f.check(err)
	f.Cleanup(at.Dir.Close)
	return at
}

// write opens a file, writes to it and closes it.
func (f *fixture) write(name format.Path, flags int, offset int64, data string) error {
	h, _, err := f.Create(ownPID, f.openPath(name), flags|os.O_WRONLY, 0o644, nil)
	if err != nil {
		return err
	}
	defer func() { f.check(h.Close()) }()
	_, err = h.WriteAt(ownPID, []byte(data), offset)
	return err
}

// readEntries returns all that has been recorded, oldest first.
func (f *fixture) readEntries() []*format.Entry {
	f.Helper()
	f.check(f.Flush())
	return enginetest.ReadAllEntries(f, f.writer.Workspace)
}

// expectOps checks the entries, each given as its operation and path, and returns them.
func (f *fixture) expectOps(expected ...string) []*format.Entry {
	f.Helper()
	entries := f.readEntries()
	var actual []string
	for _, e := range entries {
		actual = append(actual, string(e.Op)+" "+string(e.Path))
	}
	if !slices.Equal(actual, expected) {
		f.Fatalf("recorded %q, expected %q", actual, expected)
	}
	return entries
}

func (f *fixture) expectContent(e *format.Entry, expected []byte) {
	f.Helper()
	content, err := f.writer.Workspace.OpenContent(e)
	f.check(err)
	defer content.Close()
	var actual bytes.Buffer
	_, err = content.WriteTo(&actual)
	f.check(err)
	if !bytes.Equal(actual.Bytes(), expected) {
		f.Errorf("%s %s captured %d bytes %.40q, expected %d bytes %.40q",
			e.Op, e.Path, actual.Len(), actual.Bytes(), len(expected), expected)
	}
}
