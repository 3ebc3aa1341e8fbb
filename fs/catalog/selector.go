package catalog

import (
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"stet/engine/format"
	"stet/engine/history"
	"stet/fs/client"
)

// Selector is the transaction, session or turn that a command's arguments name, as typed. All may be empty.
type Selector struct {
	TransactionID, SessionID, TurnID string
}

// filterSummaries returns the selected transactions of history, or all of them if the selector matches none.
func (s Selector) filterSummaries(source *History) history.Summaries {
	if summary, err := source.Summaries.FindTransaction(s.TransactionID); err == nil {
		return history.Summaries{summary}
	}
	summaries := source.Summaries
	if turn, err := source.FindTurn(s.TurnID); err == nil {
		return summaries.FilterByTurn(turn.ID)
	}
	if session, err := source.FindSession(s.SessionID); err == nil {
		summaries = summaries.Filter(func(summary *history.Summary) bool { return summary.Session == session })
	}
	return summaries
}

// SelectHistory returns the history that has the selected transaction, session or turn, or else the own history.
func (c *Catalog) SelectHistory(selector Selector) (source *History, err error) {
	switch {
	case selector.TransactionID != "":
		source, _, err = c.FindTransaction(selector.TransactionID)
		return source, err
	case selector.TurnID != "" && selector.TurnID != history.LastTurn:
		source, _, err = c.FindTurn(selector.TurnID)
		return source, err
	case selector.SessionID != "" && selector.SessionID != history.LastSession:
		source, _, err = c.FindSession(selector.SessionID)
		return source, err
	}
	return c.Own, nil
}

// SelectRunHistory returns the history in which "the last loss" or, with isWholeRun, "the last session" is meant.
// A guard records in its run's workspace wherever the command is; only a mount or apply records elsewhere.
func (c *Catalog) SelectRunHistory(isWholeRun bool) *History {
	run := client.FindEnclosingRun()
	if run == nil || c.Own.Location.Mount != nil || c.Own.isOf(run.Workspace) {
		return c.Own
	}
	for _, other := range c.listOthers() {
		if !other.isOf(run.Workspace) {
			continue
		}
		runTime := max(c.loadHistory(other).getLastLossTime(), other.getStartTime(run.Session))
		if isWholeRun || c.LoadOwn().getLastLossTime() <= runTime {
			return other
		}
	}
	return c.Own
}

// FindLastLoss returns the history that has the newest loss at or below a path, or else the own history.
func (c *Catalog) FindLastLoss(input string) *History {
	result, newest := c.Own, format.Timestamp(0)
	consider := func(source *History) {
		for change, err := range c.scanPath(source, c.ResolvePath(source, input)) {
			if err != nil || change.LostPath() == "" || change.Housekeeping || change.Summary.IsRewind() {
				continue
			}
			if change.Time > newest {
				result, newest = source, change.Time
			}
			return
		}
	}
	for _, other := range c.listOthers() {
		consider(other)
	}
	if result != c.Own { // otherwise the own history need not be read
		consider(c.Own)
	}
	return result
}

// IsGlob reports whether a path argument contains a wildcard.
func IsGlob(input string) bool { return strings.ContainsAny(input, "*?[") }

// ExpandGlob returns the absolute, destroyed paths that a glob matches in the selected transactions, as a shell would
// have while they existed. It returns none if input is no glob, or is itself such a path.
func (c *Catalog) ExpandGlob(input string, selector Selector) []string {
	if !IsGlob(input) {
		return nil
	}
	histories := c.LoadAll()
	if selector != (Selector{}) {
		selected, _ := c.SelectHistory(selector) // the command reports an unknown ID
		histories = []*History{selected}
	}
	own := c.Own.Location
	pattern := history.NewPattern(filepath.Dir(input)+"/"+filepath.Base(input), own.Abs(input))
	matches := map[string]bool{}
	for _, source := range histories {
		for path := range source.scanLostPaths(pattern, selector.filterSummaries(source), c.getRenames(source)) {
			if !strings.HasPrefix(path.Base(), ".") || strings.HasPrefix(filepath.Base(input), ".") {
				matches[path.In(source.Location.Root)] = true
			}
		}
	}
	if matches[own.Path(input).In(own.Root)] {
		return nil
	}
	return slices.Sorted(maps.Keys(matches))
}

// scanLostPaths yields, for each loss at or below a path that pattern matches, the outermost such path.
func (h *History) scanLostPaths(
	pattern history.Pattern, summaries history.Summaries, renames *history.RenameIndex,
) iter.Seq[format.Path] {
	matches := func(path format.Path) bool { return pattern.Matches(path.In(h.Location.Root)) }
	return func(yield func(format.Path) bool) {
		for change, err := range h.Reader().ScanMatches(summaries, renames, matches) {
			if err != nil || change.LostPath() == "" || change.Housekeeping {
				continue
			}
			path := change.QueryPath
			if change.Summary.IsTrashMove(change.Entry) {
				path = change.From
			}
			if !matches(path) {
				continue
			}
			for path.Parent() != path && path.Parent() != "." && matches(path.Parent()) {
				path = path.Parent()
			}
			if !yield(path) {
				return
			}
		}
	}
}
