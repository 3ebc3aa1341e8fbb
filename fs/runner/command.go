package runner

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"stet/fs/workspace"
	"stet/policy"
)

// A shell's exit statuses for a command that cannot be executed, and for one that does not exist.
const (
	statusCannotExecute = 126
	statusNotFound      = 127
)

// CommandError reports that protection started, but the command could not. Status is a shell's: 126 or 127.
type CommandError struct {
	Status int
	Text   string
}

func (e *CommandError) Error() string { return e.Text }

// launchSpec tells a supervisor what to start.
type launchSpec struct {
	Command []string
	Dir     string
	Env     []string
	Device  uint64 // of the mount that Dir must be on, or 0
	Attach  bool   // the supervisor's descendants are a new session, not a part of the enclosing one
	Guard   bool   // install a guard
}

// buildCommand changes to s.Dir, checks that it is on the mount, and finds the program as a shell would.
func (s *launchSpec) buildCommand() (*exec.Cmd, error) {
	if err := os.Chdir(s.Dir); err != nil {
		return nil, fmt.Errorf("cannot enter the directory: %w", err)
	}
	if err := workspace.CheckDevice(".", s.Device); err != nil {
		return nil, fmt.Errorf("cannot enter the mount at %s: %w", s.Dir, err)
	}
	path, err := exec.LookPath(s.Command[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return nil, s.newCommandError(err)
	}
	return &exec.Cmd{
		Path: path, Args: s.Command, Env: s.Env, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	}, nil
}

func (s *launchSpec) newCommandError(err error) *CommandError {
	name := s.Command[0]
	isMissing := errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist)
	errno, _ := errors.AsType[syscall.Errno](err)
	switch {
	case isMissing && len(s.Command) == 1 && strings.Contains(name, " "):
		text := name + ": command not found; for a shell command, use stet run sh -c " + policy.Quote(name)
		return &CommandError{Status: statusNotFound, Text: text}
	case errors.Is(err, exec.ErrNotFound):
		return &CommandError{Status: statusNotFound, Text: name + ": command not found"}
	case isMissing:
		return &CommandError{Status: statusNotFound, Text: name + ": no such program, or no such interpreter for it"}
	case errno != 0:
		err = errno
	}
	return &CommandError{Status: statusCannotExecute, Text: fmt.Sprintf("%s: cannot run it: %v", name, err)}
}

func newExit(status syscall.WaitStatus) Exit {
	if status.Signaled() {
		return Exit{Status: 128 + int(status.Signal()), Signal: status.Signal()}
	}
	return Exit{Status: status.ExitStatus()}
}

// WaitForCommand waits for cmd, which has started, and relays SIGTERM and SIGHUP from signals to it. The terminal sends
// its own signals to the command directly.
func WaitForCommand(cmd *exec.Cmd, signals <-chan os.Signal) (Exit, error) {
	go func() {
		for sig := range signals {
			if sig == syscall.SIGTERM || sig == syscall.SIGHUP {
				_ = cmd.Process.Signal(sig)
			}
		}
	}()
	err := cmd.Wait()
	if cmd.ProcessState == nil {
		return Exit{}, err
	}
	status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
	return newExit(status), nil
}
