package policy

import (
	"regexp"
	"strings"
)

// forwardActions matches the reflog messages of the git commands whose new commit descends from the old one.
var forwardActions = regexp.MustCompile(`^(commit( \((merge|cherry-pick)\))?|cherry-pick|revert|am): ` +
	`|^(merge|pull|fetch)\b.*: ([Ff]ast-forward|Merge made by)|^update by push$`)

// ReflogPath returns the path of the reflog of the git ref at the slash-separated path, and whether path is a ref.
func ReflogPath(path string) (string, bool) {
	relative, ok := cutGitDir(path)
	if !ok {
		return "", false
	}
	start := strings.Index("/"+relative, "/refs/")
	if start < 0 && (relative == "HEAD" || strings.HasSuffix(relative, "/HEAD")) {
		start = len(relative) - len("HEAD")
	}
	if start < 0 {
		return "", false
	}
	start += len(path) - len(relative)
	return path[:start] + "logs/" + path[start:], true
}

// IsFastForward reports whether changing a ref from oldValue to newValue keeps every commit reachable. Git appends to
// the ref's reflog before it replaces the ref, so the last line of reflogTail describes this change.
func IsFastForward(oldValue, newValue, reflogTail string) bool {
	isNullID := strings.HasPrefix(oldValue, "0") && strings.TrimLeft(oldValue, "0") == "\n"
	if strings.HasPrefix(oldValue, "ref: ") || isNullID {
		return true // a symbolic ref holds no commit, nor does the null object ID in a new worktree's HEAD
	}
	lines := strings.TrimSuffix(reflogTail, "\n")
	identity, message, _ := strings.Cut(lines[strings.LastIndexByte(lines, '\n')+1:], "\t")
	update := strings.TrimSpace(oldValue) + " " + strings.TrimSpace(newValue) + " "
	return strings.HasPrefix(identity, update) && forwardActions.MatchString(message)
}
