package runner

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"stet/fs/agent"
	"stet/fs/client"
	"stet/fs/guard"
	"stet/fs/rpc"
	"stet/platform"
	"stet/platform/toolfiles"
)

// supervisor starts a run's command and outlives every descendant of it.
type supervisor struct {
	ref             *client.RunRef
	runnerPID       platform.PID
	events          *gob.Encoder
	serverConn      *net.UnixConn // the session lasts while this is open
	commandExited   atomic.Bool
	privilegeNotice sync.Once
}

// Supervise is the main function of a run's supervisor. ref is a [client.RunRef], and controlFD is the number of the
// socket that is connected to `stet run`.
func Supervise(ref, controlFD string) error {
	fd, err := strconv.Atoi(controlFD)
	s := &supervisor{ref: client.ParseRunRef(ref), runnerPID: platform.PID(os.Getppid())}
	if err != nil || s.ref == nil {
		return errors.New("only `stet run` starts a supervisor")
	}
	syscall.CloseOnExec(fd)
	control := os.NewFile(uintptr(fd), "run")
	s.events = gob.NewEncoder(control)
	platform.SetProcessName("stet")
	discardRelayedSignals()
	var firstEvent supervisorEvent
	if err := guard.Available(); err != nil {
		firstEvent.GuardError = err.Error()
	}
	_ = s.events.Encode(firstEvent)
	var spec launchSpec
	if err := gob.NewDecoder(control).Decode(&spec); err != nil {
		return nil //nolint:nilerr // `stet run` has failed, and reports the cause.
	}
	pid, err := s.startCommand(&spec)
	// The command stays in the process group of `stet run`. In a new session, this process receives none of the
	// terminal's signals, and does not prevent that group from being orphaned.
	_, _ = syscall.Setsid()
	_ = os.Chdir("/")
	platform.CloseInheritedFiles(func(int, platform.Kind) bool { return false })
	if err != nil {
		commandErr, _ := errors.AsType[*CommandError](err)
		return s.events.Encode(supervisorEvent{StartError: err.Error(), CommandError: commandErr})
	}
	_ = s.events.Encode(supervisorEvent{StartedPID: platform.PID(pid)})
	go func() {
		// Killing `stet run` kills its command.
		_, _ = io.Copy(io.Discard, control)
		if !s.commandExited.Load() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}()
	s.reapDescendants(pid)
	if s.serverConn != nil {
		return s.serverConn.Close()
	}
	return nil
}

// discardRelayedSignals makes this process survive relayedSignals, and leaves the command's dispositions unchanged.
func discardRelayedSignals() {
	// A shell starts a background command with both ignored, and Go remembers only the first.
	if signal.Ignored(syscall.SIGINT) {
		signal.Ignore(syscall.SIGQUIT)
	}
	for _, sig := range relayedSignals {
		if !platform.IsSignalIgnored(sig) { // the command inherits an ignored one
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
}

// startCommand starts the command of spec.
func (s *supervisor) startCommand(spec *launchSpec) (pid int, err error) {
	if spec.Attach {
		if err := s.attachToServer(); err != nil {
			return 0, err
		}
	}
	cmd, err := spec.buildCommand()
	if err != nil {
		return 0, err
	}
	wrapScriptWithoutShebang(cmd)
	if spec.Guard {
		_, err = guard.Start(cmd, s.serverConn, guard.Options{
			IsDaemonSocket: agent.IsDaemonSocket, OnPrivilegedProgram: s.reportPrivilegedProgram,
		})
	} else {
		err = cmd.Start()
	}
	if pathErr, ok := errors.AsType[*os.PathError](err); ok && pathErr.Op == "fork/exec" {
		return 0, spec.newCommandError(err)
	}
	if err != nil {
		return 0, wrapGuardError(err)
	}
	return cmd.Process.Pid, nil
}

// reportPrivilegedProgram tells the user about the first program of the run that cannot get its privileges.
func (s *supervisor) reportPrivilegedProgram(path string) {
	s.privilegeNotice.Do(func() {
		_ = s.events.Encode(supervisorEvent{Notice: fmt.Sprintf("%q cannot get its privileges under the guard, "+
			"like any setuid or file-capability program; if the command needs them, add --no-guard", path)})
	})
}

func wrapGuardError(err error) error {
	return fmt.Errorf("the guard cannot start: %w\n"+
		"with --no-guard, the mount alone covers the workspace and nothing covers the rest", err)
}

// attachToServer makes this process's descendants the run's session, including those that become orphans.
func (s *supervisor) attachToServer() (err error) {
	if err := platform.SetChildSubreaper(); err != nil {
		return fmt.Errorf("cannot track the command's descendants: %w", err)
	}
	s.serverConn, err = rpc.DialSocket(s.ref.Workspace, rpc.PurposeGuard)
	if err == nil {
		_, err = io.ReadFull(s.serverConn, make([]byte, 1))
	}
	if err != nil {
		return rpc.ErrServerDied
	}
	return nil
}

// wrapScriptWithoutShebang has a shell start a file with no #! line, which the kernel may refuse and a shell would run.
func wrapScriptWithoutShebang(cmd *exec.Cmd) {
	const elfMagic = "\x7fELF"
	prefix := toolfiles.ReadPrefix(cmd.Path, len(elfMagic))
	if prefix != "" && prefix != elfMagic && !strings.HasPrefix(prefix, "#!") {
		cmd.Path = "/bin/sh"
		cmd.Args = append([]string{"sh", "-c", `exec "$0" "$@"`}, cmd.Args...)
	}
}

// reapDescendants waits for every descendant, and reports the state changes of commandPID to `stet run`.
func (s *supervisor) reapDescendants(commandPID int) {
	const tracedCallBit = 0x80
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED|syscall.WCONTINUED|syscall.WALL, nil)
		switch {
		case errors.Is(err, syscall.ECHILD):
			return
		case pid != commandPID || s.commandExited.Load():
		case status.Stopped() && status.StopSignal()&^tracedCallBit == syscall.SIGTRAP: // the guard is tracing it
		case status.Stopped():
			_ = s.events.Encode(supervisorEvent{StopSignal: status.StopSignal()})
		case status.Continued():
			s.continueRunner()
		default:
			s.commandExited.Store(true)
			s.continueRunner()
			isChildless := reapExitedChildren()
			_ = s.events.Encode(supervisorEvent{HasExited: true, Exit: newExit(status), IsChildless: isChildless})
		}
	}
}

// continueRunner continues a `stet run` that stopped with its command, when only the command was continued or killed.
func (s *supervisor) continueRunner() {
	if os.Getppid() == int(s.runnerPID) && platform.IsStopped(s.runnerPID) {
		_ = syscall.Kill(int(s.runnerPID), syscall.SIGCONT)
	}
}

func reapExitedChildren() (isChildless bool) {
	for {
		pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG|syscall.WALL, nil)
		if pid <= 0 {
			return errors.Is(err, syscall.ECHILD)
		}
	}
}
