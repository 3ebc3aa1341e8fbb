package tracker

import (
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"stet/engine/enginetest"
	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/journal"
	"stet/engine/store"
	"stet/fs/intercept"
	"stet/platform"
	"stet/platform/pathutil"
	"stet/policy"
)

// fixture is a tracker without a seccomp filter. The test performs each call in the kernel's stead.
type fixture struct {
	t       *testing.T
	root    string
	writer  *journal.Writer
	core    *intercept.Interceptor
	session *intercept.Session
	tracker *Tracker
}

// newFixture makes a workspace with the files a, b and full/f, which contain their paths, the empty directory
// empty, and symlink, which points to a.
func newFixture(t *testing.T) *fixture {
	t.Helper()
	home := pathutil.Canonical(t.TempDir())
	t.Setenv("HOME", home)
	f := &fixture{t: t, root: filepath.Join(home, "project")}
	f.check(os.MkdirAll(f.getPath("full"), 0o755))
	f.check(os.Mkdir(f.getPath("empty"), 0o755))
	f.check(os.Symlink("a", f.getPath("symlink")))
	for _, name := range []string{"a", "b", "full/f"} {
		f.check(os.WriteFile(f.getPath(name), []byte(name), 0o644))
	}
	workspace, err := store.RegisterWorkspace(filepath.Join(home, "store"), f.root, f.readStatus(".").ID)
	f.check(err)
	tree, err := store.OpenTree(f.root)
	f.check(err)
	f.writer, err = journal.OpenWriter(workspace, tree, history.NewSummaryObserver(workspace))
	f.check(err)
	f.core = intercept.New(f.writer, platform.FileID{})
	t.Cleanup(func() {
		f.core.Close()
		f.check(f.writer.Close())
		tree.Close()
	})
	rules, err := policy.Load(policy.LoadOptions{Workspace: f.root, StoreDirs: workspace.StoreDirs()})
	f.check(err)
	f.session = f.core.BeginSession(intercept.SessionSpec{ID: format.NewSessionID(), Rules: rules})
	f.tracker = For(f.core)
	return f
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) getPath(name string) string {
	if name == "" {
		return ""
	}
	return filepath.Join(f.root, name)
}

func (f *fixture) readStatus(name string) platform.Stat {
	f.t.Helper()
	status, err := platform.StatPath(f.getPath(name))
	f.check(err)
	return status
}

// fakeThread is a process that blocks in read(2), which its calls give as their number. It thus seems to be inside
// its last call until it makes another or exits.
type fakeThread struct {
	fixture *fixture
	command *exec.Cmd
}

func (f *fixture) startThread() *fakeThread {
	f.t.Helper()
	thread := &fakeThread{fixture: f, command: exec.Command("cat")}
	input, err := thread.command.StdinPipe()
	f.check(err)
	output, err := thread.command.StdoutPipe()
	f.check(err)
	f.check(thread.command.Start())
	f.t.Cleanup(thread.exit)
	_, err = input.Write([]byte{0})
	f.check(err)
	_, err = output.Read(make([]byte, 1))
	f.check(err)
	waitUntil(func() bool {
		call := intercept.Call{Thread: platform.PID(thread.command.Process.Pid), Number: unix.SYS_WRITE}
		return isBlockedElsewhere(&call)
	})
	return thread
}

func (t *fakeThread) exit() {
	_ = t.command.Process.Kill()
	_ = t.command.Wait()
}

// admit submits call, whose paths are relative to the workspace.
func (t *fakeThread) admit(call intercept.Call) error {
	f := t.fixture
	call.Thread, call.Number = platform.PID(t.command.Process.Pid), unix.SYS_READ
	call.Path, call.To = f.getPath(call.Path), f.getPath(call.To)
	call.TranslatedAt = cmp.Or(call.TranslatedAt, time.Now().UnixNano())
	return f.tracker.Admit(f.session, call)
}

// expectEntries checks all entries, oldest first. Each is its operation, its path and any captured content.
func (f *fixture) expectEntries(expected ...string) (entries []*format.Entry) {
	f.t.Helper()
	f.check(f.core.Flush())
	entries = enginetest.ReadAllEntries(f.t, f.writer.Workspace)
	var actual []string
	for _, e := range entries {
		line := bytes.NewBufferString(string(e.Op) + " " + string(e.Path))
		if e.Method != "" {
			content, err := f.writer.Workspace.OpenContent(e)
			f.check(err)
			line.WriteString(" ")
			_, err = content.WriteTo(line)
			content.Close()
			f.check(err)
		}
		actual = append(actual, line.String())
	}
	if !slices.Equal(actual, expected) {
		f.t.Fatalf("entries = %q, expected %q", actual, expected)
	}
	return entries
}
