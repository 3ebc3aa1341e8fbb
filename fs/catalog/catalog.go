// Package catalog answers queries across the histories of all workspaces, since a run, a hook or apply records a loss
// in its own workspace's history wherever the file was. It may import fs/client, fs/server, fs/workspace and the
// packages in engine.
package catalog

import (
	"errors"
	"iter"
	"os"
	"slices"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/store"
	"stet/fs/workspace"
)

// Options connect a [Catalog] to the user interface.
type Options struct {
	// ReportError receives each distinct error that a query continues past.
	ReportError func(error)
	// Unescape reverses the escaping with which paths are printed.
	Unescape func(string) string
}

// Catalog is the view of every history from one workspace. It is not safe for concurrent use.
type Catalog struct {
	// Own is the history of the workspace that path arguments are relative to.
	Own *History

	options        Options
	others         []*History
	hasReadOthers  bool
	reportedErrors map[string]bool
}

// New returns the catalog for a location. It reads no history until a query needs one.
func New(location *workspace.Location, options Options) *Catalog {
	return &Catalog{Own: &History{Location: location}, options: options, reportedErrors: map[string]bool{}}
}

// LoadOwn reads the own history, if it has not been read, and returns it.
func (c *Catalog) LoadOwn() *History { return c.loadHistory(c.Own) }

// loadHistory reads all the summaries of source, and returns it.
func (c *Catalog) loadHistory(source *History) *History {
	refreshErr, readErr := source.load()
	c.reportReadErrors(source, refreshErr, readErr)
	return source
}

// reportReadErrors omits readErr of another workspace, because the commands in that workspace report its damage.
func (c *Catalog) reportReadErrors(source *History, refreshErr, readErr error) {
	c.ReportError(refreshErr)
	if source == c.Own {
		c.ReportError(readErr)
	}
}

// queryIndex runs query on the index of source, which must have a workspace, and reports what cannot be read.
func (c *Catalog) queryIndex(source *History, query func(*history.Index)) {
	refreshErr := source.refresh()
	if source.index == nil {
		source.index = source.Reader().OpenIndex()
	}
	query(source.index)
	c.reportReadErrors(source, refreshErr, source.index.Err())
}

// selectSummaries returns at least the transactions of source that are in selection. It does not load the others.
func (c *Catalog) selectSummaries(source *History, selection history.Selection) (summaries history.Summaries) {
	if source.isLoaded || source.Location.Workspace == nil {
		return source.Summaries
	}
	c.queryIndex(source, func(index *history.Index) { summaries = index.Select(selection) })
	return summaries
}

// ReadPathSummaries returns at least the transactions of source that a query of path needs.
func (c *Catalog) ReadPathSummaries(source *History, path format.Path) history.Summaries {
	summaries, isCached := source.byPath[path]
	if !isCached {
		summaries = c.selectSummaries(source, history.Selection{Paths: []format.Path{path}})
		if source.byPath == nil {
			source.byPath = map[format.Path]history.Summaries{}
		}
		source.byPath[path] = summaries
	}
	return summaries
}

// getRenames returns the index of the renames in source.
func (c *Catalog) getRenames(source *History) *history.RenameIndex {
	if source.renames == nil {
		source.renames = source.Reader().NewRenameIndex(c.selectSummaries(source, history.Selection{HasRenames: true}))
	}
	return source.renames
}

// scanPath is [history.Reader.ScanPath] for all of source.
func (c *Catalog) scanPath(source *History, path format.Path) iter.Seq2[history.Change, error] {
	return source.Reader().ScanPath(c.ReadPathSummaries(source, path), path)
}

// hasLoss reports whether source records that anything at or below path was destroyed.
func (c *Catalog) hasLoss(source *History, path format.Path) bool {
	for change, err := range c.scanPath(source, path) {
		if err == nil && change.Op.IsDestructive() {
			return true
		}
	}
	return false
}

// LoadOthers reads and returns the history of every other workspace.
func (c *Catalog) LoadOthers() []*History {
	for _, other := range c.listOthers() {
		c.loadHistory(other)
	}
	return c.others
}

// listAll returns the own history, then the others. It reads none of them.
func (c *Catalog) listAll() []*History { return append([]*History{c.Own}, c.listOthers()...) }

// listOthers returns the history of every other workspace. It reads none of them.
func (c *Catalog) listOthers() []*History {
	if c.hasReadOthers {
		return c.others
	}
	c.hasReadOthers = true
	// `stet status --everywhere` reports the unreadable workspaces.
	workspaces, _ := store.ListWorkspaces(c.Own.Location.Home)
	for _, ws := range workspaces {
		if c.Own.isOf(ws) {
			continue
		}
		location, err := workspace.LocateHistory(ws)
		if err != nil {
			continue
		}
		c.others = append(c.others, &History{Location: location})
	}
	return c.others
}

// LoadAll returns the own history, then the others.
func (c *Catalog) LoadAll() []*History { return append([]*History{c.LoadOwn()}, c.LoadOthers()...) }

// ReportError reports each part of err that has not been reported yet. It returns whether err is not nil.
func (c *Catalog) ReportError(err error) bool {
	if joined, isJoined := err.(interface{ Unwrap() []error }); isJoined {
		for _, part := range joined.Unwrap() {
			c.ReportError(part)
		}
	} else if err != nil && !c.reportedErrors[err.Error()] {
		c.reportedErrors[err.Error()] = true
		c.options.ReportError(err)
	}
	return err != nil
}

// HasErrors reports whether any error has been reported.
func (c *Catalog) HasErrors() bool { return len(c.reportedErrors) > 0 }

// ResolvePath returns a path argument as history records it. A symlink in it is followed, unless it has replaced the
// directory where a loss was. Printed escapes are decoded, unless a file has or had that literal name.
func (c *Catalog) ResolvePath(source *History, input string) format.Path {
	own := c.Own.Location
	hasLoss := func(path format.Path) bool { return c.hasLoss(source, path) }
	path := format.PathOf(source.Location.Root, own.Path(input).In(own.Root))
	if unescaped := c.options.Unescape(input); unescaped != input {
		_, statErr := os.Lstat(own.Abs(input))
		unescapedPath := c.ResolvePath(source, unescaped)
		if statErr != nil && !hasLoss(path) && hasLoss(unescapedPath) {
			return unescapedPath
		}
	}
	literal := format.PathOf(source.Location.Root, own.LiteralPath(input))
	if literal != path && hasLoss(literal) && !hasLoss(path) {
		return literal
	}
	return path
}

// TranslatePath converts a path that source recorded to the form in which the own history would record it.
func (c *Catalog) TranslatePath(source *History, path format.Path) format.Path {
	if source == c.Own || path == "" {
		return path
	}
	return format.PathOf(c.Own.Location.Root, path.In(source.Location.Root))
}

// FindTransaction resolves an ID or a prefix of one in the own history, or else in another.
func (c *Catalog) FindTransaction(input string) (*History, *history.Summary, error) {
	summary, err := c.findTransactionIn(c.Own, input)
	if errors.Is(err, history.ErrUnknownID) {
		for _, other := range c.listOthers() {
			if summary, err := c.findTransactionIn(other, input); err == nil {
				return other, summary, nil
			}
		}
	}
	return c.Own, summary, err
}

func (c *Catalog) findTransactionIn(source *History, input string) (summary *history.Summary, err error) {
	if source.isLoaded || source.Location.Workspace == nil || !history.MayBeID(input) {
		return source.Summaries.FindTransaction(input)
	}
	c.queryIndex(source, func(index *history.Index) { summary, err = index.FindTransaction(input) })
	return summary, err
}

// FindSession resolves a session ID or a prefix of one in the own history, or else in another.
func (c *Catalog) FindSession(input string) (*History, format.SessionID, error) {
	session, err := c.LoadOwn().FindSession(input)
	if errors.Is(err, history.ErrUnknownID) && input != history.LastSession {
		for _, other := range c.LoadOthers() {
			if session, err := other.FindSession(input); err == nil {
				return other, session, nil
			}
		}
	}
	return c.Own, session, err
}

// ViewFrom returns a catalog of the same histories whose own history is history.
func (c *Catalog) ViewFrom(source *History) *Catalog {
	if source == c.Own {
		return c
	}
	others := slices.DeleteFunc(c.listAll(), func(other *History) bool { return other == source })
	return &Catalog{
		Own: source, options: c.options, others: others, hasReadOthers: true, reportedErrors: c.reportedErrors,
	}
}
