package main

import (
	"stet/cmd/stet/ui"
	"stet/engine/format"
	"stet/fs/catalog"
)

// newEntryJSON returns the JSON object for match, with paths relative to this workspace. The caller sets Command.
func (h *historyView) newEntryJSON(match catalog.Match) *ui.EntryJSON {
	path := h.catalog.TranslatePath(match.Source, match.Change.Path)
	from := h.catalog.TranslatePath(match.Source, match.Change.From)
	entry := ui.NewEntryJSON(match.Change, path, from)
	if match.Change.Op.IsDestructive() {
		entry.SHA256 = h.getDigest(match)
	}
	return entry
}

// getDigest returns the hash of an entry's content, or "" if it has none or that cannot be read.
func (h *historyView) getDigest(match catalog.Match) format.Digest {
	digest, err := match.Source.Reader().GetCaptureDigest(match.Change.Entry)
	if h.catalog.ReportError(err) {
		return ""
	}
	return digest
}
