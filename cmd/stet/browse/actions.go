package browse

import (
	"context"

	tea "charm.land/bubbletea/v2"

	"stet/cmd/stet/ui"
	"stet/engine/rewind"
	"stet/engine/store"
)

// UndoPlan is the result of a dry run.
type UndoPlan struct {
	// Request performs the plan.
	Request rewind.UndoRequest
	// Lines describe the changes and the skipped paths, and are not escaped.
	Lines []string
	// Counts summarizes the changes. It is empty if there is none.
	Counts       string
	SkippedCount int
}

// Results of the actions.
type (
	undoPlanMsg struct {
		plan UndoPlan
		err  error
	}
	completedMsg struct {
		outcome string
		err     error
	}
)

// startAction runs action in the background. Until it returns, the only accepted keys cancel it.
func (m *model) startAction(status string, action func(context.Context, func(store.Progress)) tea.Msg) tea.Cmd {
	ctx, cancel := context.WithCancel(context.Background())
	send := m.send
	m.mode, m.status, m.cancelAction = modeBusy, line{ui.Plain, status}, cancel
	return func() tea.Msg {
		defer cancel()
		return action(ctx, func(progress store.Progress) { send(progress) })
	}
}

func (m *model) handleCompletion(msg completedMsg) tea.Cmd {
	if msg.outcome != "" {
		m.outcomes = append(m.outcomes, msg.outcome)
	}
	m.mode, m.status = modeBrowse, line{ui.Green, ui.Escape(msg.outcome)}
	m.showError(msg.err)
	return m.reload()
}

func (m *model) confirmRestore() {
	n := m.getTargetNode()
	if n == nil {
		return
	}
	m.isImplicitSelection = m.root.selectedCount == 0
	if m.isImplicitSelection {
		n.toggleSelection()
	}
	if m.root.selectedCount == 0 {
		m.status = line{ui.Yellow, "Nothing was destroyed here, so there is nothing to restore."}
		return
	}
	m.mode = modeConfirmRestore
}

// getSelection returns the selected nodes and their file count. A directory stands for its descendants only if the
// tree has every loss in it.
func (m *model) getSelection() (nodes []*node, fileCount int) {
	current := m.getCurrentItem()
	return m.root.getSelection(current.kind == itemTransaction && current.pathFilter == "")
}

// newRestoreRequest selects paths of a transaction or, for net changes, exactly the listed versions.
func (m *model) newRestoreRequest(force bool) rewind.RestoreRequest {
	request := rewind.RestoreRequest{Force: force}
	nodes, _ := m.getSelection()
	for _, n := range nodes {
		if n.netChange == nil {
			request.ID, request.Paths = m.getCurrentItem().id, append(request.Paths, n.path)
			continue
		}
		loss := n.netChange.Loss
		request.Versions = append(request.Versions,
			rewind.CapturedVersion{Path: loss.Path(), Capture: loss.Capture.Object(), First: loss.First.Object()})
	}
	return request
}

func (m *model) startRestore(force bool) tea.Cmd {
	h, request := m.History, m.newRestoreRequest(force)
	m.root.setSelected(false)
	return m.startAction("Restoring", func(ctx context.Context, progress func(store.Progress)) tea.Msg {
		outcome, err := h.Restore(ctx, request, progress)
		return completedMsg{outcome: outcome, err: err}
	})
}

func (m *model) planUndo() tea.Cmd {
	var request rewind.UndoRequest
	switch current := m.getCurrentItem(); {
	case current != nil && current.kind == itemTurn:
		request.Turn = current.id
	case current != nil && current.kind == itemTransaction:
		request.ID = current.id
	default:
		m.status = line{ui.Yellow, "u undoes a turn or a transaction. Move to one, or press r to restore."}
		return nil
	}
	h := m.History
	return m.startAction("Planning the undo", func(ctx context.Context, progress func(store.Progress)) tea.Msg {
		plan, err := h.PlanUndo(ctx, request, progress)
		return undoPlanMsg{plan: plan, err: err}
	})
}

func (m *model) handleUndoPlan(msg undoPlanMsg) {
	m.mode, m.status = modeBrowse, line{}
	switch {
	case msg.err != nil:
		m.showError(msg.err)
	case msg.plan.Counts == "" && msg.plan.SkippedCount == 0:
		m.status = line{ui.Plain, "Nothing to undo: every path is already as it was before."}
	default:
		m.mode, m.undoPlan, m.planOffset = modeConfirmUndo, msg.plan, 0
	}
}

func (m *model) handleUndoKey(name string) tea.Cmd {
	rowCount := m.computeLayout().rows[panePreview]
	if step, isMove := getCursorStep(name, rowCount); isMove {
		m.planOffset = max(0, min(m.planOffset+step, len(m.undoPlan.Lines)-rowCount))
		return nil
	}
	m.mode = modeBrowse
	if name != "y" || m.undoPlan.Counts == "" {
		return nil
	}
	h, request := m.History, m.undoPlan.Request
	return m.startAction("Undoing", func(ctx context.Context, progress func(store.Progress)) tea.Msg {
		outcome, err := h.Undo(ctx, request, progress)
		return completedMsg{outcome: outcome, err: err}
	})
}
