package runner

import (
	"context"
	"fmt"

	"stet/fs/client"
	"stet/fs/frontend"
	"stet/fs/rpc"
	"stet/fs/server"
	"stet/platform/pathutil"
)

func (r *runner) isInOuterWorkspace() bool {
	own, outer := r.location.Workspace, r.outer.Workspace
	return own != nil && own.Dir() == outer.Dir() || pathutil.IsWithin(r.location.Dir, outer.Path())
}

// runInOuterSession runs the command in the session of the enclosing run, which outerInfo describes.
func (r *runner) runInOuterSession(ctx context.Context, outerInfo *rpc.RunInfo) (*Result, error) {
	location, ws := r.location, r.outer.Workspace
	command, agentEnvironment, err := prepareAgents(ctx, ws, r.options.Command, outerInfo.Guarded)
	if err != nil {
		return nil, err
	}
	launcher, err := newLauncher(r.outer, r.options.Notify)
	if err != nil {
		return nil, err
	}
	defer launcher.close()
	rules, err := client.LoadSessionRules(location, ws.StoreDirs(), r.options.RootFlags, location.Dir, true)
	if err != nil {
		return nil, err
	}
	connection, err := rpc.Dial(ws)
	if err != nil {
		return nil, err
	}
	defer connection.CloseAndWait()
	request := server.JoinRunRequest{Session: r.outer.Session, Rules: rules.WithFlags}
	if _, err := connection.Call(ctx, server.JoinRunOp.Method, request, nil); err != nil {
		return nil, err
	}
	switch {
	case !r.isInOuterWorkspace() && location.Mount == nil:
		r.options.Notify(fmt.Sprintf(
			"joining the run in %s: its guard covers this directory, and its history gets the changes", ws.Path()))
	case frontend.HasGuard && r.options.NoGuard && outerInfo.Guarded:
		r.options.Notify("joining the enclosing run, whose guard cannot be turned off from inside")
	case r.isGuardEnabled() && !outerInfo.Guarded:
		r.options.Notify("joining the enclosing run, which has no guard: only the workspace is covered")
	}
	if len(r.options.Protect) > 0 { // the enclosing run has reported the configuration's roots
		r.reportUnenforcedRoots(rules.WithFlags, getLayers(outerInfo))
	}
	environment := append(buildEnvironment(r.outer, location.Dir), agentEnvironment...)
	exit, _, err := launcher.runCommand(launchSpec{Command: command, Dir: location.Dir, Env: environment})
	if err != nil {
		return nil, err
	}
	return &Result{Exit: exit, Session: r.outer.Session, Layers: getLayers(outerInfo)}, nil
}
