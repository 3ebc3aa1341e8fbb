package config

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// RecordFile is the name of a [Record] in a workspace's directory in the store.
const RecordFile = "protect.json"

// FileVersion identifies one version of a [WorkspaceFile]. It is zero for a missing file.
type FileVersion struct {
	Size  int64 `json:"size"`
	Mtime int64 `json:"mtime"` // in nanoseconds
}

// Record remembers a workspace's protect lists, so that a run cannot remove them by changing the [WorkspaceFile].
type Record struct {
	Protect []string    `json:"protect"`
	Version FileVersion `json:"version"`
	Time    time.Time   `json:"time"` // when Version was read
	// Retained has the earlier lists that a run removed or weakened. They apply until the user saves the file.
	Retained [][]string `json:"retained,omitempty"`
}

// ReadRecord reads the record in directory. It returns the zero record if there is none, or if directory is "".
func ReadRecord(directory string) Record {
	var record Record
	if directory == "" {
		return record
	}
	data, err := os.ReadFile(filepath.Join(directory, RecordFile))
	if err != nil || json.Unmarshal(data, &record) != nil {
		return Record{}
	}
	return record
}

// Lists returns the non-empty protect lists that apply.
func (r Record) Lists() [][]string {
	lists := slices.Clone(r.Retained)
	if len(r.Protect) > 0 {
		lists = append(lists, r.Protect)
	}
	return lists
}

// Update returns the record for the current [WorkspaceFile] in root. If the file has changed, isWrittenByRun tells
// whether a run produced the current version; nil attributes every change to the user.
func (r Record) Update(root string, isWrittenByRun func(current FileVersion, since time.Time) bool) (Record, error) {
	updated := Record{Time: time.Now()}
	info, err := os.Stat(filepath.Join(root, WorkspaceFile))
	if err == nil {
		updated.Version = FileVersion{Size: info.Size(), Mtime: info.ModTime().UnixNano()}
	}
	updated.Protect, err = LoadWorkspace(root)
	if err != nil || updated.Version == r.Version && slices.Equal(updated.Protect, r.Protect) {
		return r, err
	}
	weakened := slices.DeleteFunc(r.Lists(), func(list []string) bool { return coversList(updated.Protect, list) })
	if len(weakened) > 0 && isWrittenByRun != nil && isWrittenByRun(updated.Version, r.Time) {
		updated.Retained = weakened
	}
	return updated, nil
}

// coversList reports whether current certainly protects everything that previous does.
func coversList(current, previous []string) bool {
	isNegated := func(entry string) bool { return strings.HasPrefix(strings.TrimSpace(entry), "!") }
	if len(current) >= len(previous) && slices.Equal(current[:len(previous)], previous) {
		return !slices.ContainsFunc(current[len(previous):], isNegated)
	}
	return !slices.ContainsFunc(current, isNegated) && !slices.ContainsFunc(previous, func(entry string) bool {
		return !isNegated(entry) && !slices.Contains(current, entry)
	})
}
