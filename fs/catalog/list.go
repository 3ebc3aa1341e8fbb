package catalog

import (
	"cmp"
	"iter"
	"slices"

	"stet/engine/format"
	"stet/engine/history"
)

// ListQuery selects the transactions that [Catalog.List] returns. A zero field does not filter.
type ListQuery struct {
	Path         string // a path, part of a name, or a glob
	Session      format.SessionID
	Since, Until format.Timestamp
	IncludeAll   bool // include transactions that lost no work, and every repeat
	Limit        int
}

// HasFilter reports whether the query selects by path, session or time.
func (q ListQuery) HasFilter() bool {
	return q.Path != "" || q.Session != "" || q.Since != 0 || q.Until != 0
}

func (q ListQuery) matches(row Row) bool {
	return (q.Session == "" || row.Session == q.Session) && max(row.Time, row.LastTime) >= q.Since &&
		(q.Until == 0 || row.Time <= q.Until)
}

// Row is one transaction of a [Listing].
type Row struct {
	*history.Summary
	Source    *History
	Paths     history.PathPrefixSet // the affected paths that match the query
	isNotable bool
}

// Listing is the result of [Catalog.List].
type Listing struct {
	Rows         []Row // newest first
	HiddenCount  int   // transactions that only IncludeAll returns
	OmittedCount int   // rows beyond Limit
	IsCollapsed  bool  // each series of repeats has one row
}

// List returns the transactions that query selects.
func (c *Catalog) List(query ListQuery) Listing {
	var rows []Row
	var page history.Page
	if query.Path != "" {
		rows = c.listPath(query.Path)
	} else {
		page = c.ReadPage(query)
		rows = c.listWorkspace(page.Summaries)
	}
	rows = slices.DeleteFunc(rows, func(row Row) bool { return !query.matches(row) })
	slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(b.Time, a.Time) })
	matchCount := len(rows)
	if !query.IncludeAll {
		rows = slices.DeleteFunc(rows, func(row Row) bool {
			return !row.isNotable || row.Source.Reader().IsOnlySpeculative(row.Summary)
		})
	}
	listing := Listing{HiddenCount: matchCount - len(rows), IsCollapsed: !query.IncludeAll && query.Path == ""}
	if listing.IsCollapsed {
		rows = collapseRepeats(rows)
	}
	if query.Limit > 0 && len(rows) > query.Limit {
		listing.OmittedCount = len(rows) - query.Limit
	}
	listing.Rows = rows[:len(rows)-listing.OmittedCount]
	listing.OmittedCount += page.NotableCount
	if query.IncludeAll {
		listing.OmittedCount += page.OtherCount
	} else {
		listing.HiddenCount += page.OtherCount
	}
	return listing
}

// ReadPage returns the part of the own history that query, which has no path, needs.
func (c *Catalog) ReadPage(query ListQuery) (page history.Page) {
	if query.Limit == 0 || query.HasFilter() || c.Own.isLoaded || c.Own.Location.Workspace == nil {
		return history.Page{Summaries: c.LoadOwn().Summaries}
	}
	if c.Own.pages[query.Limit].Summaries == nil {
		c.queryIndex(c.Own, func(index *history.Index) { page = index.SelectPage(query.Limit) })
		c.Own.pages = map[int]history.Page{query.Limit: page}
	}
	return c.Own.pages[query.Limit]
}

// collapseRepeats keeps only the first row of each series of repeats.
func collapseRepeats(rows []Row) []Row {
	seen := map[format.TxnID]bool{}
	return slices.DeleteFunc(rows, func(row Row) bool {
		isRepeat := seen[row.NewestRepeat]
		seen[row.NewestRepeat] = row.RepeatCount > 0
		return isRepeat
	})
}

// listPath returns the transactions that changed the path input. If none is notable, it also searches for input as a
// name or a glob.
func (c *Catalog) listPath(input string) []Row {
	rows := c.groupMatches(c.ScanChanges(input), input)
	if slices.ContainsFunc(rows, func(row Row) bool { return row.isNotable }) {
		return rows
	}
	matches := slices.AppendSeq(slices.Collect(c.ScanChanges(input)), c.Search(input))
	return c.groupMatches(slices.Values(matches), input)
}

// listWorkspace returns own, and the transactions of other workspaces that changed the own workspace's files.
func (c *Catalog) listWorkspace(own history.Summaries) []Row {
	rows := c.groupMatches(c.ScanForeignChanges(), "")
	for _, summary := range own {
		rows = append(rows, Row{summary, c.Own, summary.AffectedPaths, summary.IsNotable()})
	}
	return rows
}

// groupMatches returns one row per transaction. input is the queried path, or "".
func (c *Catalog) groupMatches(matches iter.Seq[Match], input string) []Row {
	var rows []Row
	type rowKey struct {
		source *History
		txn    format.TxnID
	}
	rowIndexes := map[rowKey]int{}
	var swaps history.SwapResolver
	for match := range matches {
		change := match.Change
		swaps.AddEntry(change.Summary.ID, change.Entry)
		isNotable := c.isNotableMatch(match, input)
		key := rowKey{source: match.Source, txn: change.Summary.ID}
		index, exists := rowIndexes[key]
		if !exists {
			index = len(rows)
			rowIndexes[key] = index
			rows = append(rows, Row{})
		}
		row := &rows[index]
		if !exists || isNotable && !row.isNotable {
			*row = Row{Summary: change.Summary.WithProcess(change.Caller), Source: match.Source, isNotable: isNotable}
		}
		if isNotable == row.isNotable {
			path := swaps.ResolvePath(cmp.Or(change.LostPath(), change.Path))
			row.Paths.Add(c.TranslatePath(match.Source, path), change.IsDirectory())
		}
	}
	return rows
}

// isNotableMatch reports whether match is listed by default. A rename is listed if it moved the queried path, input.
func (c *Catalog) isNotableMatch(match Match, input string) bool {
	change := match.Change
	if change.Housekeeping || input == "" && change.AgentState {
		return false
	}
	if change.Op.IsDestructive() || change.Op == format.OpRefused || !change.Summary.Kind.IsObserved() {
		return true
	}
	return input != "" && change.Op == format.OpRename && c.ResolvePath(match.Source, input).IsWithin(change.From)
}
