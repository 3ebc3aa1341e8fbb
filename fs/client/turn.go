package client

import (
	"context"

	"stet/engine/format"
	"stet/fs/server"
	"stet/fs/workspace"
)

// SendAgentEvent tells the workspace's server of a hook's event. Without a server it returns the zero reply.
func SendAgentEvent(
	ctx context.Context, location *workspace.Location, req server.AgentEventRequest,
) (server.AgentEventReply, error) {
	reply, _, err := callIfServed(ctx, location, server.AgentEventOp, req)
	return reply, err
}

// RecordTurn appends turn to the turn log and writes files, as [WriteStateFiles] does.
func RecordTurn(
	ctx context.Context, location *workspace.Location, turn format.Turn, files ...workspace.StateFile,
) error {
	return sendStateFiles(ctx, location, server.StateFilesRequest{Files: files, Turns: []format.Turn{turn}})
}
