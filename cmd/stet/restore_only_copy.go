package main

import (
	"context"

	"stet/engine/format"
	"stet/engine/review"
	"stet/engine/rewind"
	"stet/fs/catalog"
)

// restoreOnlyCopies restores the only copies that the session or the turn of request lost, or that were lost since a
// time. paths restricts them, unless it is empty.
func restoreOnlyCopies(
	a *app, request rewind.RestoreRequest, since format.Timestamp, paths []string, outputDirectory string,
) error {
	h, err := a.openCurrentHistory()
	if err != nil {
		return err
	}
	ctx := context.Background()
	selection, err := h.selectScope(ctx, catalog.Scope{SessionID: request.Session, TurnID: request.Turn, Since: since})
	if err != nil {
		return err
	}
	changes := h.catalog.Review(ctx, selection).Changes.ListOnlyCopies()
	if len(paths) > 0 {
		var selected review.Changes
		for _, input := range paths {
			path := h.catalog.ResolvePath(selection.Source, input)
			selected = append(selected, changes.Filter(func(change *review.Change) bool {
				return change.Path.IsWithin(path) || change.Loss.Path().IsWithin(path)
			})...)
		}
		changes = selected
	}
	for _, change := range changes {
		request.Versions = append(request.Versions, rewind.CapturedVersion{
			Path: change.Loss.Path(), Capture: change.Loss.Capture.Object(), First: change.Loss.First.Object(),
			Replaces: change.GetReplaceableResult(selection.Source.Location.Root),
		})
	}
	if len(changes) > 0 {
		return h.checkReadErrors(h.restoreInto(selection.Source, request, nil, outputDirectory))
	}
	a.Notef("there is no only copy to restore")
	if a.isJSON {
		err = rewindPrinter{app: a, command: "restore", dryRun: request.DryRun}.printJSON()
	}
	return h.checkReadErrors(err)
}
