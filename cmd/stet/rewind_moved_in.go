package main

import (
	"strings"

	"stet/cmd/stet/ui"
)

// printMovedIn names the files that an undo takes away although they are older than the changes that it reverts.
func (r rewindPrinter) printMovedIn() {
	const maxListed = 5
	count := 0
	for _, change := range r.Changes {
		if !change.DisplacesMovedIn || r.command != "undo" {
			continue
		}
		count++
		if count > maxListed {
			continue
		}
		if r.Txn == "" {
			r.app.Notef("%s was moved in from outside; the store would have its only copy", change.Path)
			continue
		}
		r.app.Notef("%s was moved in from outside, and the store now has its only copy, until that expires; "+
			"`stet restore --id %s --to DIR %s` copies it", change.Path, r.Txn, quotePathArgument(string(change.Path)))
	}
	if count > maxListed {
		r.app.Notef("%s more were moved in from outside", ui.FormatNumber(count-maxListed))
	}
}

// quotePathArgument returns path as the last argument of a command.
func quotePathArgument(path string) string {
	if strings.HasPrefix(path, "-") {
		return "-- " + ui.Quote(path)
	}
	return ui.Quote(path)
}
