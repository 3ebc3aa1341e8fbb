package ui

import (
	"slices"

	"github.com/dustin/go-humanize/english"

	"stet/engine/history"
	"stet/engine/review"
)

// maxNamedOnlyCopies is how many files or directories a one-line description names.
const maxNamedOnlyCopies = 2

// DescribeOnlyCopies names the first of onlyCopies, as in "the only copy of notes.md and .env".
func DescribeOnlyCopies(onlyCopies review.Changes) string {
	folds := onlyCopies.Fold(maxNamedOnlyCopies)
	var names []string
	omittedCount := len(onlyCopies)
	for _, fold := range folds[:min(len(folds), maxNamedOnlyCopies)] {
		names = append(names, FormatFold(fold))
		omittedCount -= len(fold.Changes)
	}
	if omittedCount > 0 {
		names = append(names, FormatNumber(omittedCount)+" more")
	}
	return "the only copy of " + english.WordSeries(names, "and")
}

// FormatOnlyCopyNote returns a transaction's note on onlyCopies, which is not empty.
func FormatOnlyCopyNote(txn *history.Summary, onlyCopies review.Changes) string {
	if len(txn.LargeTrees) > 0 { // those were not classified
		return "at least " + FormatCount(len(onlyCopies), "only copy")
	}
	if len(onlyCopies) == 1 {
		return "only copy: " + string(onlyCopies[0].Path)
	}
	return FormatCount(len(onlyCopies), "only copy")
}

// RankPaths returns paths with the first of onlyCopies in front. It omits those that lie outside paths.
func RankPaths(paths history.PathPrefixSet, onlyCopies review.Changes) history.PathPrefixSet {
	var ranked []history.PathPrefix
	for _, fold := range onlyCopies.Fold(maxNamedOnlyCopies) {
		isCovered := slices.ContainsFunc(paths.Prefixes,
			func(prefix history.PathPrefix) bool { return fold.Path.IsWithin(prefix.Path) })
		if (isCovered || paths.IsTruncated) && len(ranked) < maxNamedOnlyCopies {
			ranked = append(ranked, history.PathPrefix{Path: fold.Path, IsDirectory: len(fold.Changes) > 1})
		}
	}
	for _, prefix := range paths.Prefixes {
		if !slices.Contains(ranked, prefix) {
			ranked = append(ranked, prefix)
		}
	}
	paths.Prefixes = ranked
	return paths
}
