package format

import (
	"cmp"

	"stet/platform"
)

// Op is what an entry did to its path.
type Op string

// The operations that destroy data, and so are captured.
const (
	OpUnlink     Op = "unlink"
	OpRmdir      Op = "rmdir"
	OpRenameOver Op = "rename-over" // the replaced file; the entry of its replacement follows
	OpTruncate   Op = "truncate"
	OpOverwrite  Op = "overwrite"
)

// The operations that lose no bytes.
const (
	OpCreate   Op = "create"
	OpLink     Op = "link" // a new hard link to an existing file
	OpAppend   Op = "append"
	OpRename   Op = "rename"   // From became Path
	OpExchange Op = "exchange" // From and Path were swapped
	OpChmod    Op = "chmod"    // any change of mode, owner, times or extended attributes
	OpRefused  Op = "refused"
	OpUnseen   Op = "unseen" // a call that the guard could not inspect; it has no path
)

// IsDestructive reports whether the operation destroys data.
func (op Op) IsDestructive() bool {
	return op.IsRemoval() || op == OpTruncate || op == OpOverwrite
}

// IsRemoval reports whether the operation removes a directory entry.
func (op Op) IsRemoval() bool { return op == OpUnlink || op == OpRmdir || op == OpRenameOver }

// IsRename reports whether the operation moves a file from [Entry.From].
func (op Op) IsRename() bool { return op == OpRename || op == OpExchange }

// Method is how an entry's content entered the store. It is empty for an entry with no object.
type Method string

// The methods of capture.
const (
	Moved  Method = "move"
	Linked Method = "link"
	Copied Method = "copy"
	Delta  Method = "delta" // the object holds only what differs from Entry.Base
)

// StoresOriginal reports whether the captured file itself becomes the object, by a move or a hard link.
func (m Method) StoresOriginal() bool { return m == Moved || m == Linked }

// ObjectID identifies the content that one entry captured.
type ObjectID struct {
	Txn TxnID `json:"transaction"`
	Seq Seq   `json:"seq"`
}

// Base describes content as another entry's, with some ranges replaced. The
// base is never itself a delta, and Changed includes all that lies past its end.
type Base struct {
	Object  ObjectID          `json:"object"`
	Changed []platform.Extent `json:"changed"`
}

// Refusal explains an entry that was refused.
type Refusal struct {
	Action       Text `json:"act"`
	Rule         Text `json:"rule"`
	OverrideHint Text `json:"lift,omitempty"`
}

// Entry is one recorded change to one path.
type Entry struct {
	Seq     Seq       `json:"seq"`
	Time    Timestamp `json:"time"`
	Op      Op        `json:"op"`
	Path    Path      `json:"path,omitempty"`
	From    Path      `json:"from,omitempty"`
	Process int       `json:"process,omitempty"`
	// Before is the file that was destroyed, changed or renamed, as it was.
	Before  *State   `json:"before,omitempty"`
	Method  Method   `json:"method,omitempty"`
	Base    *Base    `json:"base,omitempty"`
	Refusal *Refusal `json:"refusal,omitempty"`
	// TailChecksum is, for an append, the checksum of the end of the previous content.
	TailChecksum Checksum `json:"tail,omitempty"`
	// OriginalID is, for a file that a restore or an undo created, the identity of the file that it recreates.
	OriginalID *platform.FileID `json:"was,omitempty"`
	// OriginalMtime is, for a file that a restore or an undo gave a new mtime, the mtime that its content had before.
	OriginalMtime *platform.Time `json:"was_mtime,omitempty"`
	// TrashedBytes is, for a move to the desktop's trash, the total size of the moved files.
	TrashedBytes int64 `json:"trashed,omitempty"`
	// CreatedAt is, for a removal, when the same session created the file in a temporary directory without an entry.
	CreatedAt Timestamp `json:"created_at,omitempty"`

	Housekeeping bool `json:"housekeeping,omitempty"` // a tool's own lock, swap, temporary or cache file
	AgentState   bool `json:"agent_state,omitempty"`  // undone only by its own ID
	FastForward  bool `json:"fast_forward,omitempty"` // git moved a ref, and the old value is still reachable
	Lossless     bool `json:"lossless,omitempty"`     // git repacked the data, renamed a ref, or only added lines
	ShadowsRef   bool `json:"shadows_ref,omitempty"`  // a new loose git ref hides a packed value that is no ancestor
	Recapture    bool `json:"recapture,omitempty"`    // a once-a-minute capture of a file being written
	MovedIn      bool `json:"moved_in,omitempty"`     // a creation by a rename from a path that has no entry
	Preexisting  bool `json:"preexisting,omitempty"`  // a scan found an older file, with one name, moved in to Path
	Collision    bool `json:"collision,omitempty"`    // the caller's name differed from Path by case or Unicode form
	Speculative  bool `json:"ahead,omitempty"`        // captured before a command that stet could not intercept
	Merged       bool `json:"merged,omitempty"`       // an undo reverted some lines of the file and kept other edits
	Revised      bool `json:"revised,omitempty"`      // replaces the earlier line with its number

	// The rest comes from later lines of the manifest.
	Txn     TxnID         `json:"-"`
	Pending bool          `json:"-"` // it has neither a done record nor a drop record
	SHA256  Digest        `json:"-"` // empty until hashed
	Removal RemovalReason `json:"-"`
	// After is the file that the entry left at Path, nil if none. It follows the
	// transaction's further writes to that file until the path has a newer entry.
	After *State `json:"-"`
}

// IsLoss reports whether the entry destroyed the user's data.
func (e *Entry) IsLoss() bool { return e.DestroysData() && !e.Housekeeping && !e.AgentState }

// DestroysData reports whether the entry is a capture, other than of a socket or of data that git still has.
// Shadowing a packed git ref destroys its value without a capture.
func (e *Entry) DestroysData() bool {
	isSocket := e.Before != nil && e.Before.Kind == platform.KindSocket
	return e.Op.IsDestructive() && !e.FastForward && !e.Lossless && !isSocket || e.ShadowsRef
}

// Size returns the size of Before, or 0 if that is nil.
func (e *Entry) Size() int64 {
	if e.Before == nil {
		return 0
	}
	return e.Before.Size
}

// Subject returns Before or, if that is nil, After.
func (e *Entry) Subject() *State { return cmp.Or(e.Before, e.After) }

// IsDirectory reports whether the entry's Subject is a directory.
func (e *Entry) IsDirectory() bool { return e.Subject() != nil && e.Subject().Kind == platform.KindDir }

// HasHappened infers whether the entry's operation happened from current, the file at its path, which is nil if
// there is none. If that is ambiguous it returns true, so that the capture is kept.
func (e *Entry) HasHappened(current *platform.Stat) bool {
	isSameFile := current != nil && e.Before != nil && current.ID == e.Before.ID
	switch e.Op {
	case OpCreate, OpLink:
		return current != nil
	case OpRename, OpExchange:
		return isSameFile
	case OpRefused, OpUnseen:
		return true
	default:
		if e.Method == Linked || isSameFile && e.Op.IsRemoval() && current.Kind() == platform.KindDir {
			return !isSameFile // the ctime changes for other reasons too
		}
		return !isSameFile || current.Ctime != e.Before.Ctime || current.Mtime != e.Before.Mtime ||
			StateOf(current).Size != e.Before.Size || current.Mode&platform.ModePerm != e.Before.Mode
	}
}
