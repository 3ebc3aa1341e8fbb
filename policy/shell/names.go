package shell

import (
	"path"
	"slices"
	"strings"
)

// nameSet is a fixed set of command or option names.
type nameSet map[string]bool

// newNameSet returns the set of the space-separated names.
func newNameSet(names string) nameSet {
	set := nameSet{}
	for name := range strings.FieldsSeq(names) {
		set[name] = true
	}
	return set
}

func (s nameSet) contains(name string) bool { return s[name] }

// matchesAny reports whether name matches one of the [path.Match] patterns.
func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}
