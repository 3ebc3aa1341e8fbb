package plan

import (
	"fmt"
	"slices"
	"strings"

	"stet/engine/format"
	"stet/engine/namespace"
	"stet/platform"
	"stet/platform/toolfiles"
)

// validateEntry checks the properties of entry that the manifest reader cannot, and makes its paths relative if they
// are in the workspace now.
func (p *planner) validateEntry(entry *format.Entry) error {
	for _, path := range []*format.Path{&entry.Path, &entry.From} {
		if path.IsExternal() {
			*path = format.PathOf(p.disk.Tree.Root, string(*path))
		}
		if *path != "" && (!p.isPermittedPath(*path) || path.Parent() == *path && entry.Op != format.OpChmod) {
			return fmt.Errorf("transaction %s names a path that stet never changes", entry.Txn)
		}
	}
	if entry.Op != format.OpCreate && entry.Op != format.OpLink && entry.Before == nil {
		return fmt.Errorf("its record in transaction %s does not say what was there", entry.Txn)
	}
	return nil
}

// isPermittedPath reports whether path is canonical and outside the store.
func (p *planner) isPermittedPath(path format.Path) bool {
	root, names := namespace.SplitPath(path)
	for name := range names {
		if root == namespace.Outside {
			root = namespace.None // the first component is the volume name
		} else if name == "" || name == "." || name == ".." || len(name) > namespace.MaxNameLength ||
			strings.ContainsRune(name, 0) {
			return false
		}
	}
	return !slices.ContainsFunc(p.storePaths, path.IsWithin)
}

// reportReadErrors reports the manifest lines that could not be read so far.
func (p *planner) reportReadErrors() {
	for _, err := range p.entries.readErrors {
		p.plan.AddProblem("", ReasonDamaged, err.Error())
	}
	p.entries.readErrors = nil
}

// isStaleToolFile reports whether entry removes a tool's lock or swap file that predates the transaction. Restoring
// that file would block the tool.
func isStaleToolFile(entry *format.Entry, caller *format.Process) bool {
	if !entry.Housekeeping || entry.Op != format.OpUnlink && entry.Op != format.OpRename {
		return false
	}
	name := entry.Path.Base()
	if entry.Op == format.OpRename {
		name = entry.From.Base()
	}
	if caller != nil && strings.HasPrefix(string(caller.Name), "git") {
		return toolfiles.IsGitTransientName(name)
	}
	return toolfiles.IsEditorLockName(name)
}

// arrivedWithDirectory reports whether id, last changed at ctime, was moved in with a directory that counts as created.
func (p *planner) arrivedWithDirectory(id namespace.ID, ctime platform.Time) bool {
	for dir := p.tree.Node(id).Parent; dir != namespace.None; dir = p.tree.Node(dir).Parent {
		if node := p.tree.Node(dir); node.Has(namespace.Created) && node.First != 0 {
			creation := p.entries.getEntry(node.First)
			return !createsEmptyDirectory(creation) && toTimestamp(ctime) < creation.Time
		}
	}
	return false
}

// createsEmptyDirectory reports whether entry is known to be a mkdir. File times lag the time of an entry by up to a
// clock tick, so they cannot show that.
func createsEmptyDirectory(entry *format.Entry) bool {
	return entry.Op == format.OpCreate && !entry.MovedIn && entry.After != nil &&
		entry.After.ID.Birth == int64(toTimestamp(entry.After.Ctime))
}

// appendEntry adds entry to the history of id.
func (p *planner) appendEntry(id namespace.ID, entry *format.Entry) {
	node, ref := p.tree.Node(id), p.entries.getRef(entry)
	delete(p.recordedSlots, id)
	if node.First == 0 && (entry.Before != nil || node.Has(namespace.Created)) || p.completesFirstState(node, entry) {
		node.First = ref
	}
	node.Last, node.Flags = ref, node.Flags&^namespace.TouchedByOtherTxn|namespace.Known
	if !entry.Housekeeping {
		node.Flags |= namespace.UserData
	}
	if entry.Op == format.OpTruncate || entry.Op == format.OpOverwrite {
		node.Flags |= namespace.Rewritten
	}
	for _, state := range []*format.State{entry.Before, entry.After} {
		if state != nil && state.Kind == platform.KindDir {
			node.Flags |= namespace.Directory
		}
	}
	p.offerCapture(id, entry)
	p.trackLinks(id, entry)
}

// completesFirstState reports whether entry has the complete state that the first entry of node, a rename, records only
// in part.
func (p *planner) completesFirstState(node *namespace.Node, entry *format.Entry) bool {
	if node.First == 0 || node.Has(namespace.Created|namespace.FirstHasContent) || entry.Before == nil ||
		entry.Op.IsRename() {
		return false
	}
	first := p.entries.getEntry(node.First)
	return first.Op.IsRename() &&
		(p.plan.isSameState(first.Before, entry.Before) || entry.Before.Kind == platform.KindDir)
}

// offerCapture makes the capture in entry the original content of id, unless id already has one.
func (p *planner) offerCapture(id namespace.ID, entry *format.Entry) {
	node := p.tree.Node(id)
	if !entry.Op.IsDestructive() || node.Has(namespace.Created) || p.plan.getContentRef(id) != 0 {
		return
	}
	if ref := p.entries.getRef(entry); ref == node.First {
		node.Flags |= namespace.FirstHasContent
	} else {
		p.plan.contentRefs[id] = ref
	}
	if entry.Removal != "" && entry.Before.Size > 0 {
		node.Flags |= namespace.Expired
	}
}

// observeUnrelatedEntry notes an entry that is not undone. Its capture may be the only copy of content that a forced
// undo needs, as when a file was appended to and then deleted.
func (p *planner) observeUnrelatedEntry(entry *format.Entry) {
	id := p.tree.Find(entry.Path)
	if id == namespace.None || p.tree.Node(id).First == 0 {
		return
	}
	p.tree.Node(id).Flags |= namespace.TouchedByOtherTxn
	if p.options.Force && entry.Op.IsDestructive() && !p.tree.Node(id).Has(namespace.Created|namespace.Directory) {
		p.offerCapture(id, entry)
	}
}
