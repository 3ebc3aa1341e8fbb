package client

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/store"
	"stet/fs/workspace"
	"stet/platform/pathutil"
	"stet/policy"
	"stet/policy/config"
)

// loadProtectRecord returns the workspace's protect lists: the current one, and those that a run removed or weakened.
func loadProtectRecord(location *workspace.Location) (config.Record, error) {
	if location.Workspace == nil {
		return config.Record{}.Update(location.Root, nil)
	}
	stored := config.ReadRecord(location.Workspace.Dir())
	return stored.Update(location.Root, func(current config.FileVersion, since time.Time) bool {
		return isConfigWrittenByRun(location, current, since)
	})
}

// saveProtectRecord stores record if it has changed.
func saveProtectRecord(location *workspace.Location, record config.Record) {
	if location.Workspace == nil || config.ReadRecord(location.Workspace.Dir()).Time.Equal(record.Time) {
		return
	}
	data, err := json.Marshal(record)
	if err == nil {
		// A full disk must not stop a run, and the previous record stays valid.
		file := workspace.StateFile{Name: config.RecordFile, Data: data}
		_ = WriteStateFiles(context.Background(), location, []workspace.StateFile{file})
	}
}

// isConfigWrittenByRun reports whether the history attributes the current version of the workspace's configuration
// file to a run, a hook or apply. The user's own edit is either unrecorded or in another kind of session.
func isConfigWrittenByRun(location *workspace.Location, current config.FileVersion, since time.Time) bool {
	_, refreshErr := Refresh(context.Background(), location)
	summaries, err := history.NewReader(location.Workspace).ReadSummaries()
	if refreshErr != nil || err != nil && len(summaries) == 0 {
		return true // without a readable history, keep the protection
	}
	events, _ := location.Workspace.ReadEvents() // only survivors are identified by them
	sinceTimestamp := format.TimestampOf(since)
	file := filepath.Join(location.Root, config.WorkspaceFile)
	reader := history.NewReader(location.Workspace)
	var newest history.Change
	for _, path := range slices.Compact([]string{file, pathutil.Canonical(file)}) {
		for change, err := range reader.ScanPath(summaries, format.PathOf(location.Root, path)) {
			if err != nil || change.Op == format.OpRefused {
				continue
			}
			if isAgentChange(change, events) && change.After != nil && change.After.Size == current.Size &&
				change.After.Mtime.Std().UnixNano() == current.Mtime {
				return true
			}
			if newest.Entry == nil || change.Time > newest.Time {
				newest = change
			}
		}
	}
	isMissing := current == config.FileVersion{}
	return isMissing && newest.Entry != nil && newest.Time >= sinceTimestamp && isAgentChange(newest, events)
}

// isAgentChange reports whether a run, a process that outlived one, a hook or apply made change.
func isAgentChange(change history.Change, events []store.Event) bool {
	isSurvivor := slices.ContainsFunc(events, func(event store.Event) bool {
		return event.SurvivorSession != "" && event.SurvivorSession == change.Summary.Session
	})
	return isSurvivor || change.Summary.InRun || change.Summary.Kind == format.TxnApply || change.Speculative
}

// DescribeRetainedProtection updates the stored record, and returns a notice if it retains a list, or else "".
func DescribeRetainedProtection(location *workspace.Location) string {
	record, err := loadProtectRecord(location)
	if err != nil {
		return ""
	}
	saveProtectRecord(location, record)
	if len(record.Retained) == 0 {
		return ""
	}
	return fmt.Sprintf("a run removed or weakened %s, so its earlier protect entries still apply: %.200q; "+
		"to accept the change, save the file yourself outside a run, or run `touch %s`",
		config.WorkspaceFile, slices.Concat(record.Retained...),
		policy.Quote(filepath.Join(location.Root, config.WorkspaceFile)))
}

// ReportRetainedProtection passes the notice to notify unless it equals previousNotice, and returns it.
func ReportRetainedProtection(location *workspace.Location, notify func(string), previousNotice string) string {
	notice := DescribeRetainedProtection(location)
	if notice != "" && notice != previousNotice {
		notify(notice)
	}
	return notice
}
