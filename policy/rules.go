package policy

import (
	"slices"
	"time"

	"stet/platform/pathutil"
)

// Rules holds the roots that one session protects. It is plain data, which a client sends to the server.
// A nil *Rules allows every operation.
type Rules struct {
	Workspace, Home string
	StartTime       time.Time
	Roots           []Root
	// SortedRoots has the case-sensitive roots of the protect lists, by path, since a pattern can match thousands.
	SortedRoots         []Root
	UserProtect         []string                // the user's protect list, which also applies in other workspaces
	Unprotected         []string                // the paths that the user excluded from the default roots
	SealedFiles         map[uint64][]SealedFile // by inode number
	TempDirs, CacheDirs []string
	AgentPaths          []string
	Unmatched           []string // the configuration's protect entries that match no file, as written

	aliases aliasResolver // used only during loading
}

// Decide returns the refusal of query, or nil if it is allowed.
func (r *Rules) Decide(query Query) *Refusal {
	if r == nil {
		return nil
	}
	isDestructive := query.Operation.IsDestructive()
	for root := range r.candidateRoots(query.Path) {
		if !isDestructive && root.Source != FromStet {
			continue
		}
		if refusal := r.decideInRoot(root, query); refusal != nil {
			return refusal
		}
	}
	if query.Operation.removesOrReplacesName() {
		return r.decideAncestor(query.Path)
	}
	return r.decideHardLink(query)
}

func (r *Rules) decideInRoot(root *Root, query Query) *Refusal {
	relativePath, isInside := root.matchPath(query.Path)
	isRootItself := relativePath == ""
	switch {
	case !isInside:
		return nil
	case root.Source == FromStet:
		return root.newRefusal(Sealed, "is one of stet's own files, which only stet changes")
	case root.LoadError != "" && query.Origin == Preexisting:
		return root.newRefusal(Sealed, "is sealed, because its configuration is not valid: "+root.LoadError)
	case isRootItself && root.IsGitDir && query.Operation == Rmdir && isGitCaller(query.Caller):
		return nil // git calls rmdir on each ancestor of a removed file; this call fails with ENOTEMPTY
	case isRootItself && root.Exists && query.Operation.removesOrReplacesName():
		return root.newRefusal(root.Level, "is a protected root, which cannot be removed or renamed")
	case root.Level == Anchor, query.Origin != Preexisting && !root.IsGitDir:
		return nil
	case root.Level == Sealed && !matchTree(root.ToolStatePatterns, relativePath):
		return root.newRefusal(Sealed,
			"is sealed: what was in it when the session began cannot be removed, replaced or overwritten")
	case !query.Operation.removesName() || query.Caller == nil:
		return nil
	}
	lineage := query.Caller.Lineage()
	if !r.isGeneralPurposeRemover(lineage) || root.IsGitDir && isGitRemovalAllowed(root, relativePath, query, lineage) {
		return nil
	}
	return root.newRefusal(ToolState, "holds a tool's state, which general-purpose programs such as rm cannot remove")
}

// decideAncestor refuses the removal of path if it is an ancestor of a root.
func (r *Rules) decideAncestor(path string) *Refusal {
	if pathutil.IsRoot(path) {
		rule := path + " is a filesystem root, which cannot be removed or renamed"
		return &Refusal{Level: Anchor, Root: path, Rule: rule, OverrideHint: "this cannot be overridden"}
	}
	if root := r.findRootBelow(path); root != nil {
		return root.newRefusal(root.Level, "is protected, so no directory above it can be removed or renamed")
	}
	return nil
}

// Covers reports whether path is a sealed or tool-state root, or inside one.
func (r *Rules) Covers(path string) bool {
	if r == nil {
		return false
	}
	for root := range r.candidateRoots(path) {
		if _, isInside := root.matchPath(path); isInside && root.Level != Anchor {
			return true
		}
	}
	return false
}

// SelectUserRoots returns the roots from flags and configuration, which apply to every process in the mount.
// It returns nil if there are none.
func (r *Rules) SelectUserRoots() *Rules {
	return r.filterRoots(func(root Root) bool { return root.Source == FromFlag || root.Source == FromConfig })
}

// SelectWorkspaceRoots omits the machine's default roots, which a command from another workspace has in its own rules.
// It returns nil if no root remains.
func (r *Rules) SelectWorkspaceRoots() *Rules {
	return r.filterRoots(func(root Root) bool { return root.Source != FromDefault || root.IsGitDir })
}

func (r *Rules) filterRoots(predicate func(Root) bool) *Rules {
	if r == nil {
		return nil
	}
	filtered := *r
	filtered.Roots = slices.DeleteFunc(slices.Clone(r.Roots), func(root Root) bool { return !predicate(root) })
	if len(filtered.Roots)+len(filtered.SortedRoots) == 0 {
		return nil
	}
	return &filtered
}

// IsScratch reports whether path is outside the workspace and in a temporary or cache directory.
func (r *Rules) IsScratch(path string) bool {
	if r == nil || pathutil.IsWithin(path, r.Workspace) {
		return false
	}
	return r.isTemporary(path) || pathutil.IsWithinAny(path, r.CacheDirs, pathutil.DefaultFoldCase)
}

// isTemporary reports whether path is in a temporary directory. It excludes a home directory that is inside one.
func (r *Rules) isTemporary(path string) bool {
	isInHome := pathutil.IsWithin(path, r.Home)
	return slices.ContainsFunc(r.TempDirs, func(dir string) bool {
		return pathutil.IsWithin(path, dir) && (!isInHome || !pathutil.IsWithin(r.Home, dir))
	})
}
