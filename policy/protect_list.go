package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"stet/platform/pathutil"
	"stet/policy/glob"
)

// protectEntry is one parsed entry of a protect list.
type protectEntry struct {
	text      string
	isNegated bool
	patterns  []glob.Pattern
	prefixErr error // reported only if the entry matches nothing
}

// parseProtectEntry reads text as a line of a .gitignore file in workspace, or as a path outside it.
func parseProtectEntry(text, workspace, home string) protectEntry {
	entry := protectEntry{text: text}
	// A file may really have surrounding spaces in its name, so both spellings are searched for.
	body, isNegated := strings.CutPrefix(strings.TrimSpace(text), "!")
	entry.isNegated = isNegated
	spellings := slices.Compact([]string{body, strings.TrimPrefix(text, "!")})
	for _, spelling := range spellings {
		slashed := filepath.ToSlash(spelling)
		pattern, err := parsePattern(spelling, workspace, home)
		entry.prefixErr = cmp.Or(entry.prefixErr, err)
		pattern.DirectoryOnly = strings.HasSuffix(slashed, "/")
		pattern.AnyDepth = pattern.Text == strings.TrimRight(slashed, "/") && !strings.Contains(pattern.Text, "/") &&
			pattern.Text != "." && pattern.Text != "**"
		if !strings.HasPrefix(slashed, "/") {
			entry.patterns = append(entry.patterns, pattern)
			continue
		}
		// A leading slash anchors a pattern at the workspace, and also begins an absolute path. Both apply, except
		// that a pattern such as /* is never searched for in the filesystem's root.
		firstComponent, _, _ := strings.Cut(pattern.Text, "/")
		if filepath.IsAbs(spelling) && !glob.HasWildcard(firstComponent) && firstComponent != "." {
			entry.patterns = append(entry.patterns, pattern)
		}
		pattern.Base = workspace
		entry.patterns = append(entry.patterns, pattern)
	}
	return entry
}

// sealedPath is a path that a protect list selects, without the subtrees that later negated entries select.
type sealedPath struct {
	path       string
	exceptions []string // relative to path
}

// expandProtectList returns the paths that a protect list selects, and the entries that match no file.
func expandProtectList(list []string, workspace, home string, options glob.Options) ([]sealedPath, []string, error) {
	entries := make([]protectEntry, len(list))
	for index, text := range list {
		entries[index] = parseProtectEntry(text, workspace, home)
	}
	hasNegation := slices.ContainsFunc(entries, func(entry protectEntry) bool { return entry.isNegated })
	var patterns []glob.Pattern
	var entryIndexes []int // by pattern
	for index, entry := range entries {
		for _, pattern := range entry.patterns {
			pattern.Nested = hasNegation
			patterns = append(patterns, pattern)
			entryIndexes = append(entryIndexes, index)
		}
	}
	results, err := glob.Expand(patterns, options)
	if limitErr, ok := errors.AsType[*glob.LimitError](err); ok {
		return nil, nil, fmt.Errorf("protect %.200q in the configuration: %w", list[entryIndexes[limitErr.Index]], err)
	}
	lastEntryIndex := map[string]int{} // by path
	var unmatched []string
	for index, entry := range entries {
		paths, isMatched, err := entry.collectPaths(results[:len(entry.patterns)])
		results = results[len(entry.patterns):]
		if err != nil {
			return nil, nil, fmt.Errorf("protect %q in the configuration: %w", entry.text, err)
		}
		if !isMatched {
			unmatched = append(unmatched, entry.text)
		}
		for _, path := range paths {
			lastEntryIndex[path] = index
		}
	}
	return applyNegations(entries, lastEntryIndex), unmatched, nil
}

// collectPaths merges the results of the entry's patterns. A literal path is selected even if it does not exist yet.
func (e *protectEntry) collectPaths(results []glob.Result) (paths []string, isMatched bool, err error) {
	for index, pattern := range e.patterns {
		paths = append(paths, results[index].Paths...)
		isMatched = isMatched || len(results[index].Paths) > 0
		err = cmp.Or(err, results[index].Err)
		isBase := literalPath(pattern) == pattern.Base
		isMatched = isMatched || isBase && pathutil.Exists(pattern.Base)
		if isBase || !glob.HasWildcard(pattern.Text) && !pattern.DirectoryOnly {
			paths = append(paths, literalPath(pattern))
		}
	}
	if isMatched {
		return paths, true, nil
	}
	return paths, false, cmp.Or(e.prefixErr, err)
}

// applyNegations lets the last entry that matches a path decide on it. Unlike in git, a negated entry also applies
// inside a directory that an earlier entry selects.
func applyNegations(entries []protectEntry, lastEntryIndex map[string]int) []sealedPath {
	var selected []sealedPath
	selectedIndex := map[string]int{}
	for _, path := range slices.Sorted(maps.Keys(lastEntryIndex)) { // an ancestor sorts before its descendants
		if !entries[lastEntryIndex[path]].isNegated {
			selectedIndex[path] = len(selected)
			selected = append(selected, sealedPath{path: path})
			continue
		}
		for ancestor := range pathPrefixes(path) {
			index, isSelected := selectedIndex[ancestor]
			if isSelected && lastEntryIndex[ancestor] < lastEntryIndex[path] {
				exception, _ := pathutil.Relative(path, ancestor, false)
				selected[index].exceptions = append(selected[index].exceptions, exception)
			}
		}
	}
	return selected
}

// addProtectLists adds the roots that each list selects. A negated entry affects only its own list.
// listAliases returns the paths under which a selected path is protected.
func (r *Rules) addProtectLists(lists [][]string, options glob.Options, listAliases func(string) []string) error {
	for _, list := range lists {
		selected, unmatched, err := expandProtectList(list, r.Workspace, r.Home, options)
		if err != nil {
			return err
		}
		r.Unmatched = append(r.Unmatched, unmatched...)
		for _, sealed := range selected {
			for _, alias := range listAliases(sealed.path) {
				r.addConfiguredRoot(alias, sealed.exceptions, options)
			}
		}
	}
	slices.SortStableFunc(r.SortedRoots, func(a, b Root) int { return strings.Compare(a.Path, b.Path) })
	return nil
}

func (r *Rules) addConfiguredRoot(path string, exceptions []string, options glob.Options) {
	root := Root{Path: path, Level: Sealed, Source: FromConfig, FoldCase: options.FoldCase}
	root.Exists = pathutil.Exists(options.MapPath(path))
	if !pathutil.IsWithinFold(path, r.Workspace, false) {
		root.FoldCase = pathutil.DetectFoldCase(options.MapPath(path))
	}
	for _, exception := range exceptions {
		root.Exceptions = append(root.Exceptions, filepath.Join(path, exception))
	}
	if root.FoldCase {
		r.Roots = append(r.Roots, root)
	} else {
		r.SortedRoots = append(r.SortedRoots, root)
	}
}
