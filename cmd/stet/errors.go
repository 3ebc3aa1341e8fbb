package main

import (
	"errors"
	"fmt"
)

// errReported ends a command with status 1 and no further message, because the command has printed the failure.
var errReported = exitWith(exitFailure, nil)

// exitError carries the exit status that a command selected.
type exitError struct {
	status int
	cause  error
}

// exitWith ends a command with status. A non-nil cause is printed.
func exitWith(status int, cause error) error { return exitError{status, cause} }

func (e exitError) Error() string { return fmt.Sprintf("exit status %d: %v", e.status, e.cause) }
func (e exitError) Unwrap() error { return e.cause }

// usageError is an invalid command line that cobra cannot detect.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func newUsageError(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// hintError is an error that suggests a fix. Errors of any package may implement it.
type hintError interface {
	error
	Hint() string
}

type errorWithHint struct {
	error
	hint string
}

func (e errorWithHint) Hint() string  { return e.hint }
func (e errorWithHint) Unwrap() error { return e.error }

// withHint attaches a suggested fix to err.
func withHint(err error, format string, args ...any) error {
	return errorWithHint{err, fmt.Sprintf(format, args...)}
}

// reportError prints an error, and its hint if it has one.
func (a *app) reportError(err error) {
	a.Note("stet: ", err.Error())
	if h, ok := errors.AsType[hintError](err); ok && h.Hint() != "" {
		a.Note("hint: ", h.Hint())
	}
}
