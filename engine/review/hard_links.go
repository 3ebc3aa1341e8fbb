package review

import (
	"slices"

	"stet/engine/format"
	"stet/engine/history"
)

// addHardLink notes that created shares its content with the source of entry, if that is a link.
func (t *tree) addHardLink(created *file, entry *history.Change) {
	if entry.Op != format.OpLink || entry.From == "" || entry.After == nil {
		return
	}
	source, _, _ := t.ensureFile(entry.From)
	links := t.hardLinks[entry.After.ID]
	if !slices.Contains(links, source) {
		links = append(links, source)
	}
	t.hardLinks[entry.After.ID] = append(links, created)
}

// applyToHardLinks adds entry to the other names of changed, if it wrote their shared content. A write through a new
// link would otherwise look like a write to a new file, which loses nothing.
func (t *tree) applyToHardLinks(changed *file, entry *history.Change) {
	isWrite := entry.Op == format.OpTruncate || entry.Op == format.OpOverwrite || entry.Op == format.OpAppend
	if !isWrite || entry.Before == nil {
		return
	}
	for _, link := range t.hardLinks[entry.Before.ID] {
		isRemoved := link.last != nil && link.last.Op.IsRemoval()
		if link != changed && !isRemoved {
			t.addEntry(link, entry)
		}
	}
}
