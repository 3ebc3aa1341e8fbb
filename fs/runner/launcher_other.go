//go:build !linux

package runner

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"stet/fs/client"
	"stet/platform"
)

// CoverageNotice tells the user what a system without a guard leaves unprotected.
const CoverageNotice = "only what is done through the mount is covered, as this system has no guard; " +
	"`stet hook install AGENT` checks an agent's other commands"

// launcher starts a run's command as a child of this process.
type launcher struct{}

func newLauncher(*client.RunRef, func(string)) (*launcher, error) { return &launcher{}, nil }

func (*launcher) sessionRootPID() platform.PID { return platform.PID(os.Getpid()) }

func (*launcher) checkGuard() error { return errors.ErrUnsupported }

func (*launcher) close() {}

// runCommand starts the command and waits for it. It does not relay the terminal's signals, which the command receives.
func (*launcher) runCommand(spec launchSpec) (exit Exit, isChildless bool, err error) {
	cmd, err := spec.buildCommand()
	defer func() { _ = os.Chdir(os.TempDir()) }()
	if err != nil {
		return exit, false, err
	}
	signals := make(chan os.Signal, 1)
	for _, sig := range []os.Signal{os.Interrupt, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	if err := cmd.Start(); err != nil {
		return exit, false, spec.newCommandError(err)
	}
	exit, err = WaitForCommand(cmd, signals)
	return exit, false, err
}

// Supervise fails: only on Linux does a run have a supervisor.
func Supervise(string, string) error { return errors.ErrUnsupported }

// RunSignalProbe fails: only on Linux does a run have a signal probe.
func RunSignalProbe() error { return errors.ErrUnsupported }
