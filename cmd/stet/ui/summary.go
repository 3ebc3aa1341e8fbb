package ui

import (
	"path/filepath"
	"strings"

	"stet/engine/format"
	"stet/engine/history"
)

// phraseList collects the comma-separated parts of a description.
type phraseList []string

func (p *phraseList) addCount(n int, noun string) {
	if n > 0 {
		*p = append(*p, FormatNumber(n)+" "+noun)
	}
}

func (p *phraseList) addIf(condition bool, text string) {
	if condition {
		*p = append(*p, text)
	}
}

// FormatCaptures returns a transaction's counts of captures and refusals or, if it has none, of its other changes.
func FormatCaptures(summary *history.Summary) string {
	var p phraseList
	p.addCount(summary.Deleted, "deleted")
	p.addCount(summary.Overwritten, "overwritten")
	if summary.Directories > 0 && summary.Files == 0 {
		p = append(p, FormatCount(summary.Directories, "directory")+" deleted")
	}
	p.addIf(summary.Files > 0, FormatBytes(summary.Bytes))
	p.addCount(summary.CountTrashed(), "trashed")
	p.addCount(summary.Refused, "refused")
	if len(p) == 0 {
		p.addCount(summary.Created, "created")
		p.addCount(summary.Renamed, "renamed")
		p.addCount(summary.Modified, "changed")
	}
	if len(p) == 0 {
		p.addCount(summary.Housekeeping, "housekeeping")
	}
	p.addIf(summary.Kind == format.TxnMarker, "snapshot")
	p.addIf(len(p) == 0, "nothing")
	return strings.Join(p, ", ")
}

// FormatNotes returns a transaction's NOTE column: its warnings, undo state, reason and owner.
func FormatNotes(summary *history.Summary) string {
	var p phraseList
	p.addCount(summary.Emptied, "emptied")
	p.addCount(summary.Shrunk, "shrank")
	if summary.Collisions > 0 {
		p = append(p, FormatCount(summary.Collisions, "case collision"))
	}
	p.addCount(summary.Unseen, "unseen")
	p.addIf(summary.AgentState > 0 && summary.AgentState == summary.CountChanges(), "agent's own state")
	p.addIf(len(summary.Problems) > 0, "damaged")
	p.addIf(summary.Kind == format.TxnUndo && summary.Outcome == "", "unfinished")
	p.addIf(summary.IsFullyUndone(), "undone")
	p.addIf(summary.IsPartlyUndone(), "partly undone")
	p.addIf(summary.UndoneBy == "" && summary.SkippedBy != "", "skipped by undo")
	p.addIf(summary.IsFullyRemoved, summary.Removal.Label())
	p.addIf(summary.Removal != "" && !summary.IsFullyRemoved, "partly "+summary.Removal.Label())
	p.addIf(summary.Reason != "", string(summary.Reason))
	p.addIf(summary.Owner != "", "by "+string(summary.Owner))
	p.addIf(summary.Host != "", "on "+string(summary.Host))
	return strings.Join(p, ", ")
}

// GetRowStyle returns the style of a transaction's row.
func GetRowStyle(summary *history.Summary) Style {
	switch {
	case summary.IsFullyUndone() || summary.IsFullyRemoved:
		return Faint
	case summary.Emptied+summary.Shrunk+summary.Collisions+len(summary.Problems) > 0:
		return Red
	case summary.Refused+summary.Unseen > 0:
		return Yellow
	case !summary.HasCaptures():
		return Faint
	}
	return Plain
}

// FormatCommand returns the command line that a transaction is named after. For an agent's edit tool it names the
// files.
func FormatCommand(summary *history.Summary) string {
	return FormatCommandAt(summary, summary.AffectedPaths)
}

// FormatCommandAt is [FormatCommand] for the part of a transaction that changed the given paths.
func FormatCommandAt(summary *history.Summary, paths history.PathPrefixSet) string {
	args, isTruncated := summary.Command.Args()
	switch {
	case summary.Role == format.RoleAgent && summary.Refused+summary.CountChanges() > summary.AgentState:
		return "edit " + FormatPaths(paths)
	case summary.Role == format.RoleToolCall && isTruncated:
		return strings.Join(args, " ") + " ..."
	case summary.Role == format.RoleToolCall && len(args) > 0:
		return strings.Join(args, " ")
	case len(args) == 0 && summary.Kind == format.TxnFound:
		return "(found after a power failure)"
	case summary.Kind == format.TxnScan:
		return "(found by a snapshot)"
	case len(args) == 0 && summary.Kind != format.TxnCommand && summary.Kind != "":
		return "stet " + string(summary.Kind)
	case isTruncated:
		return FormatCommandLine(args) + " ..."
	}
	return FormatCommandLine(args)
}

// FormatCommandLine returns a process's arguments as a shell command line.
func FormatCommandLine[S ~string](args []S) string {
	if len(args) == 0 {
		return "(unknown)"
	}
	if filepath.IsAbs(string(args[0])) {
		args = append([]S{S(filepath.Base(string(args[0])))}, args[1:]...)
	}
	return Quote(args...)
}

// FormatPaths joins paths with spaces, with a slash after each directory.
func FormatPaths(paths history.PathPrefixSet) string {
	var p phraseList
	for _, prefix := range paths.Prefixes {
		p = append(p, FormatPath(prefix.Path, prefix.IsDirectory))
	}
	p.addIf(paths.IsTruncated, "...")
	return strings.Join(p, " ")
}

// FormatPath returns p, with a trailing slash if isDirectory is set.
func FormatPath(p format.Path, isDirectory bool) string {
	if isDirectory && !strings.HasSuffix(string(p), "/") {
		return string(p) + "/"
	}
	return string(p)
}

// FormatEntryNotes returns an entry's NOTE column: its warnings, source path, symlink target and state.
func FormatEntryNotes(change history.Change) string {
	var p phraseList
	p.addIf(change.Shrinkage == history.Emptied, "emptied")
	if change.Shrinkage == history.Shrunk {
		p = append(p, "shrank to "+FormatBytes(change.After.Size))
	}
	p.addIf(change.Collision, "case collision")
	p.addIf(change.From != "", "from "+string(change.From))
	if change.Before != nil && change.Before.Target != "" {
		p = append(p, "link to "+string(change.Before.Target))
	}
	if change.Refusal != nil {
		p = append(p, string(change.Refusal.Action))
	}
	p.addIf(change.Removal != "" && change.Op.IsDestructive(), change.Removal.Label())
	p.addIf(change.FastForward, "fast-forward")
	p.addIf(change.Lossless, "lossless")
	p.addIf(change.ShadowsRef, "replaces a packed ref")
	p.addIf(change.Housekeeping, "housekeeping")
	return strings.Join(p, ", ")
}
