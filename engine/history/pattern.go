package history

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"stet/engine/format"
)

// Pattern is a glob, in which ** matches any number of directories, or a substring of a name.
type Pattern struct {
	glob            string
	substring       string // in lower case; if set, it replaces glob
	literal         string // a part of every path that glob matches
	matchesBaseName bool
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `{`, `\{`)

// IsBareName reports whether input has no directory component.
func IsBareName(input string) bool {
	return !strings.Contains(strings.TrimSuffix(filepath.ToSlash(input), "/"), "/")
}

// NewPattern returns the pattern for the glob input, whose absolute form is absolutePath. As in .gitignore, a bare
// name matches at any depth.
func NewPattern(input, absolutePath string) Pattern {
	relative := path.Clean(filepath.ToSlash(input))
	if IsBareName(input) {
		return Pattern{glob: relative, literal: findLiteral(relative), matchesBaseName: true}
	}
	for relative == ".." || strings.HasPrefix(relative, "../") {
		relative = strings.TrimPrefix(relative[2:], "/")
	}
	glob := filepath.ToSlash(absolutePath)
	// The directories that are not part of input are literal.
	if base, hasSuffix := strings.CutSuffix(glob, relative); hasSuffix {
		glob = globEscaper.Replace(base) + relative
	}
	return Pattern{glob: glob}
}

// findLiteral returns the longest part of a name in glob that has no wildcard, or "".
func findLiteral(glob string) (literal string) {
	if strings.ContainsAny(glob, `[{\`) {
		return ""
	}
	for part := range strings.FieldsFuncSeq(glob, func(r rune) bool { return strings.ContainsRune("*?/", r) }) {
		if len(part) > len(literal) {
			literal = part
		}
	}
	return literal
}

// NewWordPattern returns a pattern for the names that contain word in any case. It reports false if word is a glob or a
// path with a directory.
func NewWordPattern(word string) (Pattern, bool) {
	if !IsBareName(word) || strings.ContainsAny(word, `*?[{\`) || strings.Trim(word, "./") == "" {
		return Pattern{}, false
	}
	return Pattern{substring: strings.ToLower(path.Clean(word)), matchesBaseName: true}, true
}

// Matches reports whether the pattern matches file or one of its parent directories. file must be absolute unless the
// pattern is a bare name.
func (p Pattern) Matches(file string) bool {
	if !strings.Contains(file, p.literal) ||
		p.substring != "" && !strings.Contains(strings.ToLower(file), p.substring) {
		return false
	}
	for ancestor := range walkAncestors(format.Path(filepath.ToSlash(file))) {
		subject := string(ancestor)
		if p.matchesBaseName {
			subject = ancestor.Base()
		}
		if ancestor != "." && p.matchesExactly(subject) {
			return true
		}
	}
	return false
}

func (p Pattern) matchesExactly(subject string) bool {
	if p.substring != "" {
		return strings.Contains(strings.ToLower(subject), p.substring)
	}
	isMatch, _ := doublestar.Match(p.glob, subject) // a malformed glob matches only itself
	return isMatch || subject == p.glob
}
