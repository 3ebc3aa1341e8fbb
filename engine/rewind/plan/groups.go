package plan

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"stet/engine/format"
	"stet/engine/namespace"
	"stet/engine/rewind/gitdir"
	"stet/platform"
)

// atomicGroup is a set of files that is undone completely or not at all.
type atomicGroup struct {
	kind    groupKind
	dir     namespace.ID
	base    string // the name of the database file in dir, for a database with journals
	members []namespace.ID

	repository *repository // nil for a database
	component  gitdir.Component

	cause   Problem   // why the group is blocked, if it is
	missing []Problem // the members whose content is unavailable
}

type groupKind string

const (
	kindGitDirectory groupKind = "git directory"
	kindGitRef       groupKind = "git ref"
	kindGitWorktree  groupKind = "git worktree"
	kindDatabase     groupKind = "database"
)

// block keeps every member of g unchanged because of cause, unless g has a cause already.
func (g *atomicGroup) block(cause Problem) {
	if g.cause.Reason == "" {
		g.cause = cause
	}
}

// findGroups groups the files that have entries.
func (p *planner) findGroups() {
	directories := map[namespace.ID]*atomicGroup{namespace.Outside: nil, namespace.None: nil}
	databaseFiles := map[format.Path]*atomicGroup{}
	findGroup := func(id, slot namespace.ID) *atomicGroup {
		node, dir := p.tree.Node(id), p.tree.Node(slot).Parent
		if node.Has(namespace.Directory) {
			dir = id
		}
		if repo := p.findRepository(dir, p.repositoryByDir); repo != nil {
			return p.getGitGroup(repo, slot, node.Has(namespace.Directory))
		}
		if group := p.findDatabaseDirectory(dir, directories); group != nil || node.Has(namespace.Directory) {
			return group
		}
		return p.findDatabaseFile(slot, databaseFiles)
	}
	for id, node := range p.tree.All() {
		isTransient := node.Has(namespace.Created) && node.Slot == namespace.None
		// A transient lock file is the only record of which line of packed-refs was changed.
		if node.Last == 0 || isTransient && !strings.HasSuffix(p.tree.Name(id), ".lock") || p.plan.Err() != nil {
			continue
		}
		group := findGroup(id, p.tree.CurrentSlot(id))
		if group == nil && p.tree.CurrentSlot(id) != id {
			group = findGroup(id, id)
		}
		if group != nil && !isTransient {
			p.groups[id], group.members = group, append(group.members, id)
		}
	}
}

// hasChild reports whether dir contains name now, or did in the history.
func (p *planner) hasChild(dir namespace.ID, name string) bool {
	if p.tree.LookupSlot(dir, name) != namespace.None {
		return true
	}
	if p.tree.Node(dir).Slot == namespace.None {
		return false
	}
	stat, _ := p.disk.Stat(p.tree.CurrentPath(dir).Join(name))
	return stat != nil
}

// recordGroupSkip records that id, a member of group, is skipped for reason.
func (p *planner) recordGroupSkip(group *atomicGroup, id namespace.ID, reason Reason, detail string) {
	problem := Problem{p.tree.CurrentPath(id), reason, detail}
	switch {
	case reason == ReasonContentRemoved || reason == ReasonDamaged:
		group.missing = append(group.missing, problem)
		if !p.isFullyRemoved(group) && (group.repository == nil || p.tree.Node(id).Has(namespace.UserData)) &&
			group.cause.Reason == "" {
			group.cause = problem
		}
	case reason != "" && group.cause.Reason == "":
		group.cause = problem
	}
}

// isFullyRemoved reports whether every member of group is removed, in which case a partial recovery is better than
// none.
func (p *planner) isFullyRemoved(group *atomicGroup) bool {
	return !slices.ContainsFunc(group.members, func(id namespace.ID) bool {
		return p.tree.Node(id).Slot != namespace.None
	})
}

// checkGroups checks the files of each group that have no entries, and verifies the content of its members.
func (p *planner) checkGroups() {
	for _, group := range p.listDatabases() {
		if group.cause.Reason == "" && p.hasPlannedAction(group) {
			p.checkUnrecordedMembers(group)
			p.verifyGroupContent(group)
		}
	}
	for _, repo := range p.repositories {
		p.checkRepository(repo)
	}
}

func (p *planner) hasPlannedAction(group *atomicGroup) bool {
	return slices.ContainsFunc(group.members, func(id namespace.ID) bool {
		return p.tree.Node(id).Will(namespace.AnyAction)
	})
}

// hasPlannedUserChange reports whether the undo changes a member of group that is not housekeeping.
func (p *planner) hasPlannedUserChange(group *atomicGroup) bool {
	return slices.ContainsFunc(group.members, func(id namespace.ID) bool {
		return p.tree.Node(id).Will(namespace.AnyAction) && p.tree.Node(id).Has(namespace.UserData)
	})
}

// verifyGroupContent checks the hashes of the members of group, because it must not be reverted in part.
func (p *planner) verifyGroupContent(group *atomicGroup) {
	if p.isFullyRemoved(group) {
		return
	}
	for _, id := range group.members {
		node := p.tree.Node(id)
		if group.cause.Reason == "" && node.Will(namespace.Recreate|namespace.Revert) &&
			p.plan.getContentRef(id) != 0 {
			p.checkContent(id, p.plan.GetVersionSpec(id), true)
		}
	}
}

// getTimeSpan returns the times of the first and the last entry of the members of group.
func (p *planner) getTimeSpan(group *atomicGroup) (first, last format.Timestamp) {
	first = math.MaxInt64
	for _, id := range group.members {
		if node := p.tree.Node(id); node.First != 0 {
			first = min(first, p.entries.getEntry(node.First).Time)
			last = max(last, p.entries.getEntry(node.Last).Time)
		}
	}
	return first, last
}

// isWrittenAfter reports whether the content that stat describes was written after timestamp.
func (p *planner) isWrittenAfter(stat *platform.Stat, timestamp format.Timestamp) bool {
	return toTimestamp(stat.Mtime) > timestamp && toTimestamp(stat.Ctime) > timestamp &&
		toTimestamp(p.plan.mtimes.getOriginal(stat.Mtime, stat.Size)) > timestamp
}

// isBlockedByGroup reports whether id must stay unchanged because its group does.
func (p *planner) isBlockedByGroup(id namespace.ID) bool {
	group := p.groups[id]
	return group != nil && group.cause.Reason != "" && (group.repository == nil || !p.isMissingObject(group, id))
}

// reportGroups reports each blocked group once.
func (p *planner) reportGroups() {
	groups := p.listDatabases()
	for _, repo := range p.repositories {
		groups = append(groups, repo.listGroups()...)
	}
	for _, group := range groups {
		for _, problem := range group.missing {
			if problem != group.cause {
				p.plan.AddProblem(problem.Path, problem.Reason, problem.Detail)
			}
		}
		if group.cause.Reason == "" || group.repository != nil && !p.isUserVisible(group) {
			continue
		}
		path := p.tree.CurrentPath(group.dir)
		if name := cmp.Or(group.base, group.component.Name); name != "" && name != "." {
			path = path.Join(name)
		}
		p.plan.AddProblem(path, group.cause.Reason, fmt.Sprintf("this %s was not reverted, because of %s: %s",
			group.kind, group.cause.Path, group.cause.Detail))
	}
}

// isUserVisible reports whether the transactions did more to group, a part of a repository, than housekeeping such as
// an index refresh.
func (p *planner) isUserVisible(group *atomicGroup) bool {
	if group.kind == kindGitRef && len(group.members) == 0 && group.repository.lockedRefs[group.component.Name] {
		before, current := p.readPackedRefs(group.repository)
		return before != nil && before[group.component.Name] != current[group.component.Name]
	}
	return slices.ContainsFunc(group.members, func(id namespace.ID) bool {
		return p.tree.Node(id).Has(namespace.UserData)
	})
}
