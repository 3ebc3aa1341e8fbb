package ui

import (
	"cmp"
	"fmt"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/review"
	"stet/platform/pathutil"
)

// These limits keep a review on one screen.
const (
	maxOnlyCopyRows = 10
	maxSectionRows  = 5
	maxGroupRows    = 12
	maxLabelWidth   = 60
)

// ReviewOptions describe what a review is of, and how to print it.
type ReviewOptions struct {
	Session        format.SessionID // empty for a period
	Turn           format.TurnID    // empty unless the review is of one turn
	RestoreCommand string           // restores the only copies
	ShowsAll       bool
	HasReadErrors  bool
}

type reviewPrinter struct {
	console *Console
	review  *review.Review
	options ReviewOptions
	turns   map[format.TurnID]history.Turn
}

func newReviewPrinter(result *review.Review, options ReviewOptions) reviewPrinter {
	p := reviewPrinter{review: result, options: options, turns: map[format.TurnID]history.Turn{}}
	for _, group := range result.Groups {
		p.turns[group.Turn.ID] = group.Turn
	}
	delete(p.turns, "")
	return p
}

// FormatReviewTitle returns the first line of a review, not escaped.
func FormatReviewTitle(result *review.Review, options ReviewOptions) string {
	return newReviewPrinter(result, options).formatTitle()
}

// PrintReview prints the only copies that were lost, the changes outside the project, the refusals and the turns.
func (c *Console) PrintReview(result *review.Review, options ReviewOptions) {
	p := newReviewPrinter(result, options)
	p.console = c
	c.PrintLine(Bold, p.formatTitle())
	onlyCopies := result.Changes.ListOnlyCopies()
	for style, text := range FormatVerdict(result, options, len(onlyCopies)) {
		c.PrintLine(style, text)
	}
	p.printChanges("Only copy lost", Red, onlyCopies, maxOnlyCopyRows)
	p.printChanges("Outside the project", Yellow, ListExternalChanges(result.Changes), maxSectionRows)
	p.printRefusals()
	p.printGroups()
	if slices.ContainsFunc(onlyCopies, func(change *review.Change) bool { return change.Loss.Capture.Removal == "" }) {
		c.PrintLine(Plain, "Get the only copies back: "+options.RestoreCommand)
	}
}

func (p reviewPrinter) formatTitle() string {
	var parts phraseList
	groups := p.review.Groups
	if index := slices.IndexFunc(groups, func(group *review.Group) bool { return group.Turn.Agent != "" }); index >= 0 {
		parts = append(parts, string(groups[index].Turn.Agent))
	}
	switch {
	case p.options.Turn != "":
		parts = append(parts, "session "+string(p.options.Session))
	case len(p.turns) > 0:
		parts = append(parts, FormatCount(len(p.turns), "turn"))
	default:
		parts = append(parts, FormatCount(len(groups), "command"))
	}
	parts = append(parts, formatDuration(time.Duration(p.review.End-p.review.Start)))
	details := strings.Join(parts, ", ")
	switch {
	case p.options.Turn != "":
		return "Turn " + string(p.options.Turn) + ": " + details
	case p.options.Session != "":
		return "Session " + string(p.options.Session) + ": " + details
	case p.review.Start == 0:
		return "Nothing has been recorded in that period"
	}
	return "Since " + FormatTime(p.review.Start.Std()) + ": " + details
}

func formatDuration(duration time.Duration) string {
	switch minutes := int(duration.Minutes()); {
	case minutes == 0:
		return fmt.Sprintf("%d s", int(duration.Seconds()))
	case minutes < 60:
		return fmt.Sprintf("%d min", minutes)
	default:
		return fmt.Sprintf("%d h %d min", minutes/60, minutes%60)
	}
}

// FormatVerdict yields what the review cannot know or, if it is complete, that nothing was lost.
func FormatVerdict(result *review.Review, options ReviewOptions, onlyCopyCount int) iter.Seq2[Style, string] {
	var gaps phraseList
	gaps.addIf(result.UnseenCount > 0,
		FormatCount(result.UnseenCount, "call")+" went through unseen, and may have destroyed files")
	gaps.addIf(result.RemovedCount > 0,
		"content of "+FormatCount(result.RemovedCount, "transaction")+" has expired or is otherwise not in the store")
	gaps.addIf(options.HasReadErrors, "part of the history could not be read")
	return func(yield func(Style, string) bool) {
		for _, gap := range gaps {
			if !yield(Yellow, "Incomplete: "+gap) {
				return
			}
		}
		if len(gaps) == 0 && onlyCopyCount == 0 && result.Start != 0 {
			yield(Green, "Nothing unique was lost")
		}
	}
}

// ListExternalChanges returns the changes outside the workspace: those of existing files, then new files, then caches.
func ListExternalChanges(changes review.Changes) review.Changes {
	getRank := func(change *review.Change) int {
		switch {
		case change.CacheDirectory != "":
			return 2
		case change.Status == review.Added:
			return 1
		}
		return 0
	}
	changes = changes.Filter(func(change *review.Change) bool {
		return change.Path.IsExternal() || change.From.IsExternal()
	})
	slices.SortStableFunc(changes, func(a, b *review.Change) int { return cmp.Compare(getRank(a), getRank(b)) })
	return changes
}

func (p reviewPrinter) printChanges(title string, style Style, changes review.Changes, maxRows int) {
	if len(changes) == 0 {
		return
	}
	p.console.PrintLine(style, fmt.Sprintf("%s (%s)", title, FormatNumber(len(changes))))
	if p.options.ShowsAll {
		maxRows = len(changes)
	}
	folded := changes.Fold(maxRows)
	var rows [][]string
	for _, fold := range folded[:min(len(folded), maxRows)] {
		rows = append(rows, p.formatFold(fold))
	}
	p.printRows(rows, NoTruncate, TruncateStart, NoTruncate, NoTruncate, TruncateEnd, NoTruncate)
	omittedCount := 0
	for _, fold := range folded[len(rows):] {
		omittedCount += len(fold.Changes)
	}
	p.printOmitted(omittedCount, "more")
}

func (p reviewPrinter) formatFold(fold review.Fold) []string {
	first := fold.Changes[0]
	verb, path, note := FormatVerb(first), FormatFold(fold), ""
	var byteCount int64
	for _, change := range fold.Changes {
		byteCount += change.Size()
		if FormatVerb(change) != verb {
			verb = "changed"
		}
		if change.IsOnlyCopy() && change.Loss.Capture.Removal != "" {
			note = "not in the store: " + change.Loss.Capture.Removal.Label()
		} else if change.IsOnlyCopy() && change.IsReplacedByMove() {
			note = "restore needs --force or --to"
		}
	}
	cause := first.Cause()
	if cause.Summary.IsFullyUndone() && !first.IsOnlyCopy() {
		note = "undone"
	}
	if len(fold.Changes) == 1 && first.From != "" {
		path = abbreviateHome(first.From) + " -> " + path
	}
	return []string{verb, path, FormatBytes(byteCount), p.formatTurn(cause.Summary), formatCause(cause), note}
}

// FormatFold returns the path of a single change, or a directory with its number of changes.
func FormatFold(fold review.Fold) string {
	path := format.Path(abbreviateHome(fold.Path))
	if len(fold.Changes) == 1 {
		return FormatPath(path, fold.Changes[0].IsDirectory())
	}
	return FormatPath(path, true) + " (" + FormatCount(len(fold.Changes), "file") + ")"
}

// abbreviateHome returns path with ~ for the home directory.
func abbreviateHome(path format.Path) string {
	home, err := os.UserHomeDir()
	if err != nil || !path.IsExternal() {
		return string(path)
	}
	if relativePath := format.PathOf(pathutil.Canonical(home), string(path)); !relativePath.IsExternal() {
		return strings.TrimSuffix("~/"+string(relativePath), "/.")
	}
	return string(path)
}

// FormatVerb returns one word for change, such as "replaced".
func FormatVerb(change *review.Change) string {
	switch {
	case change.IsAppend():
		return "appended"
	case (change.Status == review.Modified || change.Status == review.Renamed) && change.Loss != nil:
		return "replaced"
	}
	return string(change.Status)
}

// formatCause returns the command that made entry.
func formatCause(entry *history.Change) string {
	summary := entry.Summary
	if summary.Role != format.RoleToolCall && summary.Role != format.RoleAgent {
		summary = summary.WithProcess(entry.Caller)
	}
	var paths history.PathPrefixSet
	paths.Add(entry.Path, false)
	return truncateLabel(FormatCommandAt(summary, paths))
}

func truncateLabel(text string) string { return ansi.Truncate(Escape(text), maxLabelWidth, "…") }

func (p reviewPrinter) formatTurn(summary *history.Summary) string {
	switch turn := p.turns[summary.Turn]; {
	case turn.ID == "":
		return ""
	case turn.Number == 0 || p.options.Session == "":
		return "turn " + string(turn.ID)
	default:
		return "turn " + strconv.Itoa(turn.Number)
	}
}

// printRefusals prints one row for each command that was refused something.
func (p reviewPrinter) printRefusals() {
	var rows [][]string
	for _, refusal := range p.review.ListRefusedCommands() {
		rows = append(rows, []string{formatCause(refusal), p.formatTurn(refusal.Summary), abbreviateHome(refusal.Path)})
	}
	if len(rows) == 0 {
		return
	}
	p.console.PrintLine(Yellow, fmt.Sprintf("Refused (%s)", FormatNumber(len(rows))))
	shownCount := len(rows)
	if !p.options.ShowsAll {
		shownCount = min(shownCount, maxSectionRows)
	}
	p.printRows(rows[:shownCount], TruncateEnd, NoTruncate, TruncateStart)
	p.printOmitted(len(rows)-shownCount, "more")
}

func (p reviewPrinter) printOmitted(count int, adjective string) {
	if count > 0 {
		p.console.PrintLine(Faint, fmt.Sprintf("  ... %s %s; --all shows them", FormatNumber(count), adjective))
	}
}

// printRows prints indented, aligned rows. Only a terminal truncates them.
func (p reviewPrinter) printRows(rows [][]string, overflows ...Overflow) {
	table := &Table{console: p.console, widths: make([]int, len(overflows))}
	excess := -p.console.getWidth()
	for column, overflow := range overflows {
		table.columns = append(table.columns, Column{Overflow: overflow})
		for _, cells := range rows {
			cells[column] = Escape(cells[column])
			table.widths[column] = max(table.widths[column], ansi.StringWidth(cells[column]))
		}
		if table.widths[column] > 0 {
			excess += table.widths[column] + len(columnGap)
		}
	}
	if p.console.IsTerminal() {
		excess = table.shrinkColumns(excess, 2*preferredColumnWidth, TruncateEnd)
		table.shrinkColumns(excess, minColumnWidth, TruncateEnd, TruncateStart, TruncateDeferred)
	}
	for _, cells := range rows {
		_, _ = p.console.Out.WriteString(columnGap)
		table.printRow(row{cells: cells})
	}
}
