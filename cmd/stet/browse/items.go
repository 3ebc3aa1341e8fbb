package browse

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"stet/cmd/stet/ui"
	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/review"
)

// itemKind is what a row of the top pane stands for.
type itemKind int

const (
	itemTransaction itemKind = iota
	itemTurn
	itemOnlyCopies
	itemExternalChanges
	itemNote
)

// item is a row of the top pane.
type item struct {
	kind     itemKind
	id       string           // of the transaction or the turn
	summary  *history.Summary // of a transaction
	changes  review.Changes   // of the other kinds
	label    line             // of the other kinds
	details  string           // of a turn: its net change
	parent   *item
	children []*item // the tool calls of a turn
	// pathFilter is the text that a path must contain to be listed, if a search matched the item only by its paths.
	pathFilter string
}

// isSame reports whether other, which may be nil or from another reading of the history, stands for the same thing.
func (i *item) isSame(other *item) bool {
	return other != nil && i.kind == other.kind && i.id == other.id
}

// listing selects what the top pane lists.
type listing struct {
	isReview bool
	query    string // of the transactions
	showAll  bool
}

// itemsMsg is the result of reading a listing.
type itemsMsg struct {
	listing  listing
	title    string
	items    []*item
	comparer *review.Comparer // nil unless the items are a review
	err      error
}

// readItems reads what selected lists. If there is nothing to review, it lists the transactions instead.
func (h History) readItems(selected listing) tea.Msg {
	if selected.isReview {
		result, options, err := h.Review()
		if result != nil {
			return itemsMsg{
				listing: selected, title: ui.Escape(ui.FormatReviewTitle(result, options)), err: err,
				items: listReviewItems(result, options), comparer: h.Reviewer.NewComparer(result.Start),
			}
		}
	}
	items, err := h.findTransactions(selected)
	title := ui.FormatCount(len(items), "transaction")
	if selected.query != "" {
		title += " with " + ui.Quote(selected.query)
	}
	return itemsMsg{listing: selected, title: title, items: items, err: err}
}

func containsFold[S ~string](text S, query string) bool {
	return strings.Contains(strings.ToLower(string(text)), strings.ToLower(query))
}

func newTransactionItem(summary *history.Summary) *item {
	return &item{kind: itemTransaction, id: string(summary.ID), summary: summary}
}

// findTransactions returns the transactions whose ID, command or paths contain the query.
func (h History) findTransactions(selected listing) (items []*item, _ error) {
	all, readErr := h.Read()
	query := selected.query
	matchesPath := func(path format.Path) bool { return containsFold(path, query) }
	for _, summary := range all {
		if !selected.showAll && !summary.IsNotable() {
			continue
		}
		next := newTransactionItem(summary)
		if query == "" || containsFold(ui.FormatCommand(summary), query) || strings.HasPrefix(next.id, query) {
			items = append(items, next)
			continue
		}
		for _, err := range history.NewReader(h.Workspace).ScanMatches(history.Summaries{summary}, nil, matchesPath) {
			if err == nil {
				next.pathFilter = query
				items = append(items, next)
			}
			break
		}
	}
	return items, readErr
}

// listReviewItems returns the only copies, the changes outside the project, and then the turns, newest first.
func listReviewItems(result *review.Review, options ui.ReviewOptions) (items []*item) {
	addSection := func(kind itemKind, style ui.Style, title string, changes review.Changes) {
		if len(changes) > 0 {
			label := line{style, title + " (" + ui.FormatNumber(len(changes)) + ")"}
			items = append(items, &item{kind: kind, label: label, changes: changes})
		}
	}
	onlyCopies := result.Changes.ListOnlyCopies()
	addSection(itemOnlyCopies, ui.Red, "Only copy lost", onlyCopies)
	for style, text := range ui.FormatVerdict(result, options, len(onlyCopies)) {
		items = append(items, &item{kind: itemNote, id: text, label: line{style, text}})
	}
	addSection(itemExternalChanges, ui.Yellow, "Outside the project", ui.ListExternalChanges(result.Changes))
	for _, group := range slices.Backward(result.Groups) {
		if group.Turn.ID == "" {
			items = append(items, newTransactionItem(group.Txns[0]))
		} else {
			items = append(items, newTurnItem(result, group))
		}
	}
	return items
}

func newTurnItem(result *review.Review, group *review.Group) *item {
	turn := &item{
		kind: itemTurn, id: string(group.Turn.ID), changes: group.Changes, details: ui.FormatNetChange(result, group),
	}
	turn.label.text = turn.id + "  "
	if group.Turn.Number > 0 {
		turn.label.text += strconv.Itoa(group.Turn.Number) + "  "
	}
	turn.label.text += ui.Escape(`"` + cmp.Or(group.Turn.Prompt, "...") + `"`)
	refusedCount := 0
	for _, summary := range slices.Backward(group.Txns) {
		refusedCount += summary.Refused
		if summary.IsNotable() || summary.CountChanges() > summary.AgentState {
			call := newTransactionItem(summary)
			call.parent = turn
			turn.children = append(turn.children, call)
		}
	}
	if refusedCount > 0 {
		turn.details += ", " + ui.FormatNumber(refusedCount) + " refused"
	}
	if group.IsUndone() {
		turn.label.style = ui.Faint
	}
	return turn
}
