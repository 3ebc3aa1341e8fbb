package ui

import (
	"time"

	"stet/engine/format"
	"stet/engine/history"
	"stet/platform"
)

// TransactionJSON is a transaction in JSON output. Fields may be added, but never renamed or removed.
type TransactionJSON struct {
	ID      format.TxnID     `json:"id"`
	Session format.SessionID `json:"session"`
	Time    time.Time        `json:"time"`
	Command string           `json:"command"`
	Files   int              `json:"files"`
	Bytes   int64            `json:"bytes"`

	Kind         format.TxnKind       `json:"kind"`
	Turn         format.TurnID        `json:"turn,omitempty"`
	Prompt       string               `json:"prompt,omitempty"`
	Tool         string               `json:"tool,omitempty"`
	Workspace    string               `json:"workspace"`
	Paths        []string             `json:"where"`
	Deleted      int                  `json:"deleted"`
	Overwritten  int                  `json:"overwritten"`
	Refused      int                  `json:"refused"`
	Directories  int                  `json:"folders,omitempty"`
	OnlyCopies   int                  `json:"only_copies,omitempty"`
	Emptied      int                  `json:"emptied,omitempty"`
	Shrunk       int                  `json:"shrunk,omitempty"`
	Collisions   int                  `json:"collisions,omitempty"`
	Created      int                  `json:"created,omitempty"`
	Renamed      int                  `json:"renamed,omitempty"`
	Trashed      int                  `json:"trashed,omitempty"`
	Changed      int                  `json:"changed,omitempty"`
	Unseen       int                  `json:"unseen,omitempty"`
	Housekeeping int                  `json:"housekeeping,omitempty"`
	Repeats      int                  `json:"repeats,omitempty"`
	Undoes       []format.TxnID       `json:"undoes,omitempty"`
	UndoneBy     format.TxnID         `json:"undone_by,omitempty"`
	Removal      format.RemovalReason `json:"gone,omitempty"`
	Damaged      bool                 `json:"damaged,omitempty"`
	Reason       string               `json:"reason,omitempty"`
	Owner        string               `json:"owner,omitempty"`
	Host         string               `json:"host,omitempty"`
}

// NewTransactionJSON returns the JSON object for a transaction of the workspace at root. paths is its "where" field.
// The caller sets Prompt.
func NewTransactionJSON(
	root string, summary *history.Summary, paths history.PathPrefixSet, includeHousekeeping bool,
) *TransactionJSON {
	result := &TransactionJSON{
		ID:           summary.ID,
		Session:      summary.Session,
		Time:         summary.Time.Std(),
		Command:      FormatCommandAt(summary, paths),
		Files:        summary.Files,
		Bytes:        summary.Bytes,
		Kind:         summary.Kind,
		Turn:         summary.Turn,
		Tool:         string(summary.Tool),
		Workspace:    root,
		Paths:        make([]string, len(paths.Prefixes)),
		Deleted:      summary.Deleted,
		Overwritten:  summary.Overwritten,
		Refused:      summary.Refused,
		Directories:  summary.Directories,
		Emptied:      summary.Emptied,
		Shrunk:       summary.Shrunk,
		Collisions:   summary.Collisions,
		Created:      summary.Created,
		Renamed:      summary.Renamed,
		Trashed:      summary.CountTrashed(),
		Changed:      summary.Modified,
		Unseen:       summary.Unseen,
		Housekeeping: summary.Housekeeping,
		Repeats:      summary.RepeatCount,
		Undoes:       summary.Undoes,
		UndoneBy:     summary.UndoneBy,
		Removal:      summary.Removal,
		Damaged:      len(summary.Problems) > 0,
		Reason:       string(summary.Reason),
		Owner:        string(summary.Owner),
		Host:         string(summary.Host),
	}
	for i, prefix := range paths.Prefixes {
		result.Paths[i] = FormatPath(prefix.Path, prefix.IsDirectory)
	}
	if includeHousekeeping {
		result.Files += summary.HousekeepingFiles
		result.Bytes += summary.HousekeepingBytes
	}
	return result
}

// EntryJSON is an entry of a transaction in JSON output.
type EntryJSON struct {
	Op format.Op `json:"op"`
	Path
	Kind   platform.Kind `json:"kind"`
	Size   int64         `json:"size"`
	SHA256 format.Digest `json:"sha256"`

	ID           format.TxnID         `json:"id,omitempty"`
	Session      format.SessionID     `json:"session,omitempty"`
	Time         time.Time            `json:"time"`
	Command      string               `json:"command"`
	Process      string               `json:"process,omitempty"`
	PID          platform.PID         `json:"pid,omitempty"`
	From         string               `json:"from,omitempty"`
	FromBase64   []byte               `json:"from_base64,omitempty"`
	Target       string               `json:"target,omitempty"`
	TargetBase64 []byte               `json:"target_base64,omitempty"`
	Emptied      bool                 `json:"emptied,omitempty"`
	Shrunk       bool                 `json:"shrunk,omitempty"`
	Collision    bool                 `json:"collision,omitempty"`
	Housekeeping bool                 `json:"housekeeping,omitempty"`
	Removal      format.RemovalReason `json:"gone,omitempty"`
	refusalJSON
}

// NewEntryJSON returns the JSON object for change, with path and from in place of its recorded paths. The caller
// sets Command and SHA256.
func NewEntryJSON(change history.Change, path, from format.Path) *EntryJSON {
	result := &EntryJSON{
		Op:           change.Op,
		Path:         NewPath(path),
		Time:         change.Time.Std(),
		From:         string(from),
		FromBase64:   GetNonUTF8Bytes(from),
		Emptied:      change.Shrinkage == history.Emptied,
		Shrunk:       change.Shrinkage == history.Shrunk,
		Collision:    change.Collision,
		Housekeeping: change.Housekeeping,
		refusalJSON:  newRefusalJSON(change.Refusal),
	}
	if state := change.Subject(); state != nil {
		result.Kind, result.Size = state.Kind, state.Size
		result.Target, result.TargetBase64 = string(state.Target), GetNonUTF8Bytes(state.Target)
	}
	if change.Caller != nil {
		result.Process, result.PID = string(change.Caller.Name), change.Caller.PID
	}
	if change.Op.IsDestructive() {
		result.Removal = change.Removal
	}
	return result
}

type refusalJSON struct {
	Action       string `json:"act,omitempty"`
	Rule         string `json:"rule,omitempty"`
	OverrideHint string `json:"lift,omitempty"`
}

func newRefusalJSON(refusal *format.Refusal) refusalJSON {
	if refusal == nil {
		return refusalJSON{}
	}
	return refusalJSON{string(refusal.Action), string(refusal.Rule), string(refusal.OverrideHint)}
}
