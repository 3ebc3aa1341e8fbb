package main

import (
	"context"
	"errors"
	"iter"
	"strings"

	"stet/cmd/stet/ui"
	"stet/engine/review"
	"stet/fs/catalog"
)

// printPatch prints the net change of a session or a turn.
func (a *app) printPatch(ctx context.Context, scope catalog.Scope) error {
	h, err := a.openCurrentHistory()
	if err != nil {
		return err
	}
	selection, err := h.selectScope(ctx, scope)
	if err != nil {
		return err
	}
	var omitted review.Changes
	patchCount := 0
	var patches iter.Seq[review.FilePatch] = func(yield func(review.FilePatch) bool) {
		for patch, err := range selection.Source.NewReviewer().ScanPatches(selection.Txns) {
			switch {
			case h.catalog.ReportError(err):
			case patch.Text == "":
				omitted = append(omitted, patch.Change)
			case !yield(patch):
				return
			default:
				patchCount++
			}
		}
	}
	if a.isJSON {
		err = a.printPatchesJSON(patches)
	} else {
		for patch := range patches {
			a.printFilePatch(patch)
		}
	}
	switch {
	case err != nil:
		return err
	case len(omitted) > 0:
		a.Notef("the patch omits %s outside the project or in .git, such as %s",
			ui.FormatCount(len(omitted), "change"), omitted[0].Path)
	case patchCount == 0 && !h.catalog.HasErrors():
		a.Notef("no file was left changed")
	}
	if h.catalog.HasErrors() {
		return errors.New("the patch is incomplete")
	}
	return nil
}

func (a *app) printPatchesJSON(patches iter.Seq[review.FilePatch]) error {
	type patchJSON struct {
		ui.Path
		Status     review.Status `json:"status"`
		Binary     bool          `json:"binary"`
		Diff       string        `json:"diff"`
		DiffBase64 []byte        `json:"diff_base64,omitempty"`
	}
	return a.PrintJSONArray(func(yield func(patchJSON) bool) {
		for patch := range patches {
			if !yield(patchJSON{
				Path: ui.NewPath(patch.Path), Status: patch.Status, Binary: patch.IsBinary,
				Diff: patch.Text, DiffBase64: ui.GetNonUTF8Bytes(patch.Text),
			}) {
				return
			}
		}
	})
}

// printFilePatch prints the exact bytes of patch in a pipe. On a terminal it escapes them, and omits binary data.
func (a *app) printFilePatch(patch review.FilePatch) {
	if !a.IsTerminal() {
		_, _ = a.Out.WriteString(patch.Text)
		return
	}
	isHeader := true
	for line := range strings.Lines(patch.Text) {
		isHeader = isHeader && line[0] != '@' || strings.HasPrefix(line, "diff ")
		style := ui.GetHunkLineStyle(line)
		if isHeader {
			style = ui.Bold
		}
		_, _ = a.Out.WriteString(a.ApplyStyle(style, ui.EscapeLine(line)) + "\n")
		if isHeader && line == "GIT binary patch\n" {
			return
		}
	}
}
