package main

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"stet/cmd/stet/stettest"
)

// hangTimeout only distinguishes a command that returns from one that hangs.
const hangTimeout = time.Minute

// stopProcess stops pid until the test ends.
func stopProcess(t *testing.T, pid int) {
	t.Helper()
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Kill(pid, syscall.SIGCONT) })
}

func TestCommandsReportStoppedServer(t *testing.T) {
	sandbox := stettest.New(t)
	sandbox.Run(t, "sh", "-c", `mkdir sub && echo text >file && stet run rm file && cd / && stet mount "$0"`,
		sandbox.Project)
	t.Cleanup(func() { sandbox.Run(t, "sh", "-c", `cd / && exec stet unmount "$0"`, sandbox.Project) })
	var status struct{ PID int }
	err := json.Unmarshal([]byte(sandbox.Run(t, "stet", "status", "--json")), &status)
	if err != nil || status.PID == 0 {
		t.Fatalf("read the server's PID: got %d, %v", status.PID, err)
	}
	// The shell enters the mount while the server still runs, and runs each command from there.
	const script = `cd sub && kill -STOP "$0" && for arguments; do
		stet $arguments 2>&1 </dev/null | grep -q "process $0, is stopped" || echo "not reported by: stet $arguments"
	done`
	t.Cleanup(func() { _ = syscall.Kill(status.PID, syscall.SIGCONT) })
	ctx, cancel := context.WithTimeout(t.Context(), hangTimeout)
	defer cancel()
	output, err := sandbox.Command(ctx, "sh", "-c", script, strconv.Itoa(status.PID),
		"status", "list", "log", "cat ../file", "restore ../file", "undo --yes", "verify", "purge --older-than 1d",
		"run true", "unmount ..", "-C uncached/directory list", "plan uncached",
	).CombinedOutput()
	if err != nil || len(output) > 0 {
		t.Fatalf("commands with a stopped server: %v\n%s", err, output)
	}
}

func TestCommandsReportStoppedLockHolder(t *testing.T) {
	sandbox := stettest.New(t)
	sandbox.Run(t, "stet", "run", "--no-mount", "touch", "file")
	paths, err := filepath.Glob(filepath.Join(sandbox.Home, ".local/share/stet/workspaces/*/lock"))
	if err != nil || len(paths) != 1 {
		t.Fatalf("find the lock file: got %q, %v", paths, err)
	}
	holder := sandbox.Command(t.Context(), "flock", "--no-fork", paths[0], "sh", "-c", "echo locked; exec cat")
	input, inputErr := holder.StdinPipe()
	output, outputErr := holder.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, holder.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(input.Close(), holder.Wait()) })
	if _, err := output.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	stopProcess(t, holder.Process.Pid)
	for _, arguments := range [][]string{{"verify"}, {"run", "true"}} {
		ctx, cancel := context.WithTimeout(t.Context(), hangTimeout)
		text, err := sandbox.Command(ctx, "stet", arguments...).CombinedOutput()
		cancel()
		if err == nil || !strings.Contains(string(text), "is stopped") {
			t.Errorf("stet %q: expected an error that names the stopped process, got %v: %s", arguments, err, text)
		}
	}
}
