package ui

import (
	"cmp"
	"slices"

	"stet/engine/format"
	"stet/engine/rewind"
	"stet/platform"
)

// ChangeSummary is a change that also represents DescendantCount changes with the same action below its path.
type ChangeSummary struct {
	rewind.Change
	DescendantCount int
}

// SummarizeChanges returns at most limit lines for changes. If there are more changes than that, a directory represents
// its descendants, and changes that modify or remove existing files come first, because those are what the user must
// confirm.
func SummarizeChanges(changes []rewind.Change, limit int) []ChangeSummary {
	var lines []ChangeSummary
	directoryActions := map[format.Path]rewind.Action{}
	for _, change := range changes {
		if len(changes) > limit && change.Kind == platform.KindDir &&
			(change.Action == rewind.ActionRecreate || change.Action == rewind.ActionRemove) {
			directoryActions[change.Path] = change.Action
		}
	}
	descendantCounts := map[format.Path]int{}
	for _, change := range changes {
		ancestor := change.Path
		for ancestor.Parent() != ancestor && directoryActions[ancestor.Parent()] == change.Action {
			ancestor = ancestor.Parent()
		}
		if ancestor != change.Path {
			descendantCounts[ancestor]++
		} else {
			lines = append(lines, ChangeSummary{Change: change})
		}
	}
	for i, line := range lines {
		if directoryActions[line.Path] == line.Action {
			lines[i].DescendantCount = descendantCounts[line.Path]
		}
	}
	if len(lines) > limit {
		slices.SortStableFunc(lines,
			func(a, b ChangeSummary) int { return cmp.Compare(a.getPriority(), b.getPriority()) })
	}
	return lines[:min(len(lines), limit)]
}

func (s ChangeSummary) getPriority() int {
	for path := s.Path; path.Parent() != path; path = path.Parent() {
		if path.Base() == ".git" {
			return 2 // git's internal files are the least informative
		}
	}
	if s.Action == rewind.ActionRecreate {
		return 1
	}
	return 0
}
