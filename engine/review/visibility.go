package review

import (
	"strings"

	"stet/engine/format"
	"stet/engine/history"
)

// visibilityFilter hides housekeeping, an agent's own state, and git's maintenance of a git directory.
// A scan does not know which program made a change, so the paths decide too.
type visibilityFilter struct {
	isDeleted, isRepacked map[format.Path]bool // by git directory
}

func newVisibilityFilter(entries []*history.Change) visibilityFilter {
	filter := visibilityFilter{isDeleted: map[format.Path]bool{}, isRepacked: map[format.Path]bool{}}
	for _, entry := range entries {
		directory, name, _ := cutGitDirectory(entry.Path)
		if entry.Op == format.OpUnlink && name == "HEAD" {
			filter.isDeleted[directory] = true
		}
		if !entry.Op.IsDestructive() && strings.HasPrefix(name, "objects/pack/pack-") {
			filter.isRepacked[directory] = true
		}
	}
	return filter
}

func (f visibilityFilter) isVisible(entry *history.Change) bool {
	if entry.Housekeeping || entry.AgentState {
		return false
	}
	directory, name, isInGit := cutGitDirectory(entry.Path)
	switch {
	case !isInGit || f.isDeleted[directory] || isRefDeletion(entry):
		return true
	case entry.Summary.IsRewind() || entry.Caller != nil && isGit(string(entry.Caller.Name)):
		return false
	case strings.HasPrefix(name, "objects/") && !strings.HasPrefix(name, "objects/info/"):
		return entry.Op.IsDestructive() && !f.isRepacked[directory]
	case name == "config" || name == "packed-refs":
		return entry.Op == format.OpUnlink
	}
	return strings.HasPrefix(name, "hooks/")
}

func isGit(program string) bool {
	return program == "git" || program == "git.exe" || strings.HasPrefix(program, "git-")
}

// isRefDeletion reports whether entry deleted a branch or the stash.
func isRefDeletion(entry *history.Change) bool {
	_, name, _ := cutGitDirectory(entry.Path)
	return entry.Op == format.OpUnlink && !entry.Lossless &&
		(name == "refs/stash" || strings.HasPrefix(name, "refs/heads/"))
}

// cutGitDirectory splits path after the outermost component named .git that is not its last.
func cutGitDirectory(path format.Path) (directory format.Path, name string, found bool) {
	if name, found := strings.CutPrefix(string(path), ".git/"); found {
		return ".git", name, true
	}
	index := strings.Index(string(path), "/.git/")
	if index < 0 {
		return "", "", false
	}
	end := index + len("/.git")
	return path[:end], string(path[end+1:]), true
}
