package runner

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"sync"
	"syscall"

	"stet/fs/client"
	"stet/platform"
)

// CoverageNotice is empty, because the guard covers what the mount does not.
const CoverageNotice = ""

// relayedSignals are the signals that `stet run` handles on behalf of its command.
var relayedSignals = []syscall.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGABRT, syscall.SIGUSR1, syscall.SIGUSR2,
	syscall.SIGALRM, syscall.SIGTERM, syscall.SIGCONT, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU,
	syscall.SIGWINCH,
}

// notifyRelayedSignals also subscribes to a signal that was ignored, since the command may install a handler for it.
func notifyRelayedSignals(signals chan<- os.Signal) {
	for _, sig := range relayedSignals {
		signal.Notify(signals, sig)
	}
}

// supervisorEvent is a message from a supervisor to `stet run`. It sets the fields of one group.
type supervisorEvent struct {
	GuardError string // in the first event: why the guard is unavailable, or ""

	StartError   string
	CommandError *CommandError // nil unless the command itself is at fault

	StartedPID platform.PID

	StopSignal syscall.Signal

	Notice string // for the user; it may precede StartedPID

	HasExited   bool
	Exit        Exit
	IsChildless bool // the command left no descendant
}

// launcher controls a run's supervisor from `stet run`.
type launcher struct {
	supervisor *exec.Cmd
	control    *os.File
	probe      *signalProbe
	events     *gob.Decoder
	notify     func(string)
	// checkGuard waits for the supervisor's first event, and returns why the guard is unavailable, or nil.
	checkGuard func() error
}

// newLauncher starts the supervisor early, so that it initializes while the server does.
func newLauncher(ref *client.RunRef, notify func(string)) (*launcher, error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	// The duplicate is inherited under its own number, so it displaces no descriptor that is meant for the command.
	inheritedFD, err := syscall.Dup(fds[1])
	_ = syscall.Close(fds[1])
	if err != nil {
		return nil, err
	}
	l := &launcher{control: os.NewFile(uintptr(fds[0]), "supervisor"), notify: notify}
	l.events = gob.NewDecoder(l.control)
	l.checkGuard = sync.OnceValue(l.readGuardError)
	l.supervisor, err = startSupervisor(ref, inheritedFD)
	_ = syscall.Close(inheritedFD)
	if err == nil {
		l.probe, err = startSignalProbe()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the supervisor: %w", err), l.control.Close())
	}
	return l, nil
}

func startSupervisor(ref *client.RunRef, controlFD int) (*exec.Cmd, error) {
	cmd, err := client.NewSelfCommand(client.SuperviseCommand, ref.String(), strconv.Itoa(controlFD))
	if err != nil {
		return nil, err
	}
	cmd.Dir = "/"
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	return cmd, cmd.Start()
}

func (l *launcher) readGuardError() error {
	var event supervisorEvent
	_ = l.events.Decode(&event) // startCommand reports a supervisor that has ended
	if event.GuardError != "" {
		return errors.New(event.GuardError)
	}
	return nil
}

// readEvent returns the supervisor's next event, after showing the notices that precede it.
func (l *launcher) readEvent() (supervisorEvent, error) {
	for {
		var event supervisorEvent
		if err := l.events.Decode(&event); err != nil || event.Notice == "" {
			return event, err
		}
		l.notify(event.Notice)
	}
}

// sessionRootPID returns the process whose descendants are the session.
func (l *launcher) sessionRootPID() platform.PID { return platform.PID(l.supervisor.Process.Pid) }

func (l *launcher) close() {
	_ = syscall.Shutdown(int(l.control.Fd()), syscall.SHUT_RDWR)
	_ = l.control.Close()
	l.probe.close()
}

// runCommand starts the command and waits for it. Meanwhile it relays signals, and stops when the command does.
func (l *launcher) runCommand(spec launchSpec) (exit Exit, isChildless bool, err error) {
	_ = os.Chdir("/") // this process must not keep the mount busy
	signals := make(chan os.Signal, len(relayedSignals))
	notifyRelayedSignals(signals)
	signal.Ignore(syscall.SIGTTOU) // this process may write its notices from the background
	pid, err := l.startCommand(spec)
	if err != nil {
		return exit, false, err
	}
	// The other end of a pipe must see it close when the command closes it.
	platform.CloseInheritedFiles(func(fd int, kind platform.Kind) bool {
		return fd == syscall.Stderr || kind != platform.KindFIFO && kind != platform.KindSocket
	})
	done := make(chan struct{})
	defer close(done)
	go l.relaySignals(signals, int(pid), done)
	for {
		event, err := l.readEvent()
		if err != nil {
			_ = syscall.Kill(int(pid), syscall.SIGKILL)
			return exit, false, errors.New("the supervisor was killed, and the command has been ended with it")
		}
		if event.HasExited {
			if event.IsChildless {
				_ = l.supervisor.Wait()
			}
			return event.Exit, event.IsChildless, nil
		}
		if platform.IsStopped(pid) { // otherwise the event is stale
			platform.RaiseSignal(event.StopSignal)
		}
	}
}

func (l *launcher) startCommand(spec launchSpec) (platform.PID, error) {
	_ = l.checkGuard() // consumes the first event
	var event supervisorEvent
	err := gob.NewEncoder(l.control).Encode(spec)
	if err == nil {
		event, err = l.readEvent()
	}
	if err != nil {
		return 0, errors.New("the supervisor ended before the command started")
	}
	if event.StartedPID != 0 {
		return event.StartedPID, nil
	}
	_ = l.supervisor.Wait()
	if event.CommandError != nil {
		return 0, event.CommandError
	}
	return 0, errors.New(event.StartError)
}

// relaySignals sends process pid each signal that it has not already received as a member of this process group.
func (l *launcher) relaySignals(signals <-chan os.Signal, pid int, done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		case received := <-signals:
			sig, _ := received.(syscall.Signal)
			group, err := syscall.Getpgid(pid)
			wasSentToGroup := l.probe.consumeSignal(sig)
			switch {
			case err != nil:
			case !wasSentToGroup:
				_ = syscall.Kill(pid, sig)
			case group == pid:
				// The command has created its own group, as a shell does. Without stet it would lead this one.
				if sig == syscall.SIGCONT {
					platform.SetForegroundGroup(platform.PID(group))
				}
				_ = syscall.Kill(-group, sig)
			}
		}
	}
}
