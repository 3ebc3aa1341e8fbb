// This package owns flags, messages and exit statuses, with one file per command. root.go lists the commands. It may
// import every other package of stet; queries belong in fs/catalog, and formatting in ui.
package main

import (
	"context"
	"errors"
	"os"

	"stet/cmd/stet/ui"
	"stet/fs/sandbox"
)

// The exit statuses of every command but run.
const (
	exitSuccess = 0
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	a := &app{Console: ui.NewConsole()}
	cmd, err := newRootCommand(a).ExecuteC()
	err = errors.Join(err, a.Flush())
	if err == nil {
		os.Exit(exitSuccess)
	}
	status := exitFailure
	if _, isUsage := errors.AsType[usageError](err); isUsage || !a.isStarted {
		status = exitUsage
		if !a.isStarted {
			err = rewordUsageError(cmd, err)
		}
		if _, ok := errors.AsType[hintError](err); !ok {
			err = withHint(err, "see `%s --help`%s", cmd.CommandPath(), formatSynopsis(cmd))
		}
	}
	if exit, ok := errors.AsType[exitError](err); ok {
		status, err = exit.status, exit.cause
	}
	interrupted := errors.Is(err, context.Canceled)
	if interrupted {
		err = withHint(errors.New("interrupted"), "run the same command again to finish")
	}
	if errors.Is(err, sandbox.ErrDenied) {
		err = withHint(err, "%s", formatSandboxHint(os.Args[1:]))
	}
	if err != nil {
		a.reportError(err)
	}
	if status == exitFailure && !interrupted {
		a.suggestCorrection(cmd)
	}
	os.Exit(status)
}
