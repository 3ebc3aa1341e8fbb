package plan

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/namespace"
	"stet/engine/rewind/disk"
	"stet/engine/store"
	"stet/platform"
)

const (
	detailChangedSince   = "it has changed since"
	detailRemovedSince   = "it has been moved or removed since"
	detailChangedBetween = "another process changed it in between"
)

// skip leaves id unchanged, with every file that depends on its change. An empty reason is not reported.
func (p *planner) skip(id namespace.ID, reason Reason, detail string) {
	node := p.tree.Node(id)
	if node.Has(namespace.Skipped) {
		return
	}
	node.Flags |= namespace.Skipped
	if group := p.groups[id]; group != nil {
		p.recordGroupSkip(group, id, reason, detail)
	} else if reason != "" {
		p.plan.AddProblem(p.tree.CurrentPath(id), reason, detail)
	}
	if blocked, ok := p.blockedFiles[id]; ok {
		if node.Has(namespace.Created) && reason != "" && p.tree.Node(blocked).Slot == namespace.None {
			p.skip(blocked, "", "") // both files have one path, which has been reported
		} else {
			p.skip(blocked, ReasonOccupied, fmt.Sprintf("another file exists at %s", p.tree.DestinationPath(blocked)))
		}
	}
	if blocker, ok := p.plan.Blockers[id]; ok && p.tree.Node(blocker).Has(namespace.Remove) {
		p.skip(blocker, "", "")
	}
}

// checkSources chooses the action for each file of an undo, by comparing it with its last entry.
func (p *planner) checkSources() {
	for id := range p.tree.Count {
		if p.plan.Err() != nil {
			return
		}
		p.env.Progress(store.Progress{Task: "checking", Done: int64(id), Total: int64(p.tree.Count)})
		p.checkSource(id)
	}
	p.resolveCtimeMismatches()
}

func (p *planner) checkSource(id namespace.ID) {
	node := p.tree.Node(id)
	if node.Has(namespace.Checked) {
		return
	}
	node.Flags |= namespace.Checked
	switch {
	case node.Has(namespace.Irreversible):
		p.skip(id, ReasonChanged, detailChangedBetween)
		return
	case node.Slot == namespace.None && !node.Has(namespace.Created) && node.First != 0:
		node.Flags |= namespace.Recreate
	case node.Slot != namespace.None && (node.Last != 0 || node.Slot != id) &&
		(node.First != 0 || !node.Has(namespace.Directory) || node.Slot != id):
		if dir := p.tree.CurrentParent(id); dir != namespace.None {
			p.checkSource(dir)
		}
		p.checkPresentFile(id)
	}
	if node.Has(namespace.ModifiedBetweenEntries) && !node.Has(namespace.Skipped) {
		if p.groups[id] != nil {
			p.skip(id, ReasonChanged, detailChangedBetween)
		} else {
			p.plan.AddProblem(p.tree.OriginalPath(id), ReasonChanged,
				detailChangedBetween+", so it is reverted only to that version")
		}
	}
}

// checkPresentFile chooses the action for id, which the history left in the tree.
func (p *planner) checkPresentFile(id namespace.ID) {
	node, path, version := p.tree.Node(id), p.tree.CurrentPath(id), p.plan.GetVersionSpec(id)
	stat, err := p.disk.Stat(path)
	switch {
	case err != nil:
		p.skip(id, ReasonFailed, err.Error())
		return
	case stat == nil:
		p.checkMissingFile(id, version)
		return
	}
	isUnchanged := p.isUnchanged(id, stat, version) && !p.wasMovedSince(id)
	if !isUnchanged {
		node.Flags |= namespace.Changed
	}
	switch {
	case !isUnchanged && node.Slot == id && p.matchesVersion(path, stat, version):
		node.Flags |= namespace.UpToDate
		return
	case !isUnchanged && !p.options.Force:
		p.skip(id, ReasonChanged, detailChangedSince)
		return
	case node.Has(namespace.Created):
		node.Flags = node.Flags&^namespace.Directory | namespace.Remove
		if disk.IsDirectory(stat) {
			node.Flags |= namespace.Directory
		}
	case version.State != nil && stat.Kind() != version.State.Kind:
		p.checkMissingFile(id, version)
		return
	default:
		p.planRevert(id, stat, version, isUnchanged)
	}
	if node.Will(namespace.AnyAction) {
		p.checkWriters(id, path, stat)
	}
}

// planRevert plans the move and the revert of id, which still exists and which stat describes.
func (p *planner) planRevert(id namespace.ID, stat *platform.Stat, version *VersionSpec, isUnchanged bool) {
	node, path := p.tree.Node(id), p.tree.CurrentPath(id)
	if node.Slot != id {
		node.Flags |= namespace.Move
	}
	if version.State == nil {
		return
	}
	if !isUnchanged && version.Capture != nil && !disk.IsDirectory(stat) {
		node.Flags, version.IsRewritten = node.Flags|namespace.Rewritten, true
	}
	if p.options.Force && !version.IsRewritten && !p.rewrittenReflogs[id] &&
		!p.isPrefixOfFile(path, stat, version.State) {
		p.keepCurrentContent(id, version, format.StateOf(stat))
	}
	stale := version.IsRewritten && !p.matchesVersion(path, stat, version)
	switch {
	case stale:
		node.Flags |= namespace.Revert
		p.checkContent(id, version, false)
	case stat.Kind() == platform.KindFile && stat.Size < version.State.Size:
		p.skip(id, ReasonContentRemoved, history.ErrNoCopy.Error())
	case p.hasDifferentMetadata(path, stat, version):
		node.Flags |= namespace.Revert
	case node.Slot == id:
		node.Flags |= namespace.UpToDate
	}
}

// checkMissingFile chooses the action for id, which is no longer at the path where the history left it.
func (p *planner) checkMissingFile(id namespace.ID, version *VersionSpec) {
	node, slot, previous := p.tree.Node(id), p.tree.Node(id).Slot, p.tree.CurrentPath(id)
	reason := ReasonChanged
	if dir := p.tree.Node(p.tree.CurrentParent(id)); dir.Has(namespace.Skipped) && dir.Slot == namespace.None {
		reason = "" // the parent has been reported
	}
	p.tree.SetSlot(id, namespace.None)
	node.Flags |= namespace.Changed
	switch stat, _ := p.disk.Stat(p.tree.DestinationPath(id)); {
	case node.Has(namespace.Created):
		if original := p.tree.Node(slot); !original.Has(namespace.Created) && original.Slot == namespace.None &&
			original.First != 0 && !p.options.Force {
			original.Flags |= namespace.Recreate
			p.skip(slot, reason, detailRemovedSince)
		}
	case slot != id && p.matchesVersion(p.tree.DestinationPath(id), stat, version):
		node.Flags |= namespace.UpToDate
	case p.options.Force && version.hasContent() && (!node.Has(namespace.Directory) || slot == id):
		node.Flags |= namespace.Recreate
	case p.getTrashEntry(id) != nil:
		p.skip(id, ReasonContentRemoved, describeEmptiedTrash(p.getTrashEntry(id)))
	case p.options.Force:
		detail := fmt.Sprintf("%s has been moved or removed since, and the store has no copy", previous)
		p.skip(id, ReasonContentRemoved, detail)
	case slot != id:
		p.skip(id, reason, fmt.Sprintf("it became %s, which has been moved or removed since", previous))
	default:
		node.Flags |= namespace.Recreate // with Skipped, this also skips the children
		p.skip(id, reason, detailRemovedSince)
	}
}

// checkListing reports a directory that comes back empty, because the snapshot never had its listing.
func (p *planner) checkListing(id namespace.ID) {
	node := p.tree.Node(id)
	if !node.Has(namespace.Directory) || !node.Will(namespace.Recreate) {
		return
	}
	if first := p.entries.getEntry(node.First); first != nil && first.Removal == format.NotCovered {
		p.plan.AddProblem(p.tree.DestinationPath(id), ReasonContentRemoved,
			"the snapshot could not list this directory, so it is restored empty")
	}
}

// checkContent skips id if the content of version is unavailable. It checks the hash only if verifyHash is true,
// because another action depends on it; otherwise the executor does so before it writes the file.
func (p *planner) checkContent(id namespace.ID, version *VersionSpec, verifyHash bool) {
	switch {
	case !version.hasContent():
		p.skip(id, ReasonContentRemoved, history.ErrNoCopy.Error())
	case version.IsStored() && version.Capture.Removal != "":
		p.skip(id, ReasonContentRemoved, describeRemovedContent(version.Capture))
	case p.options.Force && version.IsStored() && !p.isPrefixOfCapture(version.Capture, version.State):
		p.keepCurrentContent(id, version, version.Capture.Before)
	case verifyHash:
		if err := p.plan.Verify(version); err != nil {
			p.skip(id, ReasonDamaged, err.Error())
		}
	}
}

func (p *planner) checkWriters(id namespace.ID, path format.Path, stat *platform.Stat) {
	if writers := p.describeWriters(path, stat); writers != "" {
		p.skip(id, ReasonOpen, writers+" has it open for writing")
	}
}

// describeWriters names the processes that have the file at path open for writing, or returns "".
func (p *planner) describeWriters(path format.Path, stat *platform.Stat) string {
	at, err := p.disk.Resolve(path)
	if err != nil || stat.Kind() != platform.KindFile {
		return ""
	}
	sharing := platform.SharingUnknown
	if file, err := at.Dir.OpenReadOnly(at.Name); err == nil {
		defer func() { _ = file.Close() }()
		// The kernel reports a close to a mount asynchronously, so a writer without a process may be closing.
		sharing = file.ProbeWriters()
		for sharing == platform.Shared && p.closeTimeout > 0 && p.formatWriterNames(path) == "" {
			time.Sleep(time.Millisecond)
			p.closeTimeout -= time.Millisecond
			sharing = file.ProbeWriters()
		}
	}
	if sharing == platform.NotShared {
		return ""
	}
	writers := p.formatWriterNames(path)
	if writers == "" && (sharing == platform.Shared || slices.Contains(p.listWriterPIDs(path), ownPID)) {
		return "another process"
	}
	return writers
}

// ownPID is the server's, if there is one. The server holds a file open for each process that does so in the mount.
var ownPID = platform.PID(os.Getpid())

func (p *planner) listWriterPIDs(path format.Path) (pids []platform.PID) {
	abs := p.disk.Tree.Abs(path)
	for _, holder := range p.listOpenFiles() {
		if holder.Writing && holder.Path == abs && (p.env.Process == nil || holder.PID != p.env.Process.PID) {
			pids = append(pids, holder.PID)
		}
	}
	return pids
}

func (p *planner) formatWriterNames(path format.Path) string {
	var names []string
	for _, pid := range p.listWriterPIDs(path) {
		if process, err := platform.ReadProcess(pid); err == nil && pid != ownPID {
			names = append(names, fmt.Sprintf("%s (pid %d)", process.Name, pid))
		}
	}
	names = slices.Compact(names)
	return strings.Join(names[:min(len(names), 3)], ", ")
}
