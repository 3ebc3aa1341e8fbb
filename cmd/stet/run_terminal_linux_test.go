package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"stet/cmd/stet/stettest"
)

// interactiveProcess drives a command through a terminal or a pipe.
type interactiveProcess struct {
	t      *testing.T
	cmd    *exec.Cmd
	input  io.Writer
	output chan []byte
	buffer []byte
}

func newInteractiveProcess(t *testing.T, cmd *exec.Cmd, in io.Writer, out io.ReadCloser) *interactiveProcess {
	t.Helper()
	process := &interactiveProcess{t: t, cmd: cmd, input: in, output: make(chan []byte, 1024)}
	t.Cleanup(func() { _ = out.Close() })
	go func() {
		defer close(process.output)
		for {
			buf := make([]byte, 4096)
			n, err := out.Read(buf)
			process.output <- buf[:n]
			if err != nil {
				return
			}
		}
	}()
	return process
}

func newCommandWithTimeout(t *testing.T, name string, args ...string) *exec.Cmd {
	t.Helper()
	sandbox := stettest.New(t)
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	return sandbox.Command(ctx, name, args...)
}

func startOnTerminal(t *testing.T, name string, args ...string) *interactiveProcess {
	t.Helper()
	cmd := newCommandWithTimeout(t, name, args...)
	tty, err := pty.Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	return newInteractiveProcess(t, cmd, tty, tty)
}

// startOnPipes starts a command in a process group of its own.
func startOnPipes(t *testing.T, name string, args ...string) *interactiveProcess {
	t.Helper()
	cmd := newCommandWithTimeout(t, name, args...)
	in, inErr := cmd.StdinPipe()
	out, w, outErr := os.Pipe()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = w, w, &syscall.SysProcAttr{Setpgid: true}
	if err := errors.Join(inErr, outErr, cmd.Start(), w.Close()); err != nil {
		t.Fatal(err)
	}
	return newInteractiveProcess(t, cmd, in, out)
}

func (process *interactiveProcess) send(text string) {
	process.t.Helper()
	if _, err := io.WriteString(process.input, text); err != nil {
		process.t.Fatal(err)
	}
}

// expect reads past the next match, and returns its last group.
func (process *interactiveProcess) expect(pattern string) string {
	process.t.Helper()
	re, deadline := regexp.MustCompile(pattern), time.After(30*time.Second)
	for {
		if indexes := re.FindSubmatchIndex(process.buffer); indexes != nil {
			group := string(process.buffer[indexes[len(indexes)-2]:indexes[len(indexes)-1]])
			process.buffer = process.buffer[indexes[1]:]
			return group
		}
		select {
		case chunk, isOpen := <-process.output:
			process.buffer = append(process.buffer, chunk...)
			if !isOpen {
				process.t.Fatalf("the output ended without %q:\n%s", pattern, process.buffer)
			}
		case <-deadline:
			process.t.Fatalf("timed out waiting for %q in:\n%s", pattern, process.buffer)
		}
	}
}

func (process *interactiveProcess) sendSignal(pid int, sig syscall.Signal) {
	process.t.Helper()
	if err := syscall.Kill(pid, sig); err != nil {
		process.t.Fatal(err)
	}
}

func (process *interactiveProcess) expectExit(expected string) {
	process.t.Helper()
	_ = process.cmd.Wait()
	if process.cmd.ProcessState.String() != expected {
		process.t.Errorf("exit state = %v, expected %s", process.cmd.ProcessState, expected)
	}
}

// signalCounter prints each signal that it gets, and ends on a line of input or on SIGUSR2.
const signalCounter = `
import os, signal, sys
watched = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2}
signal.pthread_sigmask(signal.SIG_BLOCK, watched)
import time; time.sleep(0.3)
print("ready", flush=True)
while (got := signal.sigwait(watched)) != signal.SIGUSR2:
    print("got", signal.Signals(got).name, flush=True)
print("got SIGUSR2")
`

func TestRunDeliversEachSignalOnce(t *testing.T) {
	for _, inherited := range []string{"--default-signal", "--ignore-signal=HUP,INT,QUIT"} {
		t.Run(inherited, func(t *testing.T) {
			expectEachSignalOnce(t, startOnTerminal(t, "env", inherited, "stet", "run", "python3", "-c", signalCounter))
		})
	}
}

func expectEachSignalOnce(t *testing.T, process *interactiveProcess) {
	process.expect("ready")
	pid := process.cmd.Process.Pid
	for _, step := range []struct {
		send     func()
		expected string
	}{
		{func() { process.send("\x03") }, "SIGINT"},
		{func() { process.sendSignal(pid, syscall.SIGTERM) }, "SIGTERM"},
		{func() { process.sendSignal(-pid, syscall.SIGUSR1) }, "SIGUSR1"},
		{func() { process.sendSignal(pid, syscall.SIGHUP) }, "SIGHUP"},
		{func() { process.sendSignal(pid, syscall.SIGINT) }, "SIGINT"},
		{func() { process.send("\x1c") }, "SIGQUIT"},
		{func() { process.sendSignal(pid, syscall.SIGUSR2) }, "SIGUSR2"},
	} {
		step.send()
		if actual := process.expect(`got (\w+)\s`); actual != step.expected {
			t.Fatalf("received %s, expected %s", actual, step.expected)
		}
	}
	process.expectExit("exit status 0")
}

func TestRunUnderJobControl(t *testing.T) {
	t.Parallel()
	process := startOnTerminal(t, "env", "PS1=prompt> ", "bash", "--norc", "-i")
	runLine := func(line, pattern string) {
		t.Helper()
		process.expect("prompt> ")
		process.send(line + "\n")
		process.expect(pattern)
	}
	runLine(`echo x >f; stet run sh -c 'echo up$((1)); read a; rm f; kill -TSTP $$; `+
		`echo "<$a>"; kill -STOP 0; echo again$((2)); exec sleep 60'`, "up1")
	process.send("\x1a")
	process.expect("Stopped")
	runLine("fg", "stet run sh")
	process.send("typed\n")
	process.expect("Stopped")
	runLine("fg", "<typed>")
	process.expect("Stopped")
	runLine("fg", "again2")
	process.send("\x03")
	process.expect("kept 1 file")
	runLine("echo status $?", "status 130")

	// A shell takes the terminal for a process group of its own.
	runLine("PS1='inner> ' stet run bash --norc -i", "inner> $")
	process.send("sleep 60 & kill %1; suspend\n")
	process.expect("Stopped")
	runLine("fg", "stet run bash")
	process.send("exit 7\n")
	runLine("echo status $?", "status 7")
	process.send("exit 0\n")
	process.expectExit("exit status 0")
}

func TestCtrlZDoesNothingWithoutAShellToContinue(t *testing.T) {
	t.Parallel()
	process := startOnTerminal(t, "stet", "run", "sh", "-c", `sleep 0.2; echo ready; read a; echo "<$a>"`)
	process.expect("ready")
	process.send("\x1a")
	process.expect(`\^Z`)
	process.send("on\n")
	process.expect("<on>")
	process.expectExit("exit status 0")
}

func TestRunPropagatesTheFatalSignal(t *testing.T) {
	t.Parallel()
	for signal, expected := range map[string]string{"TERM": "terminated", "INT": "interrupt", "KILL": "killed",
		"USR1": "user defined signal 1"} {
		startOnPipes(t, "stet", "run", "sh", "-c", "kill -"+signal+" $$").expectExit("signal: " + expected)
	}
}

func TestKillingRunKillsOnlyItsCommand(t *testing.T) {
	t.Parallel()
	process := startOnPipes(t, "stet", "run", "sh", "-c",
		`echo x >f; exec 3<&0; setsid sh -c 'echo daemon; read a <&3; rm f && stet list' & exec sleep 60`)
	process.expect("daemon")
	process.sendSignal(process.cmd.Process.Pid, syscall.SIGKILL)
	process.send("go\n")
	process.expect("1 deleted")
	for range process.output { //nolint:revive // The pipe closes when the command has been killed too.
	}
	process.expectExit("signal: killed")
}

func TestRunReportsServerDeathImmediately(t *testing.T) {
	t.Parallel()
	process := startOnPipes(t, "stet", "run", "sh", "-c",
		`echo x >f; stet status; read a; rm f || echo closed; cd /; exit 3`)
	pid, _ := strconv.Atoi(process.expect(`server +process (\d+)\n`))
	process.expect("store")
	process.sendSignal(pid, syscall.SIGKILL)
	process.expect("the server has died")
	process.send("\n")
	process.expect("closed")
	process.expectExit("exit status 3")
	unmount := exec.CommandContext(t.Context(), process.cmd.Path, "unmount", process.cmd.Dir)
	unmount.Env = process.cmd.Env
	if out, err := unmount.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if _, err := os.Stat(process.cmd.Dir + "/f"); err != nil {
		t.Error(err)
	}
}
