package lease

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"stet/fs/runner"
)

// RunCommand runs command in dir with OwnerVariable set to owner, and returns its exit status as a shell would.
func RunCommand(command []string, dir, owner string) (int, error) {
	cmd := exec.Command(command[0], command[1:]...) //nolint:gosec,noctx // The user's command must run to completion.
	cmd.Dir = dir
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(cmd.Environ(), OwnerVariable+"="+owner)
	// The lock must outlast the command, so this process catches the signals that would end it.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP)
	defer close(signals)
	defer signal.Stop(signals)
	err := cmd.Start()
	if errors.Is(err, os.ErrPermission) {
		return 0, &runner.CommandError{Status: 126, Text: err.Error()}
	}
	if err != nil {
		return 0, &runner.CommandError{Status: 127, Text: err.Error()}
	}
	exit, err := runner.WaitForCommand(cmd, signals)
	return exit.Status, err
}
