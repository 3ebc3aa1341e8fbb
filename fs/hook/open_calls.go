package hook

import (
	"context"
	"path/filepath"
	"strings"

	"stet/engine/format"
	"stet/fs/agent"
	"stet/fs/client"
	"stet/fs/server"
	"stet/fs/workspace"
	"stet/platform/pathutil"
)

func newOpenCall(event agent.HookEvent, turn turnContext) server.OpenCall {
	return server.OpenCall{
		Key: getCallKey(event), Owner: deriveID(event.Conversation, event.SubagentID), Time: format.Now(),
		Labels: server.ScanLabels{Session: turn.Session, Turn: turn.Turn, Tool: turn.Tool, Command: event.Label},
	}
}

// beginCall makes the changes until the closing event of the tool call belong to it. An error here or in closeCalls
// affects only the label of a transaction, and is dropped.
func (s eventScan) beginCall(ctx context.Context, event agent.HookEvent, turn turnContext) {
	if s.location == nil {
		return
	}
	call := newOpenCall(event, turn)
	// A server must not read a path that it may later mount over.
	path := event.CallRef.Transcript
	if filepath.IsAbs(path) && !pathutil.IsWithin(pathutil.Canonical(path), s.location.Root) {
		call.Ref = event.CallRef
	}
	_ = client.WriteStateFiles(ctx, s.location, []workspace.StateFile{call.ToStateFile()})
}

// selectCalls returns the calls that may have made the changes before event, and those that it ends.
func selectCalls(
	open []server.OpenCall, event agent.HookEvent, turn turnContext,
) (active, ended []server.OpenCall) {
	own := newOpenCall(event, turn)
	for _, call := range open {
		// Codex turns a shell command that is only a patch into an edit, and sends no closing event for the command.
		isReplaced := event.ToolKind == agent.ToolEdit && strings.Contains(call.Labels.Command, event.Tool+" <<")
		switch {
		case call.Key == own.Key && event.Kind == agent.EventAfterTool:
		case call.Owner == own.Owner && isReplaced:
			ended = append(ended, call)
		case call.Owner == own.Owner && (event.Kind == agent.EventPrompt || event.Kind == agent.EventStop):
			active, ended = append(active, call), append(ended, call)
		default:
			active = append(active, call)
		}
	}
	if event.Kind == agent.EventAfterTool {
		active, ended = append(active, own), append(ended, own)
	}
	return active, ended
}

func closeCalls(ctx context.Context, location *workspace.Location, calls []server.OpenCall) {
	files := make([]workspace.StateFile, len(calls))
	for index, call := range calls {
		files[index] = call.ToRemoval()
	}
	if len(files) > 0 {
		_ = client.WriteStateFiles(ctx, location, files)
	}
}
