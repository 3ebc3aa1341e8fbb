package plan

import (
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/namespace"
	"stet/engine/store"
	"stet/platform"
	"stet/platform/toolfiles"
)

func (r *restorePlanner) reportReading() {
	r.readCount++
	r.planner.env.Progress(store.Progress{Task: "reading", Done: r.readCount})
}

// revertOtherLinks plans, for a forced restore, to revert the inodes that were overwritten through a removed name.
func (r *restorePlanner) revertOtherLinks() {
	if r.planner.options.Force && !r.plan.isCopy && len(r.plan.Report.Sources) > 0 {
		r.planner.startTime = r.plan.Report.Sources[0].Time
		for _, id := range r.planner.findHardLinks(true) {
			r.planner.checkSource(id)
		}
	}
}

// planRecreate plans for the slot id to get the content that entry captured.
func (r *restorePlanner) planRecreate(id namespace.ID, entry *format.Entry) {
	node := r.tree.Node(id)
	node.First, node.Last, node.Flags = 0, 0, namespace.Known|namespace.Recreate
	delete(r.plan.contentRefs, id)
	r.planner.appendEntry(id, entry)
	// Names are linked again only if the inode had the same state under each.
	if shared := r.plan.inodes[entry.Before.ID]; shared != nil &&
		!r.plan.isSameState(r.entries.getEntry(shared.first).Before, entry.Before) {
		node.Flags = node.Flags&^namespace.Linked | namespace.SeparateVersion
	}
	node.Flags &^= namespace.Rewritten | namespace.UserData
	r.tree.SetSlot(id, namespace.None)
	r.sources[entry.Txn] = true
}

// getDestination returns the slot that the version of path is restored to, or namespace.None if it cannot be restored.
func (r *restorePlanner) getDestination(path format.Path) namespace.ID {
	if r.selection.To != "" {
		rest := strings.TrimPrefix(string(path[len(filepath.VolumeName(string(path))):]), "/")
		path = r.selection.To
		if rest != "." && rest != "" {
			path = format.PathOf(r.disk.Tree.Root, r.disk.Tree.Abs(path.Join(rest)))
		}
	}
	if path.Parent() == path {
		return namespace.None
	}
	if !r.planner.isPermittedPath(path) {
		r.plan.AddProblem(path, ReasonDamaged, "nothing can be restored there")
		return namespace.None
	}
	id, names := namespace.SplitPath(path)
	for name := range names {
		id = r.tree.EnsureSlot(id, name)
	}
	return id
}

// adoptUnfinished adds the directories that the unfinished restores created or made writable, which still lack their
// modes and times.
func (r *restorePlanner) adoptUnfinished(unfinished history.Summaries) {
	for entry := range r.entries.scanEntries(unfinished...) {
		if entry.After == nil || entry.After.Kind != platform.KindDir || !r.planner.isPermittedPath(entry.Path) {
			continue
		}
		id, names := namespace.SplitPath(entry.Path)
		for name := range names {
			id = r.tree.LookupSlot(id, name)
			if id == namespace.None {
				break
			}
		}
		stat, _ := r.disk.Stat(entry.Path)
		if id == namespace.None || stat == nil || stat.ID != entry.After.ID ||
			entry.Before == nil && !r.tree.Node(id).Has(namespace.Recreate) {
			continue
		}
		if node := r.tree.Node(id); node.First == 0 || node.Has(namespace.Directory) {
			if node.First == 0 {
				node.First = r.entries.getRef(entry)
			}
			node.Flags = node.Flags&^namespace.Recreate | namespace.Revert | namespace.Directory
			r.tree.SetSlot(id, id)
		}
	}
	r.plan.isResumed = len(unfinished) > 0 && len(r.sources) > 0
}

// relatedRemovals holds the first removal of each directory and each database journal in some transactions.
type relatedRemovals struct {
	directories, journals map[format.Path]*format.Entry
}

// getRelatedRemovals returns the removals in txns. The result is cached under the ID of the first transaction.
func (r *restorePlanner) getRelatedRemovals(txns history.Summaries) relatedRemovals {
	removals, read := r.removalsByTxn[txns[0].ID]
	if !read {
		removals = r.collectRemovals(r.entries.scanChanges(txns))
		r.removalsByTxn[txns[0].ID] = removals
	}
	return removals
}

// findRelatedRemovals returns at least the removals that selectRelated needs for path, which txns recorded as previous.
// For the first few paths it reads only those, because a manifest may have millions of entries.
func (r *restorePlanner) findRelatedRemovals(txns history.Summaries, path, previous format.Path) relatedRemovals {
	const maxLookups = 4
	r.removalLookupCount++
	if r.removalLookupCount > maxLookups {
		return r.getRelatedRemovals(txns)
	}
	var journals, directories []format.Path
	for _, suffix := range toolfiles.JournalSuffixes {
		journals = append(journals, previous+format.Path(suffix))
	}
	for _, directory := range []format.Path{path, previous} {
		for ; directory.Parent() != directory; directory = directory.Parent() {
			directories = append(directories, directory)
		}
	}
	return r.collectRemovals(r.entries.filterChanges(r.reader.ScanRemovals(txns, journals, directories)))
}

func (r *restorePlanner) collectRemovals(changes iter.Seq[history.Change]) relatedRemovals {
	removals := relatedRemovals{map[format.Path]*format.Entry{}, map[format.Path]*format.Entry{}}
	for change := range changes {
		entry := change.Entry
		byPath := removals.directories
		if entry.Op == format.OpUnlink && !entry.Housekeeping &&
			slices.ContainsFunc(toolfiles.JournalSuffixes,
				func(suffix string) bool { return strings.HasSuffix(string(entry.Path), suffix) }) {
			byPath = removals.journals
		} else if entry.Op != format.OpRmdir {
			continue
		}
		if byPath[entry.Path] == nil && r.planner.validateEntry(entry) == nil {
			byPath[entry.Path] = entry
		}
	}
	return removals
}

// selectRelated selects the parent directories and the database journals that txns removed together with path, which
// they recorded as previous.
func (r *restorePlanner) selectRelated(txns history.Summaries, path, previous format.Path) {
	id := r.getDestination(path)
	parent, _ := r.disk.Stat(path.Parent())
	if parent != nil && (id == namespace.None || !r.tree.Node(id).Has(namespace.Recreate) ||
		r.tree.Node(id).Has(namespace.Directory)) {
		return
	}
	removals := r.findRelatedRemovals(txns, path, previous)
	selectEntry := func(entry *format.Entry, as format.Path) {
		if entry == nil {
			return
		}
		if id := r.getDestination(as); id != namespace.None && r.tree.Node(id).First == 0 {
			r.planRecreate(id, entry)
		}
	}
	for _, suffix := range toolfiles.JournalSuffixes {
		selectEntry(removals.journals[previous+format.Path(suffix)], path+format.Path(suffix))
	}
	for ; path.Parent() != path; path, previous = path.Parent(), previous.Parent() {
		if path.Base() != previous.Base() {
			previous = path // the remaining ancestors of the two paths differ
		}
		selectEntry(removals.directories[previous], path)
	}
}
