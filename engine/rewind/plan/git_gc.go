package plan

import (
	"bytes"
	"time"

	"stet/engine/format"
	"stet/engine/namespace"
	"stet/engine/rewind/gitdir"
	"stet/platform"
)

// acceptGarbageCollection keeps a later `git gc` from counting as a conflict. That command rewrites every reflog,
// without its expired lines, and moves every loose ref into packed-refs.
func (p *planner) acceptGarbageCollection() {
	for _, repo := range p.repositories {
		if repo.whole != nil {
			continue
		}
		var packedRefs gitdir.RefTable
		for _, group := range repo.listGroups() {
			for _, id := range group.members {
				if p.isAppendedReflog(repo, id) {
					p.acceptRewrittenReflog(id)
				}
			}
			if group.kind != kindGitRef {
				continue
			}
			path := p.tree.CurrentPath(repo.dir).Join(group.component.Name)
			slot := p.tree.FindSlot(path)
			if slot == namespace.None || p.tree.Node(slot).Occupant == namespace.None || p.exists(path) {
				continue
			}
			if packedRefs == nil {
				_, packedRefs = p.readPackedRefs(repo)
			}
			p.acceptPackedRef(group, slot, packedRefs[group.component.Name])
		}
	}
}

// isAppendedReflog reports whether id is a reflog of repo that the selection created or appended to.
func (p *planner) isAppendedReflog(repo *repository, id namespace.ID) bool {
	if id == namespace.None {
		return false
	}
	node := p.tree.Node(id)
	if node.First == 0 || node.Has(namespace.Directory) ||
		!gitdir.IsReflog(p.getRelativePath(repo, p.tree.CurrentPath(id))) {
		return false
	}
	op := p.entries.getEntry(node.First).Op
	return op == format.OpAppend || op == format.OpCreate
}

// getAppendedSize returns how many bytes at the end of the reflog that version describes are the selection's.
func getAppendedSize(version *VersionSpec) int64 {
	if version.State == nil {
		return version.expected.Size
	}
	return version.expected.Size - version.State.Size
}

// acceptRewrittenReflog makes the reflog id count as unchanged if it still ends with the selection's lines.
func (p *planner) acceptRewrittenReflog(id namespace.ID) {
	version := p.plan.GetVersionSpec(id)
	setOriginalSize := func(size int64) {
		version.State = new(*version.State)
		version.State.Size, p.plan.states[id] = size, version.State
	}
	if capture := version.Capture; capture != nil && capture.Op == format.OpTruncate && capture.Time > p.until &&
		p.priorUndoTime != 0 && capture.After != nil {
		setOriginalSize(capture.After.Size) // an earlier undo has allowed for the expired lines
	}
	stat, _ := p.disk.Stat(p.tree.CurrentPath(id))
	if stat == nil || stat.Kind() != platform.KindFile || version.expected == nil ||
		p.tree.Node(id).Slot != id && !p.tree.Node(id).Has(namespace.Created) ||
		stat.ID == version.expected.ID || stat.Size >= version.expected.Size+gitdir.MinReflogLineSize {
		return
	}
	content := p.readFile(p.tree.CurrentPath(id))
	whole, _ := gitdir.ParseRefUpdate(content)
	appendedSize := getAppendedSize(version)
	offset := int64(len(content)) - appendedSize
	if appendedSize < 0 || offset < 0 || whole.LastTime.After(p.until.Std()) {
		return
	}
	if appendedSize == 0 && version.State != nil {
		p.rewrittenReflogs[id] = true
		p.tree.Node(id).Flags |= namespace.Checked | namespace.UpToDate
		return
	}
	appended, isValid := gitdir.ParseRefUpdate(content[offset:])
	// In a file of another size, these must not be earlier lines, as after `git stash drop`.
	areOwnLines := version.State != nil && stat.Size != version.State.Size &&
		appended.FirstTime.After(p.startTime.Std().Add(-2*time.Second))
	if !isValid || stat.Size != version.expected.Size && !areOwnLines {
		return
	}
	p.rewrittenReflogs[id] = true
	if version.State != nil && !version.IsRewritten {
		setOriginalSize(offset)
	}
}

// acceptPackedRef plans to revert the ref of group in packed-refs, if line has the value that its missing loose file in
// slot had.
func (p *planner) acceptPackedRef(group *atomicGroup, slot namespace.ID, line string) {
	ref, value := group.component.Name, gitdir.ParseRefValue([]byte(line))
	reflog := p.tree.CurrentPath(group.dir).Join("logs/" + ref)
	update, isKnown := p.readLoggedUpdate(group.repository, reflog, value)
	if !p.exists(reflog) {
		update, isKnown = p.readUnloggedUpdate(slot)
	}
	switch {
	case !isKnown || value == "":
		return
	case value == update.OldValue:
		group.repository.packedLines[ref] = line
	case value != update.NewValue:
		return
	case update.OldValue == "":
		group.repository.packedLines[ref] = ""
	default:
		group.repository.packedLines[ref] = string(update.OldValue) + " " + ref + "\n"
	}
	p.tree.Node(slot).Flags |= namespace.Checked | namespace.UpToDate
	p.tree.Node(p.tree.Node(slot).Occupant).Flags |= namespace.Checked | namespace.UpToDate
}

// readLoggedUpdate returns the change that the undo must revert in a ref that has value, and its reflog at path.
func (p *planner) readLoggedUpdate(
	repo *repository, path format.Path, value gitdir.ObjectID,
) (_ gitdir.RefUpdate, isKnown bool) {
	original, current := p.tree.FindSlot(path), p.tree.Find(path) // they differ after a redo
	if !p.isAppendedReflog(repo, original) || current == namespace.None {
		return gitdir.RefUpdate{}, false
	}
	expected, content := p.plan.GetVersionSpec(current).expected, p.readFile(path)
	if (expected == nil || expected.Size != int64(len(content))) && !p.rewrittenReflogs[current] {
		return gitdir.RefUpdate{}, false
	}
	version := p.plan.GetVersionSpec(original)
	if version.State == nil {
		return gitdir.ParseRefUpdate(content)
	}
	if appended := content[min(version.State.Size, int64(len(content))):]; len(appended) > 0 {
		return gitdir.ParseRefUpdate(appended)
	}
	return gitdir.RefUpdate{OldValue: value, NewValue: value}, p.priorUndoTime != 0 // that undo has reverted it
}

// readUnloggedUpdate is readLoggedUpdate for a ref without a reflog, such as a tag, whose loose file was in slot.
func (p *planner) readUnloggedUpdate(slot namespace.ID) (_ gitdir.RefUpdate, isKnown bool) {
	last := p.entries.getEntry(p.tree.Node(p.tree.Node(slot).Occupant).Last)
	if last == nil || last.ShadowsRef {
		return gitdir.RefUpdate{}, false
	}
	index := p.reader.NewContentIndex(nil, []*format.Entry{last})
	newContent, newErr := readVersion(index.OpenAfter(last, p.openLive))
	oldContent, oldErr := p.readOriginalContent(slot)
	update := gitdir.RefUpdate{OldValue: gitdir.ParseRefValue(oldContent), NewValue: gitdir.ParseRefValue(newContent)}
	return update, newErr == nil && oldErr == nil
}

// ignoreRewrittenConfigs leaves each config unchanged that a later command has written with its original bytes,
// as git does whenever it deletes a branch.
func (p *planner) ignoreRewrittenConfigs() {
	for _, repo := range p.repositories {
		original := p.tree.LookupSlot(repo.dir, "config")
		current := p.tree.LookupChild(repo.dir, "config")
		if repo.whole != nil || current == namespace.None || current == original ||
			p.plan.getContentRef(original) == 0 {
			continue
		}
		stat, _ := p.disk.Stat(p.tree.CurrentPath(current))
		if expected := p.plan.GetVersionSpec(current).expected; stat == nil || expected == nil ||
			stat.Mtime == expected.Mtime {
			continue
		}
		content, err := p.readOriginalContent(original)
		if err == nil && bytes.Equal(content, p.readFile(p.tree.CurrentPath(current))) {
			p.tree.Node(original).Flags |= namespace.Checked | namespace.UpToDate
			p.tree.Node(current).Flags |= namespace.Checked | namespace.UpToDate
		}
	}
}
