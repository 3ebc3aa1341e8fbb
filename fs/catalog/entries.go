package catalog

import (
	"iter"
	"os"

	"stet/engine/format"
	"stet/engine/history"
)

// ScanEntries yields the entries of a transaction of source. Housekeeping entries are omitted unless
// includeHousekeeping is set or the transaction has no others.
func (c *Catalog) ScanEntries(source *History, summary *history.Summary, includeHousekeeping bool) iter.Seq[Match] {
	includeHousekeeping = includeHousekeeping || summary.CountChanges()+summary.Refused == 0
	return func(yield func(Match) bool) {
		for change, err := range source.Reader().ScanTransaction(summary) {
			if c.ReportError(err) {
				continue
			}
			isIncluded := includeHousekeeping || !change.Housekeeping || change.Op == format.OpRefused
			if isIncluded && !yield(Match{Change: change, Source: source}) {
				return
			}
		}
	}
}

// FindRenamedPath returns the current path of the file that replaced the capture in match. It returns "" if path
// exists, or if no later name does.
func (c *Catalog) FindRenamedPath(match Match, path format.Path) format.Path {
	exists := func(path format.Path) bool {
		_, err := os.Lstat(path.In(c.Own.Location.Root))
		return err == nil
	}
	if exists(path) {
		return ""
	}
	laterPaths := c.getRenames(match.Source).ListLaterPaths(match.Change.Path, match.Change.Time)
	for _, candidate := range append(laterPaths, match.Change.Path) {
		candidate = c.TranslatePath(match.Source, candidate)
		if exists(candidate) {
			return candidate
		}
	}
	return ""
}

// FindNewestLossByName returns the newest capture, in any directory, of a path whose last component is name.
func (c *Catalog) FindNewestLossByName(name string) (newest Match, found bool) {
	if !history.IsBareName(name) {
		return Match{}, false
	}
	for match := range c.Search(name) {
		isLoss := match.Change.Op.IsDestructive() && match.Change.Path.Base() == name
		if isLoss && (!found || match.Change.Time > newest.Change.Time) {
			newest, found = match, true
		}
	}
	return newest, found
}

// SelectDefaultVersion returns the element of versions, which must not be empty, that a restore selects by default.
func SelectDefaultVersion(versions []Match) Match {
	best := versions[0]
	for _, version := range versions {
		if version.Change.IsBetterDefault(&best.Change, version.Change.QueryPath) {
			best = version
		}
	}
	return best
}
