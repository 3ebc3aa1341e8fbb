package main

import (
	"context"
	"errors"

	"stet/cmd/stet/ui"
	"stet/fs/catalog"
	"stet/fs/client"
	"stet/fs/workspace"
)

// historyView is a command's view of the catalog from one workspace.
type historyView struct {
	app      *app
	catalog  *catalog.Catalog
	location *workspace.Location // of the catalog's own history
}

// openHistory locates the workspace that the command acts on, and reads nothing yet.
func (a *app) openHistory() (*historyView, error) {
	location, err := a.locateWorkspace()
	if err != nil {
		return nil, err
	}
	return a.newHistory(location, a.reportError), nil
}

// openCurrentHistory is openHistory after a scan, so that the history includes the changes since the last snapshot,
// such as those of an interrupted tool call.
func (a *app) openCurrentHistory() (*historyView, error) {
	h, err := a.openHistory()
	if err != nil {
		return nil, err
	}
	if err := client.RecordPendingChanges(context.Background(), h.location); err != nil {
		a.Notef("the latest changes may be missing: %v; `stet snapshot` records them", err)
	}
	return h, nil
}

func (a *app) newHistory(location *workspace.Location, reportError func(error)) *historyView {
	options := catalog.Options{ReportError: reportError, Unescape: ui.Unescape}
	return &historyView{app: a, catalog: catalog.New(location, options), location: location}
}

// loadHistory reads the history of the workspace that the command acts on. It is empty if there is none.
func (a *app) loadHistory() (*historyView, error) {
	h, err := a.openHistory()
	if err == nil {
		h.catalog.LoadOwn()
	}
	return h, err
}

// viewFrom returns the view from another workspace.
func (h *historyView) viewFrom(other *catalog.History) *historyView {
	return &historyView{app: h.app, catalog: h.catalog.ViewFrom(other), location: other.Location}
}

// selectRunHistory is [catalog.Catalog.SelectRunHistory], unless the user named a workspace with -C.
func (h *historyView) selectRunHistory(isWholeRun bool) *catalog.History {
	if h.app.directory != "" {
		return h.catalog.Own
	}
	return h.catalog.SelectRunHistory(isWholeRun)
}

// checkReadErrors returns the result of a command that has printed what it could read.
func (h *historyView) checkReadErrors(err error) error {
	if err == nil && h.catalog.HasErrors() {
		return withHint(errors.New("part of the history could not be read"), "`stet verify` checks the whole store")
	}
	return err
}

// formatCommand returns the stet command line with args, for the command's own workspace.
func (h *historyView) formatCommand(args ...string) string {
	return h.formatCommandIn(h.catalog.Own, args...)
}

// formatCommandIn returns the stet command line with args that acts on target.
func (h *historyView) formatCommandIn(target *catalog.History, args ...string) string {
	if target != h.catalog.Own {
		args = append([]string{"-C", target.Location.Root}, args...)
	} else if h.app.directory != "" {
		args = append([]string{"-C", h.app.directory}, args...)
	}
	return "stet " + ui.Quote(args...)
}
