package policy

import (
	"iter"
	"os"
	"slices"
	"strings"

	"stet/platform/pathutil"
)

// pathPrefixes yields an absolute path, then each of its ancestors except the filesystem's root.
func pathPrefixes(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := len(path); end > 0; end-- {
			if (end == len(path) || os.IsPathSeparator(path[end])) && !yield(path[:end]) {
				return
			}
		}
	}
}

// searchSortedRoots returns the suffix of SortedRoots whose paths sort at or after path.
func (r *Rules) searchSortedRoots(path string) []Root {
	index, _ := slices.BinarySearchFunc(r.SortedRoots, path, func(root Root, target string) int {
		return strings.Compare(root.Path, target)
	})
	return r.SortedRoots[index:]
}

// candidateRoots yields a superset of the roots that contain path.
func (r *Rules) candidateRoots(path string) iter.Seq[*Root] {
	return func(yield func(*Root) bool) {
		if len(r.SortedRoots) > 0 {
			for prefix := range pathPrefixes(path) {
				roots := r.searchSortedRoots(prefix)
				for index := 0; index < len(roots) && roots[index].Path == prefix; index++ {
					if !yield(&roots[index]) {
						return
					}
				}
			}
		}
		for index := range r.Roots {
			if !yield(&r.Roots[index]) {
				return
			}
		}
	}
}

// findRootBelow returns an existing root that is a descendant of directory, or nil.
func (r *Rules) findRootBelow(directory string) *Root {
	if len(r.SortedRoots) > 0 {
		prefix := directory + pathutil.Separator
		roots := r.searchSortedRoots(prefix)
		for index := 0; index < len(roots) && strings.HasPrefix(roots[index].Path, prefix); index++ {
			if roots[index].Exists {
				return &roots[index]
			}
		}
	}
	for index := range r.Roots {
		root := &r.Roots[index]
		suffix, isInside := pathutil.Relative(root.Path, directory, root.FoldCase)
		if isInside && suffix != "" && root.Exists {
			return root
		}
	}
	return nil
}
