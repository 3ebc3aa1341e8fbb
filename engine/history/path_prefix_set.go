package history

import (
	"slices"
	"strings"

	"stet/engine/format"
)

const maxPrefixes = 8

// PathPrefixSet summarizes many paths: for each top-level name, it keeps the longest common prefix of the paths below.
type PathPrefixSet struct {
	Prefixes    []PathPrefix
	IsTruncated bool // there were more than maxPrefixes top-level names
}

// PathPrefix is an element of a [PathPrefixSet].
type PathPrefix struct {
	Path        format.Path
	IsDirectory bool
}

// Add extends the set to cover path. It ignores an empty path.
func (s *PathPrefixSet) Add(path format.Path, isDirectory bool) {
	if path == "" {
		return
	}
	top := GetTopLevelPath(path)
	index := slices.IndexFunc(s.Prefixes, func(prefix PathPrefix) bool { return GetTopLevelPath(prefix.Path) == top })
	switch {
	case index >= 0:
		prefix := &s.Prefixes[index]
		for prefix.Path != top && !path.IsWithin(prefix.Path) && prefix.Path.Parent() != prefix.Path {
			*prefix = PathPrefix{prefix.Path.Parent(), true}
		}
		prefix.IsDirectory = prefix.IsDirectory || prefix.Path != path
	case len(s.Prefixes) < maxPrefixes:
		s.Prefixes = append(s.Prefixes, PathPrefix{path, isDirectory})
	default:
		s.IsTruncated = true
	}
}

// GetTopLevelPath returns the first component of path or, outside the workspace, the first three: /home/me/.config.
func GetTopLevelPath(path format.Path) format.Path {
	slashCount, end := 1, 0
	if path.IsExternal() {
		slashCount = 4
	}
	for range slashCount {
		offset := strings.IndexByte(string(path[end:]), '/')
		if offset < 0 {
			return path
		}
		end += offset + 1
	}
	return path[:end-1]
}

// mayOverlap reports whether an added path may be equal to, below or above path.
func (s *PathPrefixSet) mayOverlap(path format.Path) bool {
	return s.IsTruncated || slices.ContainsFunc(s.Prefixes, func(prefix PathPrefix) bool {
		return path.IsWithin(prefix.Path) || prefix.Path.IsWithin(path)
	})
}

// mayMatch reports whether match may accept an added path. A directory prefix may cover any path.
func (s *PathPrefixSet) mayMatch(match func(format.Path) bool) bool {
	return s.IsTruncated || slices.ContainsFunc(s.Prefixes, func(prefix PathPrefix) bool {
		return prefix.IsDirectory || match(prefix.Path)
	})
}
