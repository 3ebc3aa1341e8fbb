package snapshot

import (
	"time"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// Request holds the parameters of [Scanner.Scan]. Every field is optional.
type Request struct {
	// Header labels the transaction, which begins only if there is a difference. The default Kind is TxnCommand.
	Header format.Header
	// Process is the caller of every entry, and Role its relation to an agent.
	Process *platform.Process
	Role    format.ProcessRole
	// ExtraPaths lists canonical files and directories outside the workspace, which need not exist. No symlink is
	// followed. If it is nil, the list of the previous scan applies.
	ExtraPaths []format.Path
	// SkipRecording updates the index and records nothing. Without it, a scan still omits the differences that another
	// transaction has recorded since the previous scan.
	SkipRecording bool
	// MaxWatchAge lets the scan skip the directories in which a watcher has seen no change, if the last full walk is
	// more recent than this. Such a scan misses a write through a hard link that was created outside the scanned paths
	// since then, or through a mapping that no scan saw while the file stays open. 0 means a full walk.
	MaxWatchAge time.Duration
	// Until, unless it is zero, leaves each file that has changed after it to the next scan. The time of a removal is
	// unknown, so that is always recorded.
	Until time.Time
	// DefersNames also leaves each removal, creation and rename to the next scan. It requires Until.
	DefersNames bool
	// Filter returns false for a file whose content must not be copied, or a directory that must not be listed. The
	// loss of such a file is not recorded. It is called concurrently.
	Filter func(path format.Path, stat *platform.Stat) bool
	// IsOnlyCopy selects the files that are copied first. It is called only if there is much to copy.
	IsOnlyCopy func(path format.Path, stat *platform.Stat) bool
	// SetFlags sets the flags of an entry, such as Housekeeping. The entry has its Op, paths, Before and After.
	// readBefore returns the content that the entry destroys, or nil if there is none or it has 256 KiB or more.
	SetFlags func(entry *format.Entry, readBefore func() []byte)
	// Progress receives the bytes that have been copied, or the entries that have been recorded.
	Progress func(store.Progress)
}

func (r *Request) reportProgress(progress store.Progress) {
	if r.Progress != nil {
		r.Progress(progress)
	}
}

// Result describes one scan.
type Result struct {
	Txn         format.TxnID // empty if nothing was recorded
	EntryCount  int
	CopiedBytes int64
	// LostPaths lists the files that were removed or overwritten while they were not covered. Each has an entry whose
	// Removal is [format.NotCovered].
	LostPaths []format.Path
	Coverage  Coverage
}

// Coverage describes the index after a scan.
type Coverage struct {
	Time format.Timestamp // the start of the last scan; 0 if there was none
	// IsComplete reports that the last scan was not interrupted. There may still be gaps.
	IsComplete bool
	FileCount  int   // the regular files that are covered
	Bytes      int64 // their total size
	GapCount   int   // the paths that are not covered, except those that Request.Filter excluded
	GapBytes   int64
	Gaps       []Gap // the first MaxGaps of them
}

// MaxGaps bounds the length of a list of gaps.
const MaxGaps = 1000

// Gap is a file whose current content a snapshot does not have, or a directory that it could not list.
type Gap struct {
	Path   format.Path
	Reason Reason
	Bytes  int64
}

// Reason is why a path is not covered.
type Reason string

// The reasons.
const (
	ReasonPending     Reason = "pending"
	ReasonBudget      Reason = "budget"
	ReasonDiskSpace   Reason = "disk-space"
	ReasonUnreadable  Reason = "unreadable"
	ReasonChanging    Reason = "changing"
	ReasonMount       Reason = "mount"
	ReasonPlaceholder Reason = "placeholder"
	ReasonTooBroad    Reason = "too-broad"
	ReasonPurged      Reason = "purged"
	ReasonExcluded    Reason = "excluded"
	ReasonOutside     Reason = "outside"
	ReasonMoved       Reason = "moved"
)

var explanations = map[Reason]string{
	ReasonPending:     "its current version has not been copied yet",
	ReasonBudget:      "it does not fit the store's budget",
	ReasonDiskSpace:   "the store's disk has too little free space",
	ReasonUnreadable:  "it cannot be read",
	ReasonChanging:    "it changed during each attempt to copy it",
	ReasonMount:       "it is on another mount",
	ReasonPlaceholder: "it is a cloud placeholder, and reading it would download it",
	ReasonTooBroad:    "it is a home directory or the root of a drive",
	ReasonPurged:      "its copy was purged",
	ReasonExcluded:    "it is excluded from the snapshot",
	ReasonOutside:     "it is outside the paths that snapshots include",
	ReasonMoved:       "the workspace was moved, and another directory has its path",
}

// Explain returns the reason as a clause for the user.
func (r Reason) Explain() string { return explanations[r] }
