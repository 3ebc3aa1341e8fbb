package browse

import (
	"context"
	"errors"
	"strings"

	tea "charm.land/bubbletea/v2"

	"stet/cmd/stet/ui"
	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/review"
	"stet/engine/rewind"
	"stet/engine/store"
)

// History is the workspace history that the interface displays and restores from.
type History struct {
	Workspace *store.Workspace
	Root      string
	// Read returns the current transactions.
	Read func() (history.Summaries, error)
	// Review returns the review of the latest session, or nil if there is none.
	Review   func() (*review.Review, ui.ReviewOptions, error)
	Reviewer *review.Reviewer
	// Restore performs a request, and returns a one-line result.
	Restore func(context.Context, rewind.RestoreRequest, func(store.Progress)) (string, error)
	// PlanUndo returns what a request would change.
	PlanUndo func(context.Context, rewind.UndoRequest, func(store.Progress)) (UndoPlan, error)
	// Undo performs the request of a plan, and returns a one-line result.
	Undo func(context.Context, rewind.UndoRequest, func(store.Progress)) (string, error)
}

// Run shows the interface until the user quits, and returns the result line of each restore and undo.
func Run(console *ui.Console, h History) ([]string, error) {
	m := &model{History: h, console: console, listing: listing{isReview: true}, isTurnExpanded: map[string]bool{}}
	program := tea.NewProgram(m)
	m.send = program.Send
	_, err := program.Run()
	return m.outcomes, err
}

// Results of background commands. Each identifies its request, so that a stale result can be discarded.
type (
	treeMsg struct {
		item *item
		root *node
		err  error
	}
	previewMsg struct {
		node  *node
		lines []line
	}
)

// line is a line of the preview, escaped.
type line struct {
	style ui.Style
	text  string
}

func (h History) buildTree(ctx context.Context, source *item, showAll bool) tea.Msg {
	msg := treeMsg{item: source, root: &node{isExpanded: true}}
	nodes := map[format.Path]*node{".": msg.root}
	if source.kind != itemTransaction {
		for _, change := range source.changes {
			insertNetChange(nodes, change)
		}
		msg.root.finalizeTree()
		return msg
	}
	summary, query := source.summary, source.pathFilter
	isTruncated := query == "" && summary.CountChanges()+summary.Housekeeping > maxListedEntries
	for change, err := range history.NewReader(h.Workspace).ScanTransaction(summary) {
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil:
			msg.err = errors.Join(msg.err, err)
		case change.Path != "" && change.Path != "." && (showAll || !change.Housekeeping) &&
			(containsFold(change.Path, query) || containsFold(change.From, query)):
			insertChange(nodes, change, isTruncated)
		}
	}
	msg.root.finalizeTree()
	return msg
}

// buildPreview describes n. Unless comparer is nil, it compares the versions before and after a net change; otherwise
// it compares the captured version with the current file.
func (h History) buildPreview(n *node, comparer *review.Comparer) tea.Msg {
	msg := previewMsg{node: n}
	addLine := func(style ui.Style, text string) { msg.lines = append(msg.lines, line{style, ui.Escape(text)}) }
	addDifference := func(d history.Difference, err error, equalText string) {
		if err != nil {
			addLine(ui.Red, err.Error())
			return
		}
		for style, text := range ui.FormatDiff(n.path, d) {
			msg.lines = append(msg.lines, line{style, strings.ReplaceAll(ui.EscapeLine(text), "\t", "    ")})
		}
		if d.IsEqual {
			addLine(ui.Green, equalText)
		}
	}
	if n.netChange != nil && n.netChange.From != "" {
		addLine(ui.Bold, "renamed from "+string(n.netChange.From))
	}
	switch change := n.change; {
	case len(n.children) > 0 || change == nil || n.isTruncated || n.netChange != nil && n.netChange.IsDirectory():
		addLine(ui.Bold, ui.FormatPath(n.path, true))
		addLine(ui.Plain, ui.FormatCount(n.fileCount, "file")+" captured, "+ui.FormatBytes(n.bytes))
		if n.isTruncated {
			addLine(ui.Faint, "Too many to list; / finds one by name.")
		}
	case n.netChange != nil && comparer != nil:
		d, err := comparer.Compare(n.netChange)
		addDifference(d, err, "Its content is unchanged.")
	case change.Refusal != nil:
		addLine(ui.Yellow, "refused: "+string(change.Refusal.Action))
		addLine(ui.Plain, string(change.Refusal.Rule))
		addLine(ui.Plain, string(change.Refusal.OverrideHint))
	case !change.Op.IsDestructive():
		addLine(ui.Plain, string(change.Op)+" "+ui.FormatEntryNotes(*change))
		addLine(ui.Faint, "Nothing was lost; `stet undo "+string(change.Txn)+"` reverses it.")
	default:
		d, err := h.compareWithLive(n)
		addDifference(d, err, "It is the same now as when it was captured.")
	}
	return msg
}

func (h History) compareWithLive(n *node) (history.Difference, error) {
	v, err := history.NewReader(h.Workspace).OpenCaptured(n.change.Entry)
	if err != nil {
		return history.Difference{}, err
	}
	return history.CompareWithLive(v, n.path.In(h.Root))
}
