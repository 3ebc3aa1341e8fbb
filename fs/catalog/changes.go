package catalog

import (
	"cmp"
	"iter"
	"slices"

	"stet/engine/format"
	"stet/engine/history"
)

// Match is an entry, and the history that has it.
type Match struct {
	Change history.Change
	Source *History
}

// yieldMatches reports errors, and returns false once yield does.
func (c *Catalog) yieldMatches(source *History, changes iter.Seq2[history.Change, error], yield func(Match) bool) bool {
	for change, err := range changes {
		if !c.ReportError(err) && !yield(Match{change, source}) {
			return false
		}
	}
	return true
}

// ListVersions returns the captures of one path in every workspace, newest first.
func (c *Catalog) ListVersions(input string) (versions []Match) {
	for _, source := range c.listAll() {
		path := c.ResolvePath(source, input)
		changes, err := source.Reader().ListPathVersions(c.ReadPathSummaries(source, path), path)
		c.ReportError(err)
		for _, change := range changes {
			versions = append(versions, Match{change, source})
		}
	}
	slices.SortStableFunc(versions, func(a, b Match) int { return cmp.Compare(b.Change.Time, a.Change.Time) })
	return versions
}

// ScanChanges yields the entries at or below a path in every workspace, a transaction at a time.
func (c *Catalog) ScanChanges(input string) iter.Seq[Match] {
	return func(yield func(Match) bool) {
		for _, source := range c.listAll() {
			root := source.Location.Root
			paths := []format.Path{c.ResolvePath(source, input)}
			if paths[0].IsExternal() && !format.PathOf(paths[0].In(root), root).IsExternal() {
				paths = append(paths, ".") // the path contains the whole workspace
			}
			for _, path := range paths {
				if !c.yieldMatches(source, c.scanPath(source, path), yield) {
					return
				}
			}
		}
	}
}

// ScanCaptures yields the entries that destroyed something at or below a path.
func (c *Catalog) ScanCaptures(input string) iter.Seq[Match] {
	return func(yield func(Match) bool) {
		for match := range c.ScanChanges(input) {
			if match.Change.Op.IsDestructive() && !yield(match) {
				return
			}
		}
	}
}

// ScanForeignChanges yields the entries in the own workspace that other workspaces' histories have. What a nested
// workspace records of itself is left out.
func (c *Catalog) ScanForeignChanges() iter.Seq[Match] {
	return func(yield func(Match) bool) {
		for _, other := range c.listOthers() {
			// A workspace at the same path is an earlier one that was moved or deleted.
			path := format.PathOf(other.Location.Root, c.Own.Location.Root)
			if path != "." && !c.yieldMatches(other, c.scanPath(other, path), yield) {
				return
			}
		}
	}
}

// Search yields the entries that match a bare name anywhere in the own workspace, or a glob in any workspace.
func (c *Catalog) Search(input string) iter.Seq[Match] {
	pattern := history.NewPattern(input, c.Own.Location.Abs(input))
	if wordPattern, isWord := history.NewWordPattern(input); isWord {
		pattern = wordPattern
	}
	isName := history.IsBareName(input)
	return func(yield func(Match) bool) {
		for _, source := range c.LoadAll() {
			matches := func(path format.Path) bool {
				if !isName {
					return pattern.Matches(path.In(source.Location.Root))
				}
				path = c.TranslatePath(source, path)
				return (source == c.Own || !path.IsExternal()) && pattern.Matches(string(path))
			}
			var renames *history.RenameIndex
			if !isName {
				renames = c.getRenames(source)
			}
			if !c.yieldMatches(source, source.Reader().ScanMatches(source.Summaries, renames, matches), yield) {
				return
			}
		}
	}
}
