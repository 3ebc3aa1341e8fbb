package plan

import (
	"iter"
	"slices"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/namespace"
	"stet/platform"
)

// findLastLoss returns the transaction whose capture at or below path is the default version, if there is one.
func (r *restorePlanner) findLastLoss(path format.Path) history.Summaries {
	order := slices.SortedStableFunc(slices.Values(r.usable), history.CompareLastActivity)
	var best history.Change
	isSignificant := func(change history.Change) bool {
		return !change.Housekeeping && !change.AgentState || change.QueryPath == path ||
			path.IsExternal() && !change.Housekeeping
	}
	isTopRank := func(change history.Change) bool {
		return isSignificant(change) && change.GetLossRank(path) == history.RankLost
	}
	for change, err := range r.reader.ScanPath(order, path) {
		if r.plan.Err() != nil || err == nil && best.Entry != nil && isTopRank(best) &&
			change.Summary.LastTime < best.Time {
			break
		}
		if err != nil || !r.isLossAt(change, path) {
			continue
		}
		if best.Entry == nil || isSignificant(change) && !isSignificant(best) ||
			isSignificant(change) == isSignificant(best) && change.IsBetterDefault(&best, path) {
			best = change
			if next := slices.Index(order, change.Summary) + 1; isTopRank(change) &&
				(next == len(order) || order[next].LastTime < change.Time) {
				break
			}
		}
	}
	if best.Entry == nil {
		return nil
	}
	if best.QueryPath == path && best.Path != path && best.Op.IsDestructive() {
		// The file had another name, which a different file may have had since.
		versions, _ := r.reader.ListPathVersions(r.usable, path)
		for i, version := range versions {
			if i == 0 || version.IsBetterDefault(&best, path) {
				best = version
			}
		}
	}
	return history.Summaries{best.Summary}
}

// readChanges yields the changes of txns at or below path, or all of them if path is empty, oldest first.
func (r *restorePlanner) readChanges(txns history.Summaries, path format.Path) iter.Seq[history.Change] {
	return func(yield func(history.Change) bool) {
		if path == "" {
			for change := range r.entries.scanChanges(txns) {
				change.QueryPath = r.resolveCurrentPath(txns, change.Entry)
				if !yield(change) {
					return
				}
			}
			return
		}
		// The other transactions are included only for their renames.
		order := slices.SortedFunc(slices.Values(txns), history.CompareStartTime)
		isOtherTxn := func(txn *history.Summary) bool { return !slices.Contains(txns, txn) }
		order = append(order, r.usable.Filter(isOtherTxn)...)
		for change, err := range r.reader.ScanPath(order, path) {
			if err != nil {
				r.entries.readErrors = append(r.entries.readErrors, err)
			} else if isOtherTxn(change.Summary) || changesFile(change.Entry) && !yield(change) {
				return
			}
		}
	}
}

// fileTrace holds what the transactions did to a file before they destroyed it.
type fileTrace struct {
	first        namespace.EntryRef // the entry with the state before the transactions
	originalPath format.Path        // the path before the transactions, if they renamed the file
	isCreated    bool
	isSelected   bool // a version of the file has been selected
}

// selectLosses selects what txns destroyed at or below path, each file in its state before them. It reports whether
// there was any.
func (r *restorePlanner) selectLosses(txns history.Summaries, path format.Path) (found bool) {
	if len(txns) == 0 {
		return false
	}
	traces, previous := map[platform.FileID]fileTrace{}, path
	for change := range r.readChanges(txns, path) {
		if r.plan.Err() != nil {
			break
		}
		if err := r.planner.validateEntry(change.Entry); err != nil {
			r.plan.AddProblem(change.Path, ReasonDamaged, err.Error())
			found = true
			continue
		}
		r.reportReading()
		r.planner.appends.Add(change.Entry)
		found = change.Summary.IsTrashMove(change.Entry) && r.selectTrashed(change.Entry, path) || found
		var trace fileTrace
		if change.Before != nil {
			trace = traces[change.Before.ID]
		}
		if change.Op.IsDestructive() && !trace.isSelected && r.isSelectable(change, trace, path) {
			r.selectChange(change, trace, path)
			if change.QueryPath == path {
				previous = change.Path
			}
			found, trace.isSelected = true, change.Before.Links == 0 && (change.Size() > 0 || !trace.isCreated)
		}
		if !change.Op.IsRemoval() && change.Op != format.OpLink && change.After != nil {
			traces[change.After.ID] = r.extendTrace(trace, change.Entry)
		}
	}
	if found && path != "" {
		r.selectRelated(txns, path, previous)
	}
	return found
}

func (r *restorePlanner) extendTrace(trace fileTrace, entry *format.Entry) fileTrace {
	switch {
	case entry.Op == format.OpCreate:
		trace.isCreated = true
	case entry.Op.IsRename() && trace.originalPath == "":
		trace.originalPath = entry.From
	case (entry.Op == format.OpAppend || entry.Op == format.OpChmod) && trace.first == 0 && !trace.isCreated &&
		(entry.Before.Size > 0 || entry.IsDirectory()):
		trace.first = r.entries.getRef(entry)
	}
	return trace
}

// isSelectable excludes an agent's state and a tool's own files, unless path names them.
func (r *restorePlanner) isSelectable(change history.Change, trace fileTrace, path format.Path) bool {
	switch {
	case change.QueryPath == path:
		return true
	case change.AgentState && !r.selection.IncludesAgentState && path == "":
		return false
	case !change.Housekeeping:
		return true
	}
	return (change.Op == format.OpUnlink || change.Op == format.OpRmdir) && !trace.isCreated &&
		!isStaleToolFile(change.Entry, change.Caller)
}

func (r *restorePlanner) selectChange(change history.Change, trace fileTrace, queryPath format.Path) {
	path := change.QueryPath
	if trace.originalPath != "" && !trace.isCreated && change.Op == format.OpRenameOver && path != queryPath &&
		(queryPath == "" || trace.originalPath.IsWithin(queryPath)) {
		path = trace.originalPath // many files may have been given this one name in turn
	}
	id := r.getDestination(path)
	if id == namespace.None || r.plan.livePaths[id] != "" ||
		r.tree.Node(id).First != 0 && (!r.tree.Node(id).Has(namespace.Provisional) || change.Size() == 0) {
		return
	}
	r.planRecreate(id, change.Entry)
	node := r.tree.Node(id)
	if trace.first != 0 && !trace.isCreated &&
		r.planner.isPrefixOfCapture(change.Entry, r.entries.getEntry(trace.first).Before) {
		r.plan.contentRefs[id], node.First, node.Flags = node.First, trace.first, node.Flags&^namespace.FirstHasContent
	}
	if trace.isCreated && change.Size() == 0 && !change.IsDirectory() {
		node.Flags |= namespace.Provisional
	}
	if !change.Housekeeping || change.QueryPath == queryPath {
		node.Flags |= namespace.UserData
	}
}
