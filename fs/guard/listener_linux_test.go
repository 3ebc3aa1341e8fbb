package guard

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"stet/fs/guard/tracker"
)

func TestAvailable(t *testing.T) {
	skipIfShort(t)
	check(t, Available())
	status, err := os.ReadFile("/proc/self/status")
	check(t, err)
	parent, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", os.Getppid()))
	check(t, err)
	filters := func(status []byte) string {
		_, rest, _ := strings.Cut(string(status), "NoNewPrivs:")
		return rest[:35]
	}
	if filters(status) != filters(parent) {
		t.Errorf("Available left this process filtered: %s", filters(status))
	}
}

func TestReplyIsReturnedToCaller(t *testing.T) {
	h := newFakeHandler(t)
	h.reply = func(call string) error {
		return map[string]error{
			"unlink f": unix.EPERM, "open d/f": fmt.Errorf("capture: %w", unix.ENOSPC), "rmdir d/sub": os.ErrClosed,
		}[call]
	}
	out, _ := h.runGuarded(t, `set +e; rm f; echo >d/f; rmdir d/sub; cat f d/f; ls d`)
	for _, expected := range []string{
		"'f': Operation not permitted", "d/f: No space left", "Input/output error", "bytes\nbytes\nf\nsub\n",
	} {
		if !strings.Contains(out, expected) {
			t.Errorf("expected %q in the output:\n%s", expected, out)
		}
	}
}

func TestUnreachablePathIsTranslatedAgain(t *testing.T) {
	h := newFakeHandler(t)
	h.reply = func(call string) error {
		if call == "unlink d/f" {
			check(t, os.Rename(filepath.Join(h.dir, "d"), filepath.Join(h.dir, "moved")))
		}
		return map[string]error{"unlink d/f": tracker.ErrUnreachable, "unlink f": tracker.ErrUnreachable}[call]
	}
	h.expectCalls(t, `rm f; cd d; rm f`, "unlink f; unlink f; unlink f; unseen; unlink d/f; unlink moved/f")
}

func TestSlowCallDoesNotBlockOthers(t *testing.T) {
	h := newFakeHandler(t)
	others := make(chan struct{})
	h.reply = func(call string) error {
		switch call {
		case "unlink f":
			check(t, os.Mkdir(filepath.Join(h.dir, "waiting"), 0o700))
			<-others
		case "rmdir d/sub":
			close(others)
		}
		return nil
	}
	h.expectCalls(t, `rm f & until test -d waiting; do sleep 0.01; done; rm d/f; rmdir d/sub; wait $!`,
		"unlink f; unlink d/f; rmdir d/sub")
}

func TestWithoutTheServerNothingIsDestroyed(t *testing.T) {
	h := newFakeHandler(t)
	h.reply = func(string) error { return h.server.Close() }
	out, _ := h.runGuarded(t, `set +e; mkdir last; until ! rm -f absent; do :; done
		rm f; echo >f; mv d/f f; echo more >>f; echo >/dev/null && cat f`)
	if strings.Count(out, "Transport endpoint is not connected") != 4 || !strings.HasSuffix(out, "\nbytes\nmore\n") {
		t.Errorf("output, expected 4 ENOTCONN errors and an intact file:\n%s", out)
	}
}

func TestManyCallers(t *testing.T) {
	h := newFakeHandler(t)
	out, err := h.runGuarded(t, `for i in $(seq 16); do (for j in $(seq 100); do : >"$i.$j"; done) & done; wait`)
	if n := strings.Count(h.formatCalls(), "open "); err != nil || n != 1600 {
		t.Errorf("call count = %d, expected 1600: %v\n%s", n, err, out)
	}
}

// BenchmarkCall measures a call that goes to the server and back.
func BenchmarkCall(b *testing.B) {
	h := newFakeHandler(b)
	_, err := h.runGuarded(b, wrapPython(fmt.Sprintf(`for _ in range(%d): c.unlink(b"absent")`, b.N)))
	check(b, err)
}
