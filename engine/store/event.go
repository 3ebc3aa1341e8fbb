package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"stet/engine/format"
)

// EventKind is the type of an event.
type EventKind string

// The kinds of event. Refusals, applies, restores and undos are in the manifests.
const (
	EventMount   EventKind = "mount"
	EventUnmount EventKind = "unmount"
	EventRun     EventKind = "run"
	EventRunEnd  EventKind = "run-end"
	EventPurge   EventKind = "purge"
	EventExpire  EventKind = "expire"
	EventLock    EventKind = "lock"
	EventUnlock  EventKind = "unlock"
)

// Event is a line of the event log: an auditable action that belongs to no transaction.
type Event struct {
	Format  int              `json:"format"`
	Time    format.Timestamp `json:"time"`
	Kind    EventKind        `json:"event"`
	Session format.SessionID `json:"session,omitempty"`
	Command []format.Text    `json:"command,omitempty"`
	Owner   format.Text      `json:"owner,omitempty"`
	Reason  format.Text      `json:"reason,omitempty"`
	Paths   []format.Path    `json:"paths,omitempty"`
	Txns    []format.TxnID   `json:"transactions,omitempty"`
	Bytes   int64            `json:"bytes,omitempty"`
	// SurvivorSession is, for the end of a run, the session of the processes that outlive it.
	SurvivorSession format.SessionID `json:"survivor_session,omitempty"`
}

const (
	// EventsFile is the name of the event log in the workspace's directory in the store.
	EventsFile = "events.jsonl"
	// TornLineSuffix terminates a partly written line of the event log, to distinguish it from a damaged one.
	TornLineSuffix = " (torn)"

	eventsLockName = "events.lock"
	// eventsLockTimeout bounds the wait for a process that appends to the event log or rewrites it.
	eventsLockTimeout = 2 * time.Second
)

// EventsPath returns the path of the event log.
func (ws *Workspace) EventsPath() string { return filepath.Join(ws.Dir(), EventsFile) }

// LockEvents keeps other processes from changing the event log or the turn log until unlock is called.
func (ws *Workspace) LockEvents() (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(context.Background(), eventsLockTimeout)
	defer cancel()
	lock := flock.New(filepath.Join(ws.Dir(), eventsLockName))
	err = ws.WithReserve(FloorRecovery, func() error {
		_, err := lock.TryLockContext(ctx, time.Millisecond)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	return func() { _ = lock.Close() }, nil
}

// AppendEvent appends event to the event log, with the current time. It does not need the writer's lock.
func (ws *Workspace) AppendEvent(event Event) error {
	event.Format, event.Time = format.CurrentVersion, format.Now()
	event.Command, event.Reason = RedactArgs(event.Command), RedactText(event.Reason)
	return ws.appendToLog(ws.EventsPath(), event)
}

// appendToLog appends record, as one line of JSON, to the event log or the turn log at path.
func (ws *Workspace) appendToLog(path string, record any) error {
	line, err := json.Marshal(record)
	if err != nil {
		return err
	}
	line = append(line, '\n')
	unlock, err := ws.LockEvents()
	if err != nil {
		return err
	}
	defer unlock()
	return ws.WithReserve(FloorRecovery, func() error {
		f, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		data := line
		if hasTornLine(f) {
			// Readers take no lock, so the torn line is terminated instead of truncated.
			data = append([]byte(TornLineSuffix+"\n"), line...)
		}
		_, err = f.Write(data)
		return errors.Join(err, f.Close())
	})
}

// hasTornLine reports whether f has a last byte other than a newline.
func hasTornLine(f *os.File) bool {
	info, err := f.Stat()
	if err != nil || info.Size() == 0 {
		return false
	}
	lastByte := []byte{'\n'}
	_, _ = f.ReadAt(lastByte, info.Size()-1)
	return lastByte[0] != '\n'
}

// ReadEvents returns the event log, oldest first. It continues past a damaged line, and names it in the error.
func (ws *Workspace) ReadEvents() ([]Event, error) {
	f, err := os.Open(ws.EventsPath())
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	var events []Event
	var errs []error
	err = format.ScanLines(f, format.MaxLineLength, func(line format.Line) error {
		if bytes.HasSuffix(line.Text, []byte(TornLineSuffix)) {
			return nil
		}
		var event Event
		err := json.Unmarshal(line.Text, &event)
		switch {
		case event.Format > format.CurrentVersion:
			return &format.VersionError{File: f.Name(), Format: event.Format}
		case err == nil:
			events = append(events, event)
		case len(errs) < format.MaxProblems:
			errs = append(errs, fmt.Errorf("%s line %d is damaged: %w", f.Name(), line.Number, err))
		}
		return nil
	})
	return events, errors.Join(append(errs, err)...)
}
