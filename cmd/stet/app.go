package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"stet/cmd/stet/ui"
	"stet/engine/format"
	"stet/engine/rewind/permission"
	"stet/policy/config"
)

// app holds the console and the global flags, which every command receives.
type app struct {
	*ui.Console
	directory         string
	isJSON, assumeYes bool
	isStarted         bool // the command line was accepted

	grants *permission.Grants // see runWithGrants
}

// getDirectory returns the absolute directory that the command acts in: -C, or the working directory. It need not
// exist.
func (a *app) getDirectory() (string, error) {
	if filepath.IsAbs(a.directory) {
		return filepath.Clean(a.directory), nil
	}
	cwd, err := os.Getwd()
	if err != nil {
		// $PWD still holds the path of a working directory that was deleted.
		cwd = os.Getenv("PWD")
		if !filepath.IsAbs(cwd) {
			return "", withHint(fmt.Errorf("find the current directory: %w", err), "pass a directory with -C DIR")
		}
	}
	return filepath.Join(cwd, a.directory), nil
}

// resolvePath resolves a path argument against getDirectory.
func (a *app) resolvePath(path string) (string, error) {
	if path == "" {
		return "", newUsageError("a path cannot be empty")
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path), nil
	}
	dir, err := a.getDirectory()
	return filepath.Join(dir, path), err
}

// confirm returns nil if --yes was passed or the user answers yes to question.
func (a *app) confirm(question string) error {
	if a.assumeYes {
		return nil
	}
	if !a.IsInteractive() {
		return withHint(errors.New("nothing was changed: there is no terminal to ask on"), "add --yes to proceed")
	}
	if !a.Confirm(question) {
		return errors.New("nothing was changed")
	}
	return nil
}

// newInterruptContext returns a context that Ctrl-C cancels. A second Ctrl-C ends the
// process. Call it after confirm, which does not watch the context.
func newInterruptContext() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// timeFlag is a flag whose value is a point in time. Its Time is zero until the flag is set.
type timeFlag struct {
	time.Time
	input string
}

func (f *timeFlag) Set(s string) (err error) {
	f.input = s
	f.Time, err = config.ParseTime(s, time.Now())
	return err
}

func (f *timeFlag) String() string { return f.input }
func (f *timeFlag) Type() string   { return "WHEN" }

// getTimestamp returns the flag's value, which is 0 only if the flag was not set.
func (f *timeFlag) getTimestamp() format.Timestamp {
	if f.input == "" {
		return 0
	}
	// A timestamp overflows after the year 2262. Sub saturates at that bound.
	return max(1, format.Timestamp(f.Sub(time.Unix(0, 0))))
}

// timeExamples lists forms that a timeFlag accepts, for help texts.
const timeExamples = "10m, 2.days.ago, 14:30, yesterday, 2026-03-31"
