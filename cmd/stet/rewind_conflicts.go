package main

import (
	"fmt"
	"strings"

	"stet/cmd/stet/ui"
	"stet/engine/format"
	"stet/engine/rewind"
)

// printConflicts prints the lines that prevented the merge of path.
func (r rewindPrinter) printConflicts(path format.Path) {
	for _, conflict := range r.Conflicts {
		if conflict.Path == path {
			r.app.Note("  ", fmt.Sprintf("conflict at line %d:", conflict.Line))
			r.printExcerpt("    now     | ", conflict.Current)
			r.printExcerpt("    earlier | ", conflict.Earlier)
		}
	}
}

func (r rewindPrinter) printExcerpt(prefix string, excerpt rewind.Excerpt) {
	for _, line := range excerpt.Lines {
		text := strings.TrimSuffix(strings.TrimSuffix(string(line), "\n"), "\r")
		r.app.Note(prefix, strings.ReplaceAll(text, "\t", "    "))
	}
	if omittedCount := excerpt.LineCount - len(excerpt.Lines); omittedCount > 0 {
		r.app.Note(prefix, "(and "+ui.FormatCount(omittedCount, "more line")+")")
	} else if excerpt.LineCount == 0 {
		r.app.Note(prefix, "(no lines)")
	}
}

// conflictJSON is the JSON form of a [rewind.Conflict].
type conflictJSON struct {
	ui.Path
	Line    int      `json:"line"`
	Current []string `json:"current"`
	Earlier []string `json:"earlier"`
}

func newConflictsJSON(conflicts []rewind.Conflict) (result []conflictJSON) {
	listLines := func(excerpt rewind.Excerpt) []string {
		lines := []string{}
		for _, line := range excerpt.Lines {
			lines = append(lines, string(line))
		}
		return lines
	}
	for _, conflict := range conflicts {
		result = append(result, conflictJSON{
			Path: ui.NewPath(conflict.Path), Line: conflict.Line,
			Current: listLines(conflict.Current), Earlier: listLines(conflict.Earlier),
		})
	}
	return result
}
