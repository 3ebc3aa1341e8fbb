package rpc

import (
	"context"
	"errors"
	"syscall"

	"stet/engine/history"
	"stet/engine/journal"
	"stet/engine/rewind"
	"stet/engine/store"
	"stet/fs/sandbox"
)

// Code identifies a sentinel error on the wire, independently of its text.
type Code string

// sentinels are the errors, other than errnos, that errors.Is can find in an [Error].
var sentinels = map[Code]error{
	"canceled":          context.Canceled,
	"deadline-exceeded": context.DeadlineExceeded,
	"locked":            journal.ErrLocked,
	"no-history":        store.ErrNoHistory,
	"unknown-id":        history.ErrUnknownID,
	"nothing-to-undo":   rewind.ErrNoCandidate,
	"sandbox-denied":    sandbox.ErrDenied,
}

// Error is an error that a server's handler returned.
type Error struct {
	Text   string
	Codes  []Code
	Errnos []syscall.Errno
}

func newError(err error) *Error {
	if err == nil {
		return nil
	}
	result := &Error{Text: err.Error(), Errnos: collectErrnos(err)}
	for code, sentinel := range sentinels {
		if errors.Is(err, sentinel) {
			result.Codes = append(result.Codes, code)
		}
	}
	return result
}

// collectErrnos returns every errno in the tree of err; errors.As would find only the first.
func collectErrnos(err error) []syscall.Errno {
	var errnos []syscall.Errno
	switch err := err.(type) { //nolint:errorlint // This function does the unwrapping.
	case syscall.Errno:
		errnos = append(errnos, err)
	case interface{ Unwrap() error }:
		errnos = collectErrnos(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, cause := range err.Unwrap() {
			errnos = append(errnos, collectErrnos(cause)...)
		}
	}
	return errnos
}

func (e *Error) Error() string { return e.Text }

// Unwrap returns the sentinels and errnos that the original error wrapped.
func (e *Error) Unwrap() []error {
	var causes []error
	for _, code := range e.Codes {
		if sentinel := sentinels[code]; sentinel != nil {
			causes = append(causes, sentinel)
		}
	}
	for _, errno := range e.Errnos {
		causes = append(causes, errno)
	}
	return causes
}
