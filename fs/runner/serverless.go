package runner

import (
	"context"

	"stet/engine/format"
	"stet/engine/store"
	"stet/fs/client"
	"stet/fs/rpc"
)

// runWithoutServer runs the command where no server can listen, as on a Windows without Unix sockets. This process
// then scans, at the start and the end of the run.
func (r *runner) runWithoutServer(ctx context.Context, ref *client.RunRef, launcher *launcher) (*Result, error) {
	location, ws := r.location, r.location.Workspace
	// Invalid flags and configuration are errors under every layer.
	rules, err := client.LoadSessionRules(location, ws.StoreDirs(), r.options.RootFlags, location.Dir, r.outer != nil)
	if err != nil {
		return nil, err
	}
	command, agentEnvironment, err := prepareAgents(ctx, ws, r.options.Command, false)
	if err != nil {
		return nil, err
	}
	if err := r.beginSnapshots(ctx); err != nil {
		return nil, err
	}
	r.reportUnenforcedRoots(rules.WithFlags, Layers{Snapshots: true})
	event := store.Event{Kind: store.EventRun, Session: ref.Session}
	for _, argument := range r.options.Command {
		event.Command = append(event.Command, format.Text(argument))
	}
	_ = ws.AppendEvent(event)
	defer func() { _ = ws.AppendEvent(store.Event{Kind: store.EventRunEnd, Session: ref.Session}) }()
	environment := append(buildEnvironment(ref, location.Dir), agentEnvironment...)
	exit, _, err := launcher.runCommand(launchSpec{Command: command, Dir: location.Dir, Env: environment})
	if err != nil {
		return nil, err
	}
	info := rpc.RunInfo{Session: ref.Session, Command: r.options.Command, Snapshots: true}
	return r.newResult(ctx, info, exit, r.scanAfterCommand(ctx, info)), nil
}
