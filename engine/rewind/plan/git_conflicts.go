package plan

import (
	"math"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"stet/engine/format"
	"stet/engine/namespace"
	"stet/engine/rewind/disk"
	"stet/engine/rewind/gitdir"
	"stet/platform"
)

// checkRepository decides which components of repo are reverted, such that the repository stays consistent.
func (p *planner) checkRepository(repo *repository) {
	groups := repo.listGroups()
	if !slices.ContainsFunc(groups, p.hasPlannedAction) && len(repo.packedLines) == 0 || p.plan.isAbsent(repo.dir) {
		return
	}
	p.scanRepository(repo, groups)
	for _, group := range groups {
		p.verifyGroupContent(group)
		repo.diverged = repo.diverged || slices.ContainsFunc(group.members, p.isChangedOrSkipped)
	}
	if repo.whole == nil {
		p.dropUnselectedPackedRefs(repo)
		p.checkPackedRefConflicts(repo)
		p.checkReferencedObjects(repo)
		p.coupleWorktreesWithRefs(repo)
		p.planPackedRefs(repo)
	}
	for _, group := range repo.listGroups() {
		repo.diverged = repo.diverged || group.cause.Reason != ""
	}
	if repo.diverged && !p.tree.Node(repo.dir).Has(namespace.Created) {
		p.retainObjects(repo)
	}
}

func (p *planner) isChangedOrSkipped(id namespace.ID) bool {
	return p.tree.Node(id).Has(namespace.Skipped | namespace.Changed)
}

// scanRepository finds the files of repo that have no entries and were written after the first entry in groups.
func (p *planner) scanRepository(repo *repository, groups []*atomicGroup) {
	first, last := format.Timestamp(math.MaxInt64), format.Timestamp(0)
	for _, group := range groups {
		groupFirst, groupLast := p.getTimeSpan(group)
		first, last = min(first, groupFirst), max(last, groupLast)
	}
	last = min(last, p.until)
	p.disk.Walk(p.tree.CurrentPath(repo.dir), func(path format.Path, stat *platform.Stat) bool {
		if !p.isWrittenAfter(stat, first) {
			return p.plan.Err() == nil
		}
		relativePath := p.getRelativePath(repo, path)
		component := gitdir.Classify(relativePath, disk.IsDirectory(stat))
		isAfterLast := p.isWrittenAfter(stat, last)
		isObject := component.Kind == gitdir.Objects || strings.Contains(relativePath, "/objects/")
		repo.hasNewerObjects = repo.hasNewerObjects || isObject && isAfterLast
		if id := p.tree.Find(path); disk.IsDirectory(stat) || id != namespace.None &&
			p.tree.Node(id).Has(namespace.AnyAction|namespace.UpToDate) || isObject && !isAfterLast {
			return true
		}
		repo.diverged = true
		// An append to a reflog outside the workspace has no entry in stores that older releases wrote.
		isConflict := !gitdir.IsCache(relativePath) && (isAfterLast || !gitdir.IsReflog(relativePath))
		if isConflict && (repo.whole != nil || component.Kind != gitdir.Independent && !isObject) {
			p.recordNewerGitFile(repo.getGroup(component), path, relativePath)
		}
		return true
	})
}

func (p *planner) recordNewerGitFile(group *atomicGroup, path format.Path, relativePath string) {
	// A reftable's list of tables is valid only with the newest tables, so not even Force reverts it.
	if !p.options.Force || strings.Contains("/"+relativePath, "/reftable/") {
		group.block(Problem{path, ReasonChanged, detailChangedSince})
	}
}

// coupleWorktreesWithRefs keeps each worktree consistent with the branch that it has checked out.
func (p *planner) coupleWorktreesWithRefs(repo *repository) {
	root, worktrees := p.tree.CurrentPath(repo.dir), []gitdir.Component{gitdir.MainWorktree}
	names, _ := p.disk.ReadNames(root.Join("worktrees"))
	for _, name := range names {
		worktrees = append(worktrees, gitdir.Classify("worktrees/"+name, true))
	}
	for _, component := range worktrees {
		headPath := root.Join(path.Join(component.Name, "HEAD"))
		branch := repo.groups[gitdir.Component{Kind: gitdir.Ref, Name: gitdir.ParseSymbolicRef(p.readFile(headPath))}]
		worktree := repo.getGroup(component)
		if branch != nil && p.hasPlannedUserChange(branch) {
			branch.block(worktree.cause)
			if p.isCheckedOutSince(branch, headPath) {
				branch.block(Problem{headPath, ReasonChanged, "this new branch has been checked out since"})
			}
		}
		if branch != nil && slices.ContainsFunc(branch.members, p.isUserData) {
			worktree.block(branch.cause)
		}
		if worktree.cause.Reason != "" {
			p.retainGitFile(root.Join(path.Join(component.Name, "gitdir")))
		}
	}
}

func (p *planner) isUserData(id namespace.ID) bool { return p.tree.Node(id).Has(namespace.UserData) }

// isCheckedOutSince reports whether the transactions created branch, and the HEAD at headPath, which the plan does
// not revert, was written afterwards. Removing branch would leave that worktree without a commit.
func (p *planner) isCheckedOutSince(branch *atomicGroup, headPath format.Path) bool {
	if id := p.tree.Find(headPath); id != namespace.None && p.tree.Node(id).Will(namespace.AnyAction) {
		return false
	}
	stat, _ := p.disk.Stat(headPath)
	return stat != nil && p.isNewRef(branch) && p.isWrittenAfter(stat, p.until)
}

// retainGitFile skips the removal of a linked worktree's .git file, whose path is the content of the file at pointer.
func (p *planner) retainGitFile(pointer format.Path) {
	target := strings.TrimSpace(string(p.readFile(pointer)))
	if target == "" {
		return
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(p.disk.Tree.Abs(pointer.Parent()), target)
	}
	id := p.tree.Find(format.PathOf(p.disk.Tree.Root, target))
	if id != namespace.None && p.tree.Node(id).Will(namespace.Remove) {
		p.skip(id, "", "")
	}
}

// retainObjects limits the plan for repo's object database to adding the missing objects.
func (p *planner) retainObjects(repo *repository) {
	group := repo.getGroup(gitdir.Component{Kind: gitdir.Objects})
	if repo.whole == nil {
		group.cause = Problem{}
	}
	for _, id := range group.members {
		node := p.tree.Node(id)
		relativePath := p.getRelativePath(repo, p.tree.CurrentPath(id))
		isObject := gitdir.Classify(relativePath, node.Has(namespace.Directory)).Kind == gitdir.Objects
		if isObject && node.Will(namespace.AnyAction) && !p.isMissingObject(group, id) &&
			(!node.Has(namespace.Recreate) || !node.Has(namespace.Directory)) {
			p.skip(id, "", "")
		}
	}
}
