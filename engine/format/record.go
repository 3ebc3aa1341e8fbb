package format

import "stet/platform"

// CurrentVersion is the version of the store's format that this program writes, and the newest that it reads.
const CurrentVersion = 1

// Record is one line of a manifest. Exactly one field is set, except that the
// first line has Format and Header.
type Record struct {
	Format  int            `json:"format,omitempty"`
	Header  *Header        `json:"transaction,omitempty"`
	Process *Process       `json:"process,omitempty"`
	Root    Path           `json:"root,omitempty"`
	Entry   *Entry         `json:"entry,omitempty"`
	Done    *DoneRecord    `json:"done,omitempty"`
	Result  *Entry         `json:"result,omitempty"`
	Drop    *DropRecord    `json:"drop,omitempty"`
	Hash    *HashRecord    `json:"hash,omitempty"`
	Removal *RemovalRecord `json:"gone,omitempty"`
	Outcome Outcome        `json:"outcome,omitempty"`
	End     Timestamp      `json:"end,omitempty"`
	// Completed accompanies Outcome. See [Header.Completed].
	Completed []TxnID `json:"completed,omitempty"`
}

// DoneRecord records that an entry's operation happened. A later one for the same entry replaces it.
type DoneRecord struct {
	Seq   Seq    `json:"seq"`
	After *State `json:"after,omitempty"`
}

// DropRecord records that an entry's operation did not happen.
type DropRecord struct {
	Seq Seq `json:"seq"`
}

// HashRecord records the digest of an entry's content.
type HashRecord struct {
	Seq    Seq    `json:"seq"`
	SHA256 Digest `json:"sha256"`
}

// RemovalRecord records that the content of an entry, or with Seq 0 of every earlier entry, was removed from the
// store. With an empty Reason, it cancels an earlier RemovalRecord for the entry.
type RemovalRecord struct {
	Seq    Seq           `json:"seq"`
	Reason RemovalReason `json:"why"`
	Time   Timestamp     `json:"time"`
}

// NewRemovalRecord returns a RemovalRecord with the current time.
func NewRemovalRecord(seq Seq, reason RemovalReason) Record {
	return Record{Removal: &RemovalRecord{Seq: seq, Reason: reason, Time: Now()}}
}

// RemovalReason is why an entry's content is no longer in the store.
type RemovalReason string

// The removal reasons.
const (
	Purged     RemovalReason = "purged"
	Expired    RemovalReason = "expired"
	MovedBack  RemovalReason = "moved-back"
	Lost       RemovalReason = "lost"        // in a power failure
	NotCovered RemovalReason = "not-covered" // a scan found the change, and the snapshot had no copy
)

// Label returns the reason as a few words for a list.
func (r RemovalReason) Label() string {
	if r == NotCovered {
		return "missed by the snapshot"
	}
	return string(r)
}

// Explain returns the reason as a clause for the user.
func (r RemovalReason) Explain() string {
	switch r {
	case Expired:
		return "it has expired"
	case MovedBack:
		return "it was moved back, because there was no space for a copy"
	case NotCovered:
		return "the snapshot had no copy of it"
	case Lost:
		return "the power failed before it was written to the disk"
	default:
		return "it was " + string(r)
	}
}

// TxnKind is what began a transaction.
type TxnKind string

// The kinds of transaction.
const (
	TxnCommand TxnKind = "command"
	TxnRestore TxnKind = "restore"
	TxnUndo    TxnKind = "undo"
	TxnApply   TxnKind = "apply"
	TxnFound   TxnKind = "found"    // objects whose records were lost in a power failure
	TxnScan    TxnKind = "scan"     // changes that a snapshot found, and that no run or tool call accounts for
	TxnMarker  TxnKind = "snapshot" // marks a state of the workspace, and has no entries
)

// IsObserved reports whether the transaction holds another program's changes, as opposed to an operation of stet.
func (k TxnKind) IsObserved() bool { return k == TxnCommand || k == TxnScan }

// IsRewind reports whether a transaction of this kind is a restore or an undo.
func (k TxnKind) IsRewind() bool { return k == TxnRestore || k == TxnUndo }

// Header is the first record of a manifest.
type Header struct {
	ID      TxnID        `json:"id"`
	Session SessionID    `json:"session"`
	InRun   bool         `json:"in_run,omitempty"` // the session is a `run`
	Kind    TxnKind      `json:"kind"`
	Time    Timestamp    `json:"time"`
	Group   platform.PID `json:"group,omitempty"` // the process group that made the changes, if known
	Turn    TurnID       `json:"turn,omitempty"`  // the agent's turn that made the changes, if known
	Tool    Text         `json:"tool,omitempty"`  // the agent's name for the tool that made them
	Undoes  []TxnID      `json:"undoes,omitempty"`
	Reason  Text         `json:"reason,omitempty"`
	Owner   Text         `json:"owner,omitempty"`
	Host    Text         `json:"host,omitempty"`
	Outcome Outcome      `json:"-"` // from a later line
	// Completed, from the same line, is those of Undoes that a partial undo reverted entirely.
	Completed []TxnID `json:"-"`
}

// IsTrashMove reports whether e, an entry of the transaction, is a move to the desktop's trash. That is the only
// rename that apply makes.
func (h *Header) IsTrashMove(e *Entry) bool { return h.Kind == TxnApply && e.Op == OpRename }

// Outcome is how a restore or an undo ended. It is empty for one that was interrupted.
type Outcome string

// The outcomes.
const (
	OutcomeComplete Outcome = "whole"
	OutcomePartial  Outcome = "partial"
	OutcomeSkipped  Outcome = "skipped" // an undo skipped every path
)

// Process is a process that entries refer to by its number, N.
type Process struct {
	N    int          `json:"n"`
	PID  platform.PID `json:"pid"`
	Name Text         `json:"name"`
	Args []Text       `json:"args"`
	Role ProcessRole  `json:"role,omitempty"`
}

// ProcessRole is a process's relation to a coding agent. It is empty for an ordinary process.
type ProcessRole string

// The roles.
const (
	// RoleToolCall is the shell that runs an agent's command. Its only argument is the command as the agent wrote it.
	RoleToolCall ProcessRole = "tool_call"
	// RoleAgent is the agent itself, whose changes come from its edit tools.
	RoleAgent ProcessRole = "agent"
)

// ToPlatform converts the record to a process.
func (p *Process) ToPlatform() *platform.Process {
	process := &platform.Process{PID: p.PID, Name: string(p.Name)}
	for _, arg := range p.Args {
		process.Args = append(process.Args, string(arg))
	}
	return process
}
