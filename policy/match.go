package policy

import (
	"path"
	"path/filepath"
	"strings"
)

// matchTree reports whether a pattern matches relativePath or one of its ancestors.
func matchTree(patterns []string, relativePath string) bool {
	current := filepath.ToSlash(relativePath)
	for ; len(patterns) > 0 && current != "." && current != "/"; current = path.Dir(current) {
		if matchAny(patterns, current) {
			return true
		}
	}
	return false
}

func matchAny(patterns []string, name string) bool {
	for _, pattern := range patterns {
		// With a leading star, path.Match tries every offset, so the literal suffix is compared first.
		literalSuffix := pattern[strings.LastIndexAny(pattern, `*?]\`)+1:]
		if !strings.HasSuffix(name, literalSuffix) {
			continue
		}
		if isMatch, _ := path.Match(pattern, name); isMatch {
			return true
		}
	}
	return false
}
