package browse

import (
	"context"
	"slices"

	tea "charm.land/bubbletea/v2"

	"stet/cmd/stet/ui"
	"stet/engine/review"
	"stet/engine/store"
)

// pane is a part of the screen that can have the focus.
type pane int

const (
	paneItems pane = iota
	paneFiles
	panePreview
	paneCount
)

// mode determines how a key is handled.
type mode int

const (
	modeBrowse mode = iota
	modeSearch
	modeConfirmRestore
	modeConfirmUndo
	modeBusy // a restore, an undo or its plan is in progress
)

type model struct {
	History
	console       *ui.Console
	send          func(tea.Msg)
	width, height int

	focus       pane
	cursor      [paneCount]int
	mode        mode
	searchInput string // the search, while it is being typed
	listing     listing
	status      line

	result         *itemsMsg       // nil while it is being read
	items          []*item         // the visible rows of result
	isTurnExpanded map[string]bool // by ID
	root           *node           // nil while it is being read
	rows           []*node
	preview        []line

	cancelTree, cancelAction context.CancelFunc
	isImplicitSelection      bool // the node under the cursor is selected for one restore only
	undoPlan                 UndoPlan
	planOffset               int // the first visible line of undoPlan
	outcomes                 []string
}

func (m *model) Init() tea.Cmd { return m.reload() }

func (m *model) reload() tea.Cmd {
	h, selected := m.History, m.listing
	return func() tea.Msg { return h.readItems(selected) }
}

// setListing empties the panes, and reads selected.
func (m *model) setListing(selected listing) tea.Cmd {
	m.listing, m.result, m.items, m.focus = selected, nil, nil, paneItems
	return tea.Batch(m.loadTree(), m.reload())
}

// isReviewShown reports whether the top pane has a review, as opposed to the list of transactions.
func (m *model) isReviewShown() bool { return m.result != nil && m.result.comparer != nil }

// updateVisibleItems lists the items and the tool calls of the expanded turns.
func (m *model) updateVisibleItems() {
	m.items = nil
	for _, next := range m.result.items {
		m.items = append(m.items, next)
		if m.isTurnExpanded[next.id] {
			m.items = append(m.items, next.children...)
		}
	}
}

func getElement[T any](list []*T, i int) *T {
	if i < len(list) {
		return list[i]
	}
	return nil
}

func (m *model) getCurrentItem() *item { return getElement(m.items, m.cursor[paneItems]) }
func (m *model) getCurrentNode() *node { return getElement(m.rows, m.cursor[paneFiles]) }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case tea.KeyPressMsg:
		cmd = m.handleKey(msg)
	case tea.PasteMsg:
		if m.mode == modeSearch {
			m.searchInput += msg.Content
		}
	case store.Progress:
		counts := ui.FormatNumber(msg.Done) + " of " + ui.FormatNumber(msg.Total)
		m.status = line{ui.Plain, ui.Escape(msg.Task) + " " + counts}
	case itemsMsg:
		cmd = m.handleItems(msg)
	case treeMsg:
		if msg.item == m.getCurrentItem() {
			m.root, m.rows = msg.root, msg.root.appendVisibleRows(nil)
			m.showError(msg.err)
			cmd = m.loadPreview()
		}
	case previewMsg:
		if msg.node == m.getCurrentNode() {
			m.preview = msg.lines
		}
	case undoPlanMsg:
		m.handleUndoPlan(msg)
	case completedMsg:
		cmd = m.handleCompletion(msg)
	}
	return m, cmd
}

func (m *model) showError(err error) {
	if err != nil {
		m.status = line{ui.Red, ui.Escape(err.Error())}
	}
}

// handleItems keeps the cursor on its item. The tree of a transaction keeps its expansion and selection; that of a
// review may have changed.
func (m *model) handleItems(msg itemsMsg) tea.Cmd {
	if msg.listing != m.listing {
		return nil
	}
	previous := m.getCurrentItem()
	m.result = &msg
	m.updateVisibleItems()
	index := slices.IndexFunc(m.items, func(next *item) bool { return next.isSame(previous) })
	m.cursor[paneItems] = max(index, 0)
	m.showError(msg.err)
	if index >= 0 && m.root != nil && previous.kind == itemTransaction {
		return m.loadPreview()
	}
	if m.mode == modeConfirmRestore { // the selection is lost with the tree
		m.mode = modeBrowse
	}
	if index < 0 {
		m.focus = paneItems
	}
	return m.loadTree()
}

func (m *model) loadTree() tea.Cmd {
	if m.cancelTree != nil {
		m.cancelTree()
	}
	m.root, m.rows, m.preview, m.cursor[paneFiles] = nil, nil, nil, 0
	source := m.getCurrentItem()
	if source == nil {
		return nil
	}
	ctx, stop := context.WithCancel(context.Background())
	h, showAll := m.History, m.listing.showAll
	m.cancelTree = stop
	return func() tea.Msg { return h.buildTree(ctx, source, showAll) }
}

func (m *model) loadPreview() tea.Cmd {
	h, n := m.History, m.getCurrentNode()
	m.preview, m.cursor[panePreview] = nil, 0
	if n == nil {
		return nil
	}
	var comparer *review.Comparer
	if m.showsNetChanges() {
		comparer = m.result.comparer
	}
	return func() tea.Msg { return h.buildPreview(n, comparer) }
}

// showsNetChanges reports whether the preview compares with the version that the item left, and not the current one.
func (m *model) showsNetChanges() bool {
	current := m.getCurrentItem()
	return current != nil && (current.kind == itemTurn || current.kind == itemExternalChanges)
}
