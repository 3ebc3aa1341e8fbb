package history

import (
	"strings"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// maxCommandBytes limits the command line in a summary. The manifest has the complete one.
const maxCommandBytes = 2048

// Summary is what `stet list` shows of a transaction. It counts the committed entries. Only the Housekeeping fields
// count housekeeping entries.
type Summary struct {
	format.Header
	LastTime format.Timestamp // of the newest entry; Time is the start of the transaction
	// Command is the agent's tool call, or else the command line of the process that destroyed the most.
	// Process is the number of that process in the manifest, and Role is its role.
	Command CommandLine
	Process int
	Role    format.ProcessRole

	Files                int // captures other than directories: Deleted + Overwritten
	Deleted, Overwritten int
	Directories          int // removed directories
	Bytes                int64
	Emptied, Shrunk      int // files with that [Shrinkage]
	Collisions           int
	Created, Renamed     int
	Modified             int // appends, metadata changes and fast-forwards of git refs
	Refused, Unseen      int
	AgentState           int // changes to an agent's own state
	AgentCaptures        int // the captures among those

	Housekeeping      int // entries
	HousekeepingFiles int // the captures among those, other than directories
	HousekeepingBytes int64

	NonBulkCount int           // the entries of any kind that [Reader.LoadNonBulkChanges] returns
	LargeTrees   []format.Path // the top-level directories that it omits

	AffectedPaths  PathPrefixSet        // of the losses, or else the refusals, or else the other changes
	Removal        format.RemovalReason // why content was removed from the store, if any was
	IsFullyRemoved bool
	Problems       []format.Text // one for each damaged line

	// The next four fields depend on other transactions, so [Reader.ReadSummary] does not set them.
	UndoneBy     format.TxnID // the undo that reverted the transaction and has not been undone itself
	SkippedBy    format.TxnID // the newest such undo, if it skipped some or all of its paths
	RepeatCount  int          // the length of the series of equal transactions that this one belongs to, or 0
	NewestRepeat format.TxnID // the newest transaction of that series

	lossHash      int64         // identifies the set of destroyed paths; 0 if that is empty or large
	allPaths      PathPrefixSet // of every entry
	pathKeys      pathKeySet    // of every entry; more exact than allPaths, unless it is full
	renameCount   int           // including housekeeping
	isSpeculative bool          // a hook recorded an entry before its command ran
}

// HasCaptures reports whether the transaction captured anything other than housekeeping.
func (s *Summary) HasCaptures() bool { return s.Files+s.Directories > 0 }

// IsDestructive reports whether the transaction destroyed user data, or moved it to the desktop's trash.
func (s *Summary) IsDestructive() bool {
	return s.Files+s.Directories > s.AgentCaptures || s.CountTrashed() > 0
}

// IsNotable reports whether `stet list` shows the transaction without --all.
func (s *Summary) IsNotable() bool {
	return s.IsDestructive() || s.Refused+s.Unseen+len(s.Problems) > 0 ||
		!s.Kind.IsObserved() && s.CountChanges() > 0 || s.Kind == format.TxnMarker
}

// CountChanges returns the number of entries, other than housekeeping, that changed a file.
func (s *Summary) CountChanges() int {
	return s.Files + s.Directories + s.Created + s.Renamed + s.Modified
}

// IsRewind reports whether the transaction is a restore or an undo.
func (s *Summary) IsRewind() bool { return s.Kind.IsRewind() }

// isRunChange reports whether the transaction makes its session a candidate for [LastSession].
func (s *Summary) isRunChange() bool { return s.InRun && s.CountChanges() > 0 }

// CountTrashed returns the number of paths that the transaction moved to the desktop's trash.
func (s *Summary) CountTrashed() int {
	if s.Kind != format.TxnApply {
		return 0
	}
	return s.Renamed
}

// WithProcess returns a copy of the summary whose Command is that of process, or s itself if process is nil.
func (s *Summary) WithProcess(process *format.Process) *Summary {
	if process == nil {
		return s
	}
	result := *s
	result.setProcess(process.N, process.ToPlatform(), process.Role)
	return &result
}

func (s *Summary) setProcess(number int, process *platform.Process, role format.ProcessRole) {
	s.Process = number
	s.Command = newCommandLine(process)
	s.Role = role
}

// getDisplayPath returns the path by which the user knows entry, or "". For a move to the desktop's trash, that is
// the source.
func (s *Summary) getDisplayPath(entry *format.Entry) format.Path {
	if s.Kind == format.TxnApply && (entry.Op == format.OpRename || entry.Op == format.OpCreate) {
		return entry.From
	}
	return entry.Path
}

// CommandLine is the arguments of a process, each followed by a NUL unless it was truncated.
type CommandLine format.Text

func newCommandLine(process *platform.Process) CommandLine {
	if len(process.Args) == 0 {
		return CommandLine(process.Name + "\x00")
	}
	var line []byte
	for _, arg := range store.RedactArgs(process.Args) {
		remainingBytes := maxCommandBytes - len(line)
		if len(arg) >= remainingBytes {
			truncatedArg := strings.ToValidUTF8(arg[:max(remainingBytes, 0)], "")
			return CommandLine(strings.TrimSuffix(string(line)+truncatedArg, "\x00"))
		}
		line = append(append(line, arg...), 0)
	}
	return CommandLine(line)
}

// Args returns the arguments, and whether the command line was truncated.
func (c CommandLine) Args() (args []string, isTruncated bool) {
	if c == "" {
		return nil, false
	}
	line, isComplete := strings.CutSuffix(string(c), "\x00")
	return strings.Split(line, "\x00"), !isComplete
}
