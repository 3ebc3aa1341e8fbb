package browse

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
)

func (m *model) handleKey(key tea.KeyPressMsg) tea.Cmd {
	name := key.String()
	switch {
	case m.mode == modeBusy:
		if name == "ctrl+c" || name == "esc" {
			m.cancelAction()
		}
		return nil
	case name == "ctrl+c":
		return tea.Quit
	case m.mode == modeSearch:
		return m.handleSearchKey(key)
	case m.mode == modeConfirmRestore && (name == "y" || name == "f") && m.root != nil:
		return m.startRestore(name == "f")
	case m.mode == modeConfirmUndo:
		return m.handleUndoKey(name)
	case m.mode == modeConfirmRestore:
		m.mode = modeBrowse
		if m.isImplicitSelection && m.root != nil {
			m.root.setSelected(false)
		}
		return nil
	}
	m.status = line{}
	if step, isMove := getCursorStep(name, m.computeLayout().rows[m.focus]); isMove {
		return m.moveCursor(step)
	}
	return m.handleCommandKey(name)
}

// getCursorStep returns the number of rows by which the key name moves in a pane of rowCount rows.
func getCursorStep(name string, rowCount int) (step int, isMove bool) {
	page := max(1, rowCount-1)
	step, isMove = map[string]int{
		"up": -1, "k": -1, "down": 1, "j": 1, "pgup": -page, "pgdown": page,
		"home": -math.MaxInt32, "g": -math.MaxInt32, "end": math.MaxInt32 / 2, "G": math.MaxInt32 / 2,
	}[name]
	return step, isMove
}

func (m *model) handleCommandKey(name string) tea.Cmd {
	switch name {
	case "q":
		return tea.Quit
	case "tab":
		m.focus = (m.focus + 1) % paneCount
	case "shift+tab":
		m.focus = (m.focus + paneCount - 1) % paneCount
	case "enter", "right", "l":
		m.expandOrFocusNext()
	case "left", "h":
		return m.collapseOrFocusPrevious()
	case "esc":
		if m.focus == paneItems && m.listing.query != "" {
			return m.applySearch("")
		}
		m.focus = max(m.focus-1, 0)
	case "space":
		if n := m.getTargetNode(); n != nil {
			n.toggleSelection()
			if m.focus == paneFiles && !n.isDirectory() {
				return m.moveCursor(1)
			}
		}
	case "/":
		m.mode, m.searchInput = modeSearch, ""
	case "a":
		m.listing.showAll = !m.listing.showAll || m.isReviewShown()
		m.listing.isReview, m.root = false, nil
		return m.reload()
	case "t":
		return m.setListing(listing{isReview: !m.isReviewShown()})
	case "u":
		return m.planUndo()
	case "r":
		m.confirmRestore()
	}
	return nil
}

func (m *model) handleSearchKey(key tea.KeyPressMsg) tea.Cmd {
	switch key.String() {
	case "enter":
		m.mode = modeBrowse
		return m.applySearch(strings.TrimSpace(m.searchInput))
	case "esc":
		m.mode = modeBrowse
	case "backspace":
		_, n := utf8.DecodeLastRuneInString(m.searchInput)
		m.searchInput = m.searchInput[:len(m.searchInput)-n]
	case "ctrl+u":
		m.searchInput = ""
	default:
		m.searchInput += key.Text
	}
	return nil
}

func (m *model) applySearch(query string) tea.Cmd {
	return m.setListing(listing{query: query, showAll: m.listing.showAll})
}

func (m *model) moveCursor(step int) tea.Cmd {
	last := [paneCount]int{len(m.items) - 1, len(m.rows) - 1,
		len(m.preview) - m.computeLayout().rows[panePreview]}[m.focus]
	previous := m.cursor[m.focus]
	m.cursor[m.focus] = max(0, min(previous+step, last))
	switch {
	case m.cursor[m.focus] == previous || m.focus == panePreview:
		return nil
	case m.focus == paneFiles:
		return m.loadPreview()
	}
	return m.loadTree()
}

func (m *model) expandOrFocusNext() {
	current := m.getCurrentItem()
	if m.focus == paneItems && current != nil && len(current.children) > 0 && !m.isTurnExpanded[current.id] {
		m.isTurnExpanded[current.id] = true
		m.updateVisibleItems()
		return
	}
	if n := m.getCurrentNode(); m.focus == paneFiles && m.root != nil && n != nil && len(n.children) > 0 {
		n.isExpanded = true
		m.rows = m.root.appendVisibleRows(nil)
		return
	}
	m.focus = min(m.focus+1, panePreview)
}

func (m *model) collapseOrFocusPrevious() tea.Cmd {
	switch n, current := m.getCurrentNode(), m.getCurrentItem(); {
	case m.focus == paneItems && current != nil && current.parent != nil:
		return m.moveCursor(slices.Index(m.items, current.parent) - m.cursor[paneItems])
	case m.focus == paneItems && current != nil:
		delete(m.isTurnExpanded, current.id)
		m.updateVisibleItems()
	case m.focus != paneFiles || n == nil || m.root == nil:
		m.focus = max(m.focus-1, 0)
	case n.isExpanded && len(n.children) > 0:
		n.isExpanded = false
		m.rows = m.root.appendVisibleRows(nil)
	case n.parent != m.root:
		return m.moveCursor(slices.Index(m.rows, n.parent) - m.cursor[paneFiles])
	default:
		m.focus = paneItems
	}
	return nil
}

// getTargetNode returns the node under the cursor: a file, a directory or the whole item.
func (m *model) getTargetNode() *node {
	if m.focus == paneItems || m.root == nil {
		return m.root
	}
	return m.getCurrentNode()
}
