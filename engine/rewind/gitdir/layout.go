// Package gitdir knows the layout and the file formats of a git directory. It does no I/O of its own, and imports
// none of stet's packages. Paths are slash-separated and relative to the git directory.
package gitdir

import (
	"path"
	"slices"
	"strings"
)

// Kind is a type of [Component].
type Kind int

// The kinds of component.
const (
	Independent Kind = iota // a file that no other depends on, such as config or a hook
	Objects                 // the object database, with the shallow list
	Ref                     // a loose ref and its reflog
	PackedRefs              // the file packed-refs
	Worktree                // a worktree's HEAD, index, HEAD reflog and operation state
	Container               // a directory that holds several components
)

// Component is a set of files in a git directory that git changes together.
type Component struct {
	Kind Kind
	// Name is the full name of a Ref, or the directory of a Worktree: "." or "worktrees/NAME".
	Name string
}

// MainWorktree is the component of the worktree that the git directory itself describes.
var MainWorktree = Component{Worktree, "."}

var (
	worktreeFiles = []string{"index", "rebase-merge", "rebase-apply", "sequencer", "reftable", "config.worktree"}
	worktreeRefs  = []string{"refs/bisect/", "refs/worktree/", "refs/rewritten/"}
)

// Classify returns the component that owns relativePath. A lock file belongs to the file that it locks.
func Classify(relativePath string, isDirectory bool) Component {
	relativePath = strings.TrimSuffix(relativePath, ".lock")
	first, rest, _ := strings.Cut(relativePath, "/")
	ref := strings.TrimPrefix(relativePath, "logs/")
	switch {
	case first == "objects" || first == "shallow" || relativePath == "info/refs":
		return Component{Kind: Objects}
	case first == "worktrees" && rest != "":
		name, _, _ := strings.Cut(rest, "/")
		return Component{Worktree, "worktrees/" + name}
	case isDirectory && slices.Contains([]string{"refs", "logs", "worktrees", "modules", "info"}, first):
		return Component{Kind: Container}
	case slices.ContainsFunc(worktreeRefs, func(prefix string) bool { return strings.HasPrefix(ref, prefix) }):
		return MainWorktree
	case strings.HasPrefix(ref, "refs/"):
		return Component{Ref, ref}
	case first == "packed-refs":
		return Component{Kind: PackedRefs}
	case first == "FETCH_HEAD":
		return Component{Kind: Independent}
	case ref == "HEAD", slices.Contains(worktreeFiles, first), strings.HasPrefix(first, "sharedindex."),
		first == strings.ToUpper(first) && rest == "":
		return MainWorktree
	}
	return Component{Kind: Independent}
}

// IsCache reports whether a command that only reads the repository may write relativePath.
func IsCache(relativePath string) bool {
	name := path.Base(relativePath)
	if strings.HasPrefix(relativePath, "refs/") {
		return false
	}
	return name == "index" || name == "FETCH_HEAD" || strings.HasPrefix(name, "sharedindex.") ||
		strings.Contains("/"+relativePath, "/fsmonitor")
}

// IsReflog reports whether relativePath is a reflog of the repository or of a linked worktree.
func IsReflog(relativePath string) bool {
	return strings.HasPrefix(relativePath, "logs/") ||
		strings.HasPrefix(relativePath, "worktrees/") && strings.Contains(relativePath, "/logs/")
}

// IsImmutableObject reports whether relativePath is a loose object, a pack file or a directory for one.
// Adding such a file to a repository never damages it.
func IsImmutableObject(relativePath string) bool {
	rest, inObjects := strings.CutPrefix(relativePath, "objects/")
	directory, name, _ := strings.Cut(rest, "/")
	if directory == "pack" {
		return inObjects && (name == "" || strings.HasPrefix(name, "pack-"))
	}
	return inObjects && len(directory) == 2 && isHexadecimal(directory+name)
}

// ParseSymbolicRef returns the ref that the content of a HEAD file names, or "" if HEAD is detached.
func ParseSymbolicRef(content []byte) string {
	if ref, isSymbolic := strings.CutPrefix(string(content), "ref:"); isSymbolic {
		return strings.TrimSpace(ref)
	}
	return ""
}

func isHexadecimal(text string) bool { return strings.Trim(text, "0123456789abcdef") == "" }
