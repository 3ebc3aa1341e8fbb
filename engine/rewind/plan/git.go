package plan

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"stet/engine/format"
	"stet/engine/namespace"
	"stet/engine/rewind/gitdir"
	"stet/platform"
)

// repository is a git directory that has entries. Each of its components is an atomic group, so that a later change to
// one ref or worktree blocks no other.
type repository struct {
	dir    namespace.ID
	groups map[gitdir.Component]*atomicGroup
	// whole is the only group if the git directory itself was created, removed or renamed, and otherwise nil.
	whole *atomicGroup
	// lockedRefs holds the refs that the transactions locked or changed.
	lockedRefs map[string]bool
	// packedLines holds, for each ref that git has packed since, the line of packed-refs that reverts it, or "".
	packedLines gitdir.RefTable
	// diverged is true if something else has changed in the repository, which may depend on any of its objects.
	diverged bool
	// hasNewerObjects is true if files have been added to or removed from the object database since.
	hasNewerObjects bool
}

// findRepository returns the innermost git directory that dir is, or is in.
func (p *planner) findRepository(dir namespace.ID, cache map[namespace.ID]*repository) *repository {
	repo, cached := cache[dir]
	if cached {
		return repo
	}
	repo = p.findRepository(p.tree.CurrentParent(dir), cache)
	isGitDirectory := p.tree.Name(dir) == ".git" || p.tree.Name(p.tree.CurrentSlot(dir)) == ".git" ||
		p.hasChild(dir, "HEAD") && p.hasChild(dir, "objects") && p.hasChild(dir, "refs")
	if isGitDirectory && (repo == nil || repo.whole == nil) {
		repo = &repository{
			dir: dir, groups: map[gitdir.Component]*atomicGroup{}, lockedRefs: map[string]bool{},
			packedLines: gitdir.RefTable{},
		}
		if p.isReplaced(dir) || p.isReplaced(p.tree.LookupSlot(dir, "objects")) {
			repo.whole = &atomicGroup{kind: kindGitDirectory, dir: dir, repository: repo}
		}
		p.repositories = append(p.repositories, repo)
	}
	cache[dir] = repo
	return repo
}

// isReplaced reports whether the transactions created, removed or renamed dir, which may be namespace.None.
func (p *planner) isReplaced(dir namespace.ID) bool {
	if dir <= namespace.Outside || p.tree.Node(dir).Last == 0 {
		return false
	}
	node := p.tree.Node(dir)
	return node.Has(namespace.Created) || node.Slot != dir ||
		node.First != 0 && p.entries.getEntry(node.First).Op.IsRemoval()
}

// getRelativePath returns path relative to repo's directory, or "" if it is not below it.
func (p *planner) getRelativePath(repo *repository, path format.Path) string {
	root := p.tree.CurrentPath(repo.dir)
	if root == "." {
		return string(path)
	}
	if relativePath, isBelow := strings.CutPrefix(string(path), string(root)+"/"); isBelow {
		return relativePath
	}
	return ""
}

// getGitGroup returns the group of the file in slot, which is in repo. It is nil for a file that is undone by itself.
func (p *planner) getGitGroup(repo *repository, slot namespace.ID, isDirectory bool) *atomicGroup {
	if repo.whole != nil {
		return repo.whole
	}
	component := gitdir.Classify(p.getRelativePath(repo, p.tree.DestinationPath(slot)), isDirectory)
	if component.Kind == gitdir.Independent {
		return nil
	}
	if component.Kind == gitdir.Ref {
		repo.lockedRefs[component.Name] = true
	}
	return repo.getGroup(component)
}

func (repo *repository) getGroup(component gitdir.Component) *atomicGroup {
	if repo.whole != nil {
		return repo.whole
	}
	if repo.groups[component] == nil {
		kind := kindGitDirectory
		switch component.Kind {
		case gitdir.Ref:
			kind = kindGitRef
		case gitdir.Worktree:
			kind = kindGitWorktree
		default:
		}
		repo.groups[component] = &atomicGroup{kind: kind, dir: repo.dir, repository: repo, component: component}
	}
	return repo.groups[component]
}

// listGroups returns the groups of repo in a stable order.
func (repo *repository) listGroups() []*atomicGroup {
	if repo.whole != nil {
		return []*atomicGroup{repo.whole}
	}
	return slices.SortedFunc(maps.Values(repo.groups), func(a, b *atomicGroup) int {
		return cmp.Or(cmp.Compare(a.component.Kind, b.component.Kind), cmp.Compare(a.component.Name, b.component.Name))
	})
}

// isSharedGitDirectory reports whether dir holds the files of several components of a repository that stays.
func (p *planner) isSharedGitDirectory(dir namespace.ID) bool {
	group := p.groups[dir]
	return group != nil && group.repository != nil && group.kind != kindGitWorktree &&
		!p.tree.Node(group.dir).Has(namespace.Created)
}

// isCacheRefresh reports whether id differs from expected only in what a reader writes: git's index, or SQLite's -shm
// file.
func (p *planner) isCacheRefresh(id namespace.ID, stat *platform.Stat, expected *format.State) bool {
	group, name := p.groups[id], p.tree.Name(p.tree.CurrentSlot(id))
	switch {
	case group == nil || stat.Kind() != platform.KindFile:
		return false
	case group.kind == kindDatabase:
		return group.base != "" && name == group.base+"-shm"
	case name != "index" || group.kind == kindGitRef:
		return false
	case stat.Size == expected.Size:
		return true // staging adds an entry, or drops part of the cached tree
	}
	// With the untracked cache or a file monitor, a refresh changes the size too.
	index := p.readFile(p.tree.CurrentPath(id))
	return bytes.Contains(index, []byte("UNTR\x00")) || bytes.Contains(index, []byte("FSMN\x00"))
}

// isMissingObject reports whether id, a member of group, is an object or an object directory that returns to an empty
// path.
func (p *planner) isMissingObject(group *atomicGroup, id namespace.ID) bool {
	if _, isBlocked := p.plan.Blockers[id]; isBlocked || !p.tree.Node(id).Has(namespace.Recreate) {
		return false
	}
	_, rest, inObjects := strings.Cut("/"+p.getRelativePath(group.repository, p.tree.CurrentPath(id)), "/objects/")
	return inObjects && gitdir.IsImmutableObject("objects/"+rest)
}
