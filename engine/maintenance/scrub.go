package maintenance

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/store"
	"stet/platform"
)

// To scrub is to remove command lines from the manifests, the event log and the summary caches, and
// prompts from the turn log.

const (
	// scrubCacheName is a file with a timestamp: no transaction or event before it has a command line.
	scrubCacheName = "scrub.cache"
	// damagedLine replaces a damaged line that may hold a command line. Readers still report it as damaged.
	damagedLine = "(a damaged line with a command line was removed)"
)

// scrubManifestLine returns a manifest's line without the arguments of its process, or nil if it has none.
func scrubManifestLine(text []byte) []byte {
	if !bytes.Contains(text, []byte(`"args":[`)) {
		return nil
	}
	var record format.Record
	if err := json.Unmarshal(text, &record); err != nil || record.Process == nil {
		return []byte(damagedLine)
	}
	if len(record.Process.Args) == 0 {
		return nil
	}
	record.Process.Args = []format.Text{}
	scrubbed, _ := json.Marshal(record) // it has just been decoded
	return scrubbed
}

// findManifestEdits returns the edits that remove the command lines from the manifest of id.
func (t *task) findManifestEdits(id format.TxnID) (lineEdits, error) {
	return findLineEdits(t.writer.ManifestDir, id.ManifestName(), scrubManifestLine)
}

// hasCommandLines reports whether the manifest of id holds a command line, or cannot be read.
func (t *task) hasCommandLines(id format.TxnID) bool {
	edits, err := t.findManifestEdits(id)
	return err != nil || len(edits.list) > 0
}

// scrubManifest atomically replaces the manifest of id by one without command lines.
func (t *task) scrubManifest(id format.TxnID) error {
	edits, err := t.findManifestEdits(id)
	if err != nil || len(edits.list) == 0 {
		return err
	}
	edited, err := t.writeEditedCopy(t.writer.ManifestDir, id.ManifestName(), edits)
	if err != nil {
		return err
	}
	defer edited.discard()
	// The writer is blocked only while the lines that it appended during the copy are copied.
	return t.writer.ReplaceManifest(id, func() (*platform.File, int64, error) {
		if err := edited.appendTail(); err != nil {
			return nil, 0, err
		}
		err := edited.commit()
		return &edited.file, edited.writtenBytes, err
	})
}

// findEventEdits returns the edits that remove the command line from each event that matches.
func (t *task) findEventEdits(matches func(*store.Event) bool) (lineEdits, error) {
	edits, err := findLineEdits(t.writer.Roots.Primary.Dir, store.EventsFile, func(text []byte) []byte {
		if !bytes.Contains(text, []byte(`"command":[`)) {
			return nil
		}
		if bytes.HasSuffix(text, []byte(store.TornLineSuffix)) {
			return []byte(store.TornLineSuffix)
		}
		var event store.Event
		if err := json.Unmarshal(text, &event); err != nil {
			return []byte(damagedLine)
		}
		if event.Format > format.CurrentVersion || !matches(&event) {
			return nil
		}
		event.Command = nil
		scrubbed, _ := json.Marshal(event) // it has just been decoded
		return scrubbed
	})
	return edits, store.IgnoreNotExist(err)
}

// scrubEvents atomically replaces the event log by one without the command lines of the events that match.
func (t *task) scrubEvents(matches func(*store.Event) bool) error {
	return t.rewriteLog(store.EventsFile, func() (lineEdits, error) { return t.findEventEdits(matches) })
}

// findPromptEdits returns the edits that remove the prompt from each turn that matches.
func (t *task) findPromptEdits(matches func(*format.Turn) bool) (lineEdits, error) {
	edits, err := findLineEdits(t.writer.Roots.Primary.Dir, store.TurnsFile, func(text []byte) []byte {
		if !bytes.Contains(text, []byte(`"prompt":`)) {
			return nil
		}
		var turn format.Turn
		if err := json.Unmarshal(text, &turn); err != nil {
			return []byte(damagedLine)
		}
		if turn.Format > format.CurrentVersion || !matches(&turn) {
			return nil
		}
		turn.Prompt = ""
		scrubbed, _ := json.Marshal(turn) // it has just been decoded
		return scrubbed
	})
	return edits, store.IgnoreNotExist(err)
}

// scrubPrompts atomically replaces the turn log by one without the prompts of the turns that match.
func (t *task) scrubPrompts(matches func(*format.Turn) bool) error {
	return t.rewriteLog(store.TurnsFile, func() (lineEdits, error) { return t.findPromptEdits(matches) })
}

// rewriteLog applies the result of findEdits to the log with the given name, while no other process appends to it.
func (t *task) rewriteLog(name string, findEdits func() (lineEdits, error)) error {
	unlock, err := t.workspace.LockEvents()
	if err != nil {
		return err
	}
	defer unlock()
	edits, err := findEdits()
	if err != nil || len(edits.list) == 0 {
		return err
	}
	edited, err := t.writeEditedCopy(t.writer.Roots.Primary.Dir, name, edits)
	if err != nil {
		return err
	}
	defer edited.discard()
	return edited.commit()
}

// scrubCommandLines removes the command lines of txns, and of the events that match, from the store.
// Each file is replaced atomically, so a repeated call finishes one that was interrupted.
func (t *task) scrubCommandLines(txns history.Summaries, matches func(*store.Event) bool) error {
	eventsErr := t.scrubEvents(matches)
	// The caches are also cleared first, because after an interruption only the manifests show what is left to do.
	cacheErr := t.reader.RemoveCachedSummaries(txns)
	errs := []error{eventsErr, cacheErr}
	for _, summary := range txns {
		if err := t.throttle(); err != nil {
			return errors.Join(append(errs, err)...)
		}
		if err := t.scrubManifest(summary.ID); err != nil {
			path := t.workspace.ManifestPath(summary.ID)
			errs = append(errs, fmt.Errorf("remove the command lines from %s: %w", path, err))
		}
	}
	cacheErr = t.reader.RemoveCachedSummaries(txns)
	return errors.Join(append(errs, cacheErr)...)
}

// readScrubbedUntil returns the time before which no command line is left, or 0 if that is unknown.
func readScrubbedUntil(workspace *store.Workspace) format.Timestamp {
	text, _ := os.ReadFile(filepath.Join(workspace.Dir(), scrubCacheName))
	until, _ := strconv.ParseInt(string(text), 10, 64)
	return format.Timestamp(until)
}

// hasCommandLinesBefore reports whether a command line may be older than cutoff. It reads no history.
func hasCommandLinesBefore(workspace *store.Workspace, cutoff format.Timestamp) bool {
	return readScrubbedUntil(workspace) < cutoff
}

// expireCommandLines removes the command lines of the transactions and events before cutoff, including those
// that never had content or whose content has already been removed.
func (t *task) expireCommandLines(cutoff format.Timestamp) error {
	scrubbedUntil := readScrubbedUntil(t.workspace)
	oldestRemaining := format.Now()
	summaries, _ := t.reader.ReadSummaries() // an unreadable manifest is never changed
	expired := slices.DeleteFunc(summaries, func(summary *history.Summary) bool {
		endTime := getEndTime(summary)
		if endTime >= cutoff || t.writer.IsOpen(summary.ID) {
			oldestRemaining = min(oldestRemaining, endTime)
			return true
		}
		return endTime < scrubbedUntil
	})
	isExpired := func(time format.Timestamp) bool {
		if time >= cutoff {
			oldestRemaining = min(oldestRemaining, time)
		}
		return time < cutoff
	}
	err := errors.Join(
		t.scrubPrompts(func(turn *format.Turn) bool { return isExpired(turn.Time) }),
		t.scrubCommandLines(expired, func(event *store.Event) bool { return isExpired(event.Time) }),
	)
	if err != nil {
		return err
	}
	text := strconv.AppendInt(nil, int64(oldestRemaining), 10)
	_ = store.WriteFile(t.writer.Roots.Primary.Dir, scrubCacheName, text) // only a cache
	return nil
}
