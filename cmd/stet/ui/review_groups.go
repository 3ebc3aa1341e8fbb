package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"stet/engine/onlycopy"
	"stet/engine/review"
)

// printGroups prints the turns and the commands without a turn. In a pipe it omits no turn.
func (p reviewPrinter) printGroups() {
	groups := p.review.Groups
	if len(groups) == 0 {
		return
	}
	title := "Commands"
	if len(p.turns) > 0 {
		title = "Turns"
	}
	p.console.PrintLine(Bold, title)
	if !p.options.ShowsAll && len(groups) > maxGroupRows {
		older := groups[:len(groups)-maxGroupRows]
		groups = slices.Concat(slices.DeleteFunc(slices.Clone(older), func(group *review.Group) bool {
			return group.Turn.ID == "" || p.console.IsTerminal()
		}), groups[len(older):])
		p.printOmitted(len(p.review.Groups)-len(groups), "earlier")
	}
	rows := make([][]string, len(groups))
	for index, group := range slices.Backward(groups) { // the newest turns have their lines counted first
		id, number, label := string(group.Turn.ID), "", ""
		if group.Turn.Number > 0 {
			number = strconv.Itoa(group.Turn.Number)
		}
		if group.Turn.Prompt != "" {
			label = `"` + truncateLabel(string(group.Turn.Prompt)) + `"`
		} else if len(group.Txns) > 0 {
			id, label = cmp.Or(id, string(group.Txns[0].ID)), truncateLabel(FormatCommand(group.Txns[0]))
		}
		rows[index] = []string{id, number, label, FormatNetChange(p.review, group)}
	}
	p.printRows(rows, NoTruncate, NoTruncate, TruncateEnd, TruncateDeferred)
}

// FormatNetChange summarizes the changes of group, such as "4 files  +120 -8, 2 deleted (1 in git or rebuildable)".
func FormatNetChange(result *review.Review, group *review.Group) string {
	var edited, cached review.Changes
	deletedCount, replaceableCount := 0, 0
	for _, change := range group.Changes {
		switch {
		case change.Status == review.Deleted:
			deletedCount++
			if change.CacheDirectory != "" || change.Loss != nil && change.Loss.Class == onlycopy.InGit {
				replaceableCount++
			}
		case change.CacheDirectory != "":
			cached = append(cached, change)
		default:
			edited = append(edited, change)
		}
	}
	var parts phraseList
	if len(edited) > 0 {
		parts = append(parts, FormatCount(len(edited), "file"))
		if counts, isKnown := result.CountLines(edited); isKnown && counts != (review.LineCounts{}) {
			parts[0] += fmt.Sprintf("  +%s -%s", FormatNumber(counts.Added), FormatNumber(counts.Removed))
		}
	}
	parts.addCount(deletedCount, "deleted")
	if replaceableCount > 0 {
		parts[len(parts)-1] += " (" + FormatNumber(replaceableCount) + " in git or rebuildable)"
	}
	if folds := cached.Fold(0); len(folds) == 1 {
		parts = append(parts, FormatFold(folds[0]))
	} else if len(folds) > 1 {
		parts = append(parts, FormatCount(len(cached), "dependency or cache file"))
	}
	parts.addIf(len(parts) == 0, "no change")
	parts.addIf(group.IsUndone(), "undone")
	parts.addIf(group.IsPartlyUndone(), "partly undone")
	return strings.Join(parts, ", ")
}
