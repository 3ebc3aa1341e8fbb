package guard

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"stet/cmd/stet/stettest"
	"stet/fs/intercept"
)

func TestMain(m *testing.M) { stettest.Main(m) }

var kindNames = map[intercept.CallKind]string{
	intercept.CallUnlink:        "unlink",
	intercept.CallRmdir:         "rmdir",
	intercept.CallRename:        "rename",
	intercept.CallOpen:          "open",
	intercept.CallTruncate:      "truncate",
	intercept.CallOverwrite:     "overwrite",
	intercept.CallMakeNode:      "make",
	intercept.CallLink:          "link",
	intercept.CallSetAttributes: "alter",
	intercept.CallUnseen:        "unseen",
	intercept.CallUnmount:       "unmount",
}

// fakeHandler is a fake callHandler. It records each call, with paths relative to dir.
type fakeHandler struct {
	dir    string
	reply  func(call string) error // nil allows everything
	server *net.UnixConn

	mutex sync.Mutex
	calls []string
}

func (h *fakeHandler) Admit(_ *intercept.Session, call intercept.Call) error {
	if call.Kind == intercept.CallInherit {
		return nil // a descriptor of the test binary, such as its redirected output
	}
	line := strings.Join(strings.Fields(kindNames[call.Kind]+" "+call.Path+" "+call.To), " ")
	line = strings.ReplaceAll(line, h.dir+"/", "")
	if call.Kind == intercept.CallTruncate {
		line += fmt.Sprint(" ", call.Size)
	}
	h.mutex.Lock()
	h.calls = append(h.calls, line)
	h.mutex.Unlock()
	if h.reply == nil {
		return nil
	}
	return h.reply(line)
}

func (*fakeHandler) ResolveReturned() {}

func (h *fakeHandler) formatCalls() string {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return strings.Join(h.calls, "; ")
}

// newFakeHandler creates a directory that contains d/f, d/sub, f, and links to d/sub and f.
func newFakeHandler(tb testing.TB) *fakeHandler {
	tb.Helper()
	skipIfShort(tb)
	dir, err := filepath.EvalSymlinks(tb.TempDir())
	check(tb, err)
	h := &fakeHandler{dir: dir}
	h.runUnguarded(tb, `mkdir -p d/sub; echo bytes >f; echo bytes >d/f; ln -s d/sub rel; ln -s "$PWD/f" abs`)
	return h
}

func (h *fakeHandler) newCommand(script string) *exec.Cmd {
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = h.dir
	cmd.Env = []string{"PATH=/usr/bin:/bin:/usr/sbin:/sbin", "HOME=" + h.dir, "LC_ALL=C", "PYTHONDONTWRITEBYTECODE=1"}
	return cmd
}

// runUnguarded runs a script without the guard.
func (h *fakeHandler) runUnguarded(tb testing.TB, script string) {
	tb.Helper()
	out, err := h.newCommand(script).CombinedOutput()
	if err != nil {
		tb.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// runGuarded runs a script under the guard, and returns its output and exit error.
func (h *fakeHandler) runGuarded(tb testing.TB, script string) (string, error) {
	tb.Helper()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	check(tb, err)
	client := newUnixConn(tb, fds[0])
	h.server = newUnixConn(tb, fds[1])
	go serve(h.server, h, nil)
	var out strings.Builder
	cmd := h.newCommand(script)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &out, &out, time.Second
	_, err = Start(cmd, client, Options{})
	check(tb, err)
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	err = cmd.Wait()
	return out.String(), err
}

// expectCalls runs a script that must succeed and make exactly these calls.
func (h *fakeHandler) expectCalls(tb testing.TB, script, expected string) {
	tb.Helper()
	out, err := h.runGuarded(tb, script)
	if err != nil {
		tb.Errorf("%s: %v\n%s", script, err, out)
	}
	if actual := h.formatCalls(); actual != expected {
		tb.Errorf("%s\ncalls:    %s\nexpected: %s", script, actual, expected)
	}
}

func newUnixConn(tb testing.TB, fd int) *net.UnixConn {
	tb.Helper()
	file := os.NewFile(uintptr(fd), "socket")
	conn, err := net.FileConn(file)
	check(tb, err)
	check(tb, file.Close())
	tb.Cleanup(func() { _ = conn.Close() })
	return conn.(*net.UnixConn)
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// wrapPython returns a script that runs Python statements, with libc as c.
func wrapPython(statements string) string {
	return "python3 -S - <<'END'\nimport ctypes, fcntl, mmap, os, socket\n" +
		"c = ctypes.CDLL(None, use_errno=True)\n" + statements + "\nEND\n"
}

func skipIfShort(tb testing.TB) {
	tb.Helper()
	if testing.Short() {
		tb.Skip("needs the guard")
	}
}
