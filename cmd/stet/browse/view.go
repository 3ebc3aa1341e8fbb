package browse

import (
	"strings"

	tea "charm.land/bubbletea/v2"

	"stet/cmd/stet/ui"
	"stet/engine/format"
	"stet/engine/history"
)

// Below sideBySideWidth, only one of the file and preview panes is shown. Below minWidth or minHeight, no pane is.
const (
	sideBySideWidth     = 70
	minWidth, minHeight = 30, 8
)

// layout is the size of each pane, excluding its title.
type layout struct{ rows, columns [paneCount]int }

func (m *model) computeLayout() layout {
	height := m.height - 3 // two titles and the footer
	top := max(1, min(len(m.items), height/3))
	l := layout{[paneCount]int{top, height - top, height - top}, [paneCount]int{m.width, m.width, m.width}}
	if m.width >= sideBySideWidth {
		l.columns[paneFiles] = min(m.width*45/100, 60)
		l.columns[panePreview] = m.width - l.columns[paneFiles] - 1
	}
	return l
}

func (m *model) View() tea.View {
	v := tea.NewView("The window is too small. Enlarge it, or press q.")
	v.AltScreen = true
	if m.width < minWidth || m.height < minHeight {
		return v
	}
	l := m.computeLayout()
	screen := m.renderPane(l, paneItems, m.formatTitle(), m.renderItems(l))
	if m.mode == modeConfirmUndo {
		screen = append(screen, m.renderUndoPlan(l)...)
	} else {
		screen = append(screen, m.renderFilesAndPreview(l)...)
	}
	footer := m.renderFooter()
	v.SetContent(strings.Join(append(screen,
		m.console.ApplyStyle(footer.style, ui.FitWidth(footer.text, m.width, ui.TruncateEnd))), "\n"))
	return v
}

func (m *model) renderFilesAndPreview(l layout) []string {
	title := "Kept (-) and now (+)"
	if m.showsNetChanges() {
		title = "Before (-) and after (+)"
	}
	files := m.renderPane(l, paneFiles, "Files", m.renderFiles(l))
	preview := m.renderPane(l, panePreview, title, m.preview[min(m.cursor[panePreview], len(m.preview)):])
	switch {
	case m.width >= sideBySideWidth:
		for i := range files {
			files[i] += m.console.ApplyStyle(ui.Faint, "│") + preview[i]
		}
	case m.focus == panePreview:
		return preview
	}
	return files
}

// renderUndoPlan returns the plan, which takes the space of the file and preview panes.
func (m *model) renderUndoPlan(l layout) []string {
	l.columns[panePreview] = m.width
	var lines []line
	for _, text := range m.undoPlan.Lines[m.planOffset:] {
		lines = append(lines, line{ui.Plain, ui.Escape(text)})
	}
	title := "Plan"
	if len(m.undoPlan.Lines) > l.rows[panePreview] {
		title += " (↑↓ scroll)"
	}
	return m.renderPane(l, panePreview, title, lines)
}

// renderPane returns the title and lines of pane p, padded to its size.
func (m *model) renderPane(l layout, p pane, title string, lines []line) []string {
	style, stroke := ui.Faint, "─"
	if p == m.focus {
		style, stroke = ui.Bold, "━"
	}
	rendered := []string{m.console.ApplyStyle(style, ui.FormatSeparator(stroke, title, l.columns[p]))}
	for i := range l.rows[p] {
		var next line
		if i < len(lines) {
			next = lines[i]
		}
		rendered = append(rendered, m.console.ApplyStyle(next.style,
			ui.FitWidth(next.text, l.columns[p], ui.TruncateEnd)))
	}
	return rendered
}

func (m *model) formatTitle() string {
	if m.result == nil {
		return ui.Escape(m.Root)
	}
	return m.result.title + " in " + ui.Escape(m.Root)
}

// renderVisibleRows returns the visible rows of a list, with the cursor near the middle.
func (m *model) renderVisibleRows(l layout, p pane, count int, row func(int) line) (lines []line) {
	first := max(0, min(m.cursor[p]-l.rows[p]/2, count-l.rows[p]))
	for i := first; i < min(count, first+l.rows[p]); i++ {
		next, pointer := row(i), "  "
		if i == m.cursor[p] {
			pointer = "> "
			if p == m.focus {
				next.style = ui.Reverse
			}
		}
		lines = append(lines, line{next.style, pointer + next.text})
	}
	return lines
}

func (m *model) renderItems(l layout) []line {
	switch {
	case m.result == nil:
		return []line{{ui.Faint, "  Reading..."}}
	case len(m.items) == 0 && m.listing.query != "":
		return []line{{ui.Plain, "  Nothing matches. Esc ends the search."}}
	case len(m.items) == 0:
		return []line{{ui.Plain, "  Nothing has been destroyed. Press a for the other changes."}}
	}
	return m.renderVisibleRows(l, paneItems, len(m.items), func(i int) line {
		switch current := m.items[i]; current.kind {
		case itemTransaction:
			return m.renderTransaction(current)
		case itemTurn:
			return m.renderTurn(current)
		default:
			return current.label
		}
	})
}

func (m *model) renderTransaction(current *item) line {
	summary := current.summary
	text := current.id + "  " + ui.FitWidth(ui.FormatAge(summary.Time.Std()), 13, ui.TruncateEnd)
	if current.parent != nil {
		text = "    " + current.id + "  "
	}
	text += ui.FitWidth(ui.FormatCaptures(summary), max(22, m.width/4), ui.TruncateEnd) + "  "
	if notes := ui.FormatNotes(summary); notes != "" {
		text += "[" + notes + "] "
	}
	return line{ui.GetRowStyle(summary), ui.Escape(text + ui.FormatCommand(summary))}
}

func (m *model) renderTurn(turn *item) line {
	const maxLabelWidth = 80
	arrow := "▸ "
	if len(turn.children) == 0 {
		arrow = "  "
	} else if m.isTurnExpanded[turn.id] {
		arrow = "▾ "
	}
	label := ui.FitWidth(arrow+turn.label.text, min(m.width*55/100, maxLabelWidth), ui.TruncateEnd)
	return line{turn.label.style, label + "  " + ui.Escape(turn.details)}
}

func (m *model) renderFiles(l layout) []line {
	if m.root == nil && m.getCurrentItem() != nil {
		return []line{{ui.Faint, "  Reading..."}}
	}
	return m.renderVisibleRows(l, paneFiles, len(m.rows), func(i int) line {
		n := m.rows[i]
		checkbox, arrow, style := "[ ] ", "", ui.Plain
		switch {
		case n.captureCount == 0:
			checkbox, style = "    ", ui.Faint
		case n.selectedCount == n.captureCount:
			checkbox, style = "[x] ", ui.Green
		case n.selectedCount > 0:
			checkbox = "[-] "
		case n.onlyCopyCount > 0:
			style = ui.Red
		}
		if len(n.children) > 0 && !n.isExpanded {
			arrow = " ▸"
		}
		indent := strings.Repeat("  ", min(n.depth-1, l.columns[paneFiles]/8))
		name := checkbox + indent + ui.Escape(ui.FormatPath(format.Path(n.path.Base()), n.isDirectory())) + arrow
		note := " " + n.describeChange() + " "
		return line{style, ui.FitWidth(name, l.columns[paneFiles]-2-len(note), ui.TruncateEnd) + note}
	})
}

// describeChange returns a short label for the node's change.
func (n *node) describeChange() string {
	switch change := n.change; {
	case (len(n.children) > 0 || n.isTruncated) && n.fileCount > 0:
		return ui.FormatCount(n.fileCount, "file")
	case change == nil:
		return ""
	case n.netChange != nil:
		return ui.FormatVerb(n.netChange)
	case change.Shrinkage == history.Emptied:
		return "emptied"
	case change.Shrinkage == history.Shrunk:
		return "shrank"
	case change.Op == format.OpUnlink || change.Op == format.OpRmdir:
		return "deleted"
	case change.Op.IsDestructive():
		return "overwritten"
	default:
		return ui.Escape(change.Op)
	}
}

func (m *model) renderFooter() line {
	switch {
	case m.mode == modeSearch:
		return line{ui.Plain, "Search paths and commands: " + ui.Escape(m.searchInput) + "█"}
	case m.mode == modeConfirmUndo && m.undoPlan.Counts == "":
		return line{ui.Yellow, "Nothing can be undone. Press any key."}
	case m.mode == modeConfirmUndo:
		counts := m.undoPlan.Counts
		if m.undoPlan.SkippedCount > 0 {
			counts += ", skip " + ui.FormatNumber(m.undoPlan.SkippedCount)
		}
		return line{ui.Yellow, "Undo (" + counts + ")?  y yes  n cancel"}
	case m.mode == modeConfirmRestore && m.root != nil:
		nodes, files := m.getSelection()
		description := ui.FormatCount(files, "file")
		if files == 0 {
			description = ui.FormatCount(len(nodes), "directory")
		}
		return line{ui.Yellow, "Restore " + description + "?  y if missing  f replace too (undoable)  n cancel"}
	case m.status.text != "":
		return m.status
	}
	const keys = "q quit  tab pane  space select  r restore  u undo  / search  "
	if m.isReviewShown() {
		return line{ui.Faint, keys + "t transactions"}
	}
	return line{ui.Faint, keys + "a all  t review"}
}
