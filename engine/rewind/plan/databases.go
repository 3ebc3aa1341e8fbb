package plan

import (
	"slices"
	"strings"

	"stet/engine/format"
	"stet/engine/namespace"
	"stet/engine/rewind/disk"
	"stet/platform"
	"stet/platform/toolfiles"
)

// checkJournals prevents a restored database from being combined with journals of another version, which would corrupt
// it.
func (r *restorePlanner) checkJournals() {
	for id, node := range r.tree.All() {
		if node.Has(namespace.Directory) || !node.Will(namespace.Recreate) {
			continue
		}
		name := r.tree.Name(id)
		for _, suffix := range toolfiles.JournalSuffixes {
			if stem, ok := strings.CutSuffix(name, suffix); ok {
				db := r.tree.LookupSlot(node.Parent, stem)
				if db != namespace.None && r.tree.Node(db).Has(namespace.Skipped) || !node.Has(namespace.UserData) &&
					(db == namespace.None || !r.tree.Node(db).Has(namespace.Recreate|namespace.UpToDate)) {
					r.planner.skip(id, "", "")
				}
			} else if path := r.tree.DestinationPath(id) + format.Path(suffix); node.Has(namespace.Replaces) &&
				r.tree.LookupSlot(node.Parent, name+suffix) == namespace.None {
				if stat, _ := r.disk.Stat(path); stat != nil && stat.Kind() == platform.KindFile {
					r.planner.planUnrecordedRemoval(r.tree.EnsureSlot(node.Parent, name+suffix), stat)
				}
			}
		}
	}
}

// findDatabaseDirectory returns the outermost database directory that dir is, or is in.
func (p *planner) findDatabaseDirectory(dir namespace.ID, cache map[namespace.ID]*atomicGroup) *atomicGroup {
	group, ok := cache[dir]
	if ok {
		return group
	}
	has := func(names []string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return !p.hasChild(dir, name) })
	}
	group = p.findDatabaseDirectory(p.tree.CurrentParent(dir), cache)
	if group == nil && slices.ContainsFunc(toolfiles.DatabaseMarkers, has) {
		group = &atomicGroup{kind: kindDatabase, dir: dir}
	}
	cache[dir] = group
	return group
}

// findDatabaseFile returns the group of the database file that slot names, or whose journal it names. It is nil for any
// other file.
func (p *planner) findDatabaseFile(slot namespace.ID, cache map[format.Path]*atomicGroup) *atomicGroup {
	dir, base := p.tree.Node(slot).Parent, p.tree.Name(slot)
	found := false
	for _, suffix := range toolfiles.JournalSuffixes {
		if stem, ok := strings.CutSuffix(base, suffix); ok && p.hasChild(dir, stem) {
			base, found = stem, true
			break
		}
	}
	if !found && !slices.ContainsFunc(toolfiles.JournalSuffixes,
		func(suffix string) bool { return p.hasChild(dir, base+suffix) }) {
		return nil
	}
	path := p.tree.CurrentPath(dir).Join(base)
	if cache[path] == nil {
		cache[path] = &atomicGroup{kind: kindDatabase, dir: dir, base: base}
	}
	return cache[path]
}

func (p *planner) listDatabases() []*atomicGroup {
	var all []*atomicGroup
	for id, group := range p.groups {
		if group.repository == nil && group.members[0] == id {
			all = append(all, group)
		}
	}
	slices.SortFunc(all, func(a, b *atomicGroup) int { return int(a.members[0] - b.members[0]) })
	return all
}

// checkUnrecordedMembers blocks the database group if a file of it without entries has been written since, or is open
// a process has the file open for writing
func (p *planner) checkUnrecordedMembers(group *atomicGroup) {
	top := p.tree.CurrentPath(group.dir)
	if p.plan.isAbsent(group.dir) {
		return
	}
	first, _ := p.getTimeSpan(group)
	checkFile := func(path format.Path, stat *platform.Stat) bool {
		id := p.tree.Find(path)
		isPlanned := id != namespace.None && p.tree.Node(id).Has(namespace.AnyAction|namespace.UpToDate)
		if isPlanned || disk.IsDirectory(stat) || group.base != "" && stat.Kind() != platform.KindFile {
			return true
		}
		if writers := p.describeWriters(path, stat); writers != "" {
			group.cause = Problem{path, ReasonOpen, writers + " has it open for writing"}
		} else if group.base != "" && (stat.Size == 0 || strings.HasSuffix(string(path), "-shm")) {
			return true // every reader creates these files
		}
		if group.cause.Reason == "" && p.isWrittenAfter(stat, first) {
			p.handleNewerMember(group, path, stat)
		}
		return group.cause.Reason == ""
	}
	if group.base == "" {
		p.disk.Walk(top, checkFile)
		return
	}
	for _, suffix := range append([]string{""}, toolfiles.JournalSuffixes...) {
		if stat, _ := p.disk.Stat(top.Join(group.base + suffix)); stat != nil &&
			!checkFile(top.Join(group.base+suffix), stat) {
			return
		}
	}
}

// handleNewerMember blocks group because the file at path is newer than the history. With Force, it removes that file
// if it is a journal.
func (p *planner) handleNewerMember(group *atomicGroup, path format.Path, stat *platform.Stat) {
	switch {
	case !p.options.Force:
		group.cause = Problem{path, ReasonChanged, detailChangedSince}
	case group.base != "" && path.Base() != group.base && p.tree.Find(path) == namespace.None:
		// a newer journal would corrupt the older database
		p.planUnrecordedRemoval(p.tree.EnsureSlot(group.dir, path.Base()), stat)
	}
}
