package intercept

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"syscall"
	"testing"

	"stet/engine/format"
)

func TestDecisionsAreTraced(t *testing.T) {
	f := newFixture(t, map[string][]byte{"f": []byte("data"), "keys/old": []byte("key")}, "keys")
	var output strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&output, &slog.HandlerOptions{Level: slog.LevelDebug})))
	f.check(f.Unlink(ownPID, f.openPath("f")))
	if err := f.Unlink(ownPID, f.openPath("keys/old")); !errors.Is(err, syscall.EPERM) {
		t.Errorf("unlink keys/old = %v, expected EPERM", err)
	}
	for outcome, path := range map[decision]string{
		decisionAllowed: "f", decisionCaptured: "f", decisionRefused: "keys/old",
	} {
		expected := fmt.Sprintf("decision=%s operation=unlink path=%s pid=%d", outcome, path, ownPID)
		if !strings.Contains(output.String(), expected) {
			t.Errorf("log = %q, expected it to contain %q", output.String(), expected)
		}
	}
}

func TestDisabledTraceDoesNotAllocate(t *testing.T) {
	f := newFixture(t, map[string][]byte{"f": nil})
	r := f.beginRequest(ownPID)
	defer r.end()
	if count := testing.AllocsPerRun(100, func() { r.trace(decisionAllowed, format.OpUnlink, "f") }); count != 0 {
		t.Errorf("allocations per trace = %v, expected 0", count)
	}
}
