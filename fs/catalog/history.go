package catalog

import (
	"context"
	"runtime/debug"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/store"
	"stet/fs/client"
	"stet/fs/server"
	"stet/fs/workspace"
)

// History is one workspace's transactions, as they were when it was loaded.
type History struct {
	Location  *workspace.Location
	Summaries history.Summaries // empty until the history is loaded, and if the workspace has none

	caller      server.Caller
	isRefreshed bool
	isLoaded    bool
	index       *history.Index                    // nil until a query needs it
	byPath      map[format.Path]history.Summaries // see [Catalog.ReadPathSummaries]
	pages       map[int]history.Page              // by limit; see [Catalog.ReadPage]
	renames     *history.RenameIndex
	turns       map[format.TurnID]history.Turn // nil until GetPrompt needs it
}

// refresh brings the stored history up to date, once.
func (h *History) refresh() (err error) {
	if !h.isRefreshed && h.Location.Workspace != nil {
		h.isRefreshed = true
		h.caller, err = client.Refresh(context.Background(), h.Location)
	}
	return err
}

// load reads the summaries once. It keeps those that are readable, even if it returns an error.
func (h *History) load() (refreshErr, readErr error) {
	if h.isLoaded || h.Location.Workspace == nil {
		return nil, nil
	}
	h.isLoaded = true
	// Nearly all that is allocated here stays in use, so a collection would only cost time.
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	refreshErr = h.refresh()
	h.Summaries, readErr = h.Reader().ReadSummaries()
	return refreshErr, readErr
}

// Reader returns the reader of the workspace's history.
func (h *History) Reader() *history.Reader { return history.NewReader(h.Location.Workspace) }

// FindSession resolves a session ID, a prefix of one, or "last". Inside a run, the last session is that run.
func (h *History) FindSession(input string) (format.SessionID, error) {
	if input == history.LastSession && h.caller.InRun {
		return h.caller.Session, nil
	}
	return h.Summaries.FindSession(input)
}

func (h *History) isOf(workspace *store.Workspace) bool {
	return h.Location.Workspace != nil && h.Location.Workspace.ID == workspace.ID
}

// isPendingLoss reports whether a transaction destroyed something and no undo has handled it.
func isPendingLoss(summary *history.Summary) bool {
	return summary.IsDestructive() && summary.Kind != format.TxnUndo && summary.Kind != format.TxnFound &&
		summary.UndoneBy == "" && summary.SkippedBy == ""
}

// getLastLossTime returns the time of the newest pending loss, or 0.
func (h *History) getLastLossTime() (last format.Timestamp) {
	for _, summary := range h.Summaries {
		if isPendingLoss(summary) {
			last = max(last, summary.LastTime)
		}
	}
	return last
}

// getStartTime returns when a run began, or 0 if that is not on record.
func (h *History) getStartTime(session format.SessionID) format.Timestamp {
	events, _ := h.Location.Workspace.ReadEvents()
	for _, event := range events {
		if event.Kind == store.EventRun && event.Session == session {
			return event.Time
		}
	}
	return 0
}
