package plan

import (
	"cmp"
	"maps"
	"slices"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/namespace"
	"stet/engine/textmerge"
	"stet/platform"
)

// Action is what a restore or an undo does to a path.
type Action string

// The actions.
const (
	ActionRecreate Action = "bring-back" // the path was empty
	ActionRevert   Action = "revert"     // the path gets its old content or metadata
	ActionMerge    Action = "merge"      // the file loses the selected edits and keeps the others
	ActionMoveBack Action = "move-back"
	ActionRemove   Action = "remove" // the file moves into the store
)

// Change is one action on one path.
type Change struct {
	Action Action
	Path   format.Path
	From   format.Path // for ActionMoveBack, and for a copy from the desktop's trash
	Kind   platform.Kind
	Size   int64
	Txn    format.TxnID // the transaction that recorded the state
	// DisplacesMovedIn reports that the file now at Path came from outside, so that the store gets its only copy.
	DisplacesMovedIn bool
}

// Reason is the cause for which a path was left unchanged.
type Reason string

// The reasons. Force overrides the first two.
const (
	ReasonChanged        Reason = "changed"  // the file has changed since the transaction
	ReasonOccupied       Reason = "occupied" // another file is at the destination
	ReasonOpen           Reason = "open"     // a process has the file open for writing
	ReasonContentRemoved Reason = "gone"     // the content has expired, was purged, or was never captured
	ReasonMissing        Reason = "missing"  // the history has no such version
	ReasonDamaged        Reason = "damaged"  // the entry or the stored object is damaged
	ReasonFailed         Reason = "failed"
	ReasonDenied         Reason = "sandbox" // the requester's sandbox denies the change
)

// isRetryable reports whether repeating the command may succeed.
func (r Reason) isRetryable() bool { return r == ReasonOpen || r == ReasonFailed || r == ReasonDenied }

// Problem is a path that was not reverted. Path is empty for a damaged manifest.
type Problem struct {
	Path   format.Path
	Reason Reason
	Detail string
}

// maxProblems limits the problems that a report lists, to bound its memory.
const maxProblems = 100_000

// Report says what a restore or an undo did, or in a dry run would do.
type Report struct {
	Txn              format.TxnID      // the command's own transaction, if it changed anything
	Sources          []history.Summary // the transactions that it undid or took versions from
	Counts           map[Action]int
	Changes          []Change // at most Options.MaxListedChanges
	AffectsWorkspace bool     // at least one change is in the workspace
	UnchangedCount   int      // the number of paths that needed no change
	Skipped          int      // the number of problems, including those not listed
	Problems         []Problem
	Conflicts        []Conflict // the lines that prevented a merge; each of their files has a problem
	// ReleasedGrants lists the directories of Options.Granted whose modes were reverted.
	ReleasedGrants []platform.FileID
}

// CountChanges returns the number of changes.
func (r *Report) CountChanges() int {
	total := 0
	for _, n := range r.Counts {
		total += n
	}
	return total
}

// HasIdentity reports whether stat describes the file at the current path of id.
func (p *Plan) HasIdentity(id namespace.ID, stat *platform.Stat) bool {
	ownStat, _ := p.Disk.Stat(p.Tree.CurrentPath(id))
	return ownStat != nil && stat != nil && ownStat.ID == stat.ID
}

func (p *Plan) isAbsent(id namespace.ID) bool {
	stat, _ := p.Disk.Stat(p.Tree.CurrentPath(id))
	return stat == nil
}

// ListAffectedPaths returns workspace paths at or below which all the planned changes lie.
func (p *Plan) ListAffectedPaths() []format.Path {
	const maxPaths = 1000
	var paths []format.Path
	for id := range p.Tree.Count {
		node := p.Tree.Node(id)
		if !node.Will(namespace.AnyAction) || node.Parent != namespace.None &&
			p.Tree.Node(node.Parent).Will(namespace.Recreate) && node.Slot == namespace.None {
			continue
		}
		// The paths of other hard links, and of cached files below a moved directory, are unknown.
		if len(paths) >= maxPaths || node.Has(namespace.Linked) ||
			node.Has(namespace.Move) && node.Has(namespace.Directory) {
			return []format.Path{"."}
		}
		top := id
		for node.Slot == namespace.None && p.Tree.Node(top).Parent > namespace.Outside &&
			p.isAbsent(p.Tree.Node(top).Parent) {
			top = p.Tree.Node(top).Parent
		}
		paths = append(paths, p.Tree.CurrentPath(id), p.Tree.OriginalPath(top))
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), format.Path.IsExternal)
}

// getAction returns the action that the report shows for id, or "".
func (p *Plan) getAction(id namespace.ID) Action {
	switch node := p.Tree.Node(id); {
	case !node.Will(namespace.AnyAction) || node.Has(namespace.Replaced):
		return ""
	case p.IsMerged(id) && node.Has(namespace.Revert):
		return ActionMerge
	case node.Has(namespace.Remove):
		return ActionRemove
	case node.Has(namespace.Move):
		return ActionMoveBack
	case node.Has(namespace.Revert | namespace.Replaces):
		return ActionRevert
	}
	return ActionRecreate
}

// listChanges fills in the report's changes and counts, and returns the file of each listed change.
func (p *Plan) listChanges() (listed []namespace.ID) {
	for id := range p.Tree.Count {
		node, action := p.Tree.Node(id), p.getAction(id)
		if action == "" {
			if node.Has(namespace.UpToDate) && !node.Has(namespace.Directory|namespace.Created) {
				p.Report.UnchangedCount++
			}
			continue
		}
		p.Report.AffectsWorkspace = p.Report.AffectsWorkspace || p.Tree.IsWithin(id, namespace.Workspace)
		p.Report.Counts[action]++
		if len(listed) >= p.maxListed {
			continue
		}
		change := Change{
			Action: action, Path: p.Tree.OriginalPath(id), Kind: platform.KindFile,
			Txn: cmp.Or(p.merges[id].txn, p.entries.getTxnID(node.First)),
		}
		version := p.GetVersionSpec(id)
		state := version.State
		if action == ActionRemove {
			change.Path, state = p.Tree.CurrentPath(id), version.expected
		}
		if node.First != 0 && (action == ActionRemove || action == ActionRevert) {
			change.DisplacesMovedIn = p.entries.getEntry(node.First).Preexisting
		}
		if node.Has(namespace.Move) {
			change.From = p.Tree.CurrentPath(id)
		} else if node.Has(namespace.FromTrash) {
			change.From = p.livePaths[id]
		}
		if state != nil {
			change.Kind, change.Size = state.Kind, state.Size
		} else if node.Has(namespace.Directory) {
			change.Kind = platform.KindDir
		}
		p.Report.Changes, listed = append(p.Report.Changes, change), append(listed, id)
	}
	return listed
}

// IsTrashPartnerSkipped reports whether id is one of a pair in TrashPairs, and the other is skipped.
func (p *Plan) IsTrashPartnerSkipped(id namespace.ID) bool {
	other, ok := p.TrashPairs[id]
	return ok && p.Tree.Node(other).Has(namespace.Skipped)
}

// The limits on the conflicts that a report lists.
const (
	maxConflicts        = 1000
	maxConflictsPerFile = 10
	maxConflictLines    = 20
	maxConflictLineSize = 500
)

// Conflict is a range of lines that both the selection and a later edit changed.
type Conflict struct {
	Path    format.Path
	Line    int     // the number of the first line, from 1
	Current Excerpt // the lines as they are now
	Earlier Excerpt // the lines as they were before the selection
}

// Excerpt is the start of a range of lines.
type Excerpt struct {
	Lines     []format.Text // with their line endings, unless they are truncated
	LineCount int           // of the whole range
}

func (r *Report) addConflicts(path format.Path, conflicts []textmerge.Conflict) {
	for _, conflict := range conflicts[:min(len(conflicts), maxConflictsPerFile, maxConflicts-len(r.Conflicts))] {
		r.Conflicts = append(r.Conflicts, Conflict{
			Path: path, Line: conflict.Line, Current: newExcerpt(conflict.Ours), Earlier: newExcerpt(conflict.Theirs),
		})
	}
}

func newExcerpt(lines []string) Excerpt {
	excerpt := Excerpt{LineCount: len(lines)}
	for _, line := range lines[:min(len(lines), maxConflictLines)] {
		// The conversion copies, so the report does not retain the whole file.
		excerpt.Lines = append(excerpt.Lines, format.Text([]byte(line[:min(len(line), maxConflictLineSize)])))
	}
	return excerpt
}

// listCompletedTxns returns the selected transactions that changed no skipped file, if the plan has problems. It
// returns none if a problem cannot be attributed to a transaction.
func (p *planner) listCompletedTxns(txns history.Summaries) (completed []format.TxnID) {
	report := &p.plan.Report
	if report.Skipped == 0 || report.Skipped > len(report.Problems) || len(txns) == 1 {
		return nil
	}
	isSkipped, isIncomplete := map[format.Path]bool{}, map[format.TxnID]bool{}
	for id, node := range p.tree.All() {
		if node.Has(namespace.Skipped) && node.Has(namespace.UserData) {
			isSkipped[p.tree.OriginalPath(id)], isSkipped[p.tree.CurrentPath(id)] = true, true
			isIncomplete[p.entries.getTxnID(node.First)], isIncomplete[p.entries.getTxnID(node.Last)] = true, true
		}
	}
	isUnattributed := map[format.Path]bool{}
	for _, problem := range report.Problems {
		isUnattributed[problem.Path] = !isSkipped[problem.Path]
	}
	for path := range isUnattributed {
		isSkipped[path] = true
	}
	for entry := range p.entries.scanEntries(txns...) {
		addRenamedPaths(isSkipped, entry)
		if isSkipped[entry.Path] {
			isIncomplete[entry.Txn] = true
			delete(isUnattributed, entry.Path)
		}
	}
	if slices.Contains(slices.Collect(maps.Values(isUnattributed)), true) {
		return nil
	}
	for _, txn := range txns {
		if !isIncomplete[txn.ID] {
			completed = append(completed, txn.ID)
		}
	}
	return completed
}

// addRenamedPaths adds the names that entry gives to the members of paths.
func addRenamedPaths(paths map[format.Path]bool, entry *format.Entry) {
	switch {
	case history.MovesDirectory(entry):
		for _, path := range slices.Collect(maps.Keys(paths)) {
			if path.IsWithin(entry.From) {
				paths[entry.Path+path[len(entry.From):]] = true
			}
		}
	case entry.Op.IsRename() && paths[entry.From]:
		paths[entry.Path] = true
	}
}
