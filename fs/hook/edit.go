package hook

import (
	"context"
	"path/filepath"

	"stet/engine/format"
	"stet/fs/agent"
	"stet/fs/client"
	"stet/platform"
	"stet/platform/pathutil"
	"stet/policy"
)

// handleBeforeEdit denies an edit of a sealed file, and captures the files that no layer covers. An error denies
// nothing, because the edit may be the one that repairs stet's configuration.
func handleBeforeEdit(
	ctx context.Context, event agent.HookEvent, turn turnContext, scan eventScan,
) (agent.Denial, error) {
	if scan.location == nil {
		return agent.Denial{}, nil
	}
	rules, err := newRuleGate(ctx, scan.location)
	if err != nil {
		return agent.Denial{}, err
	}
	var targets []captureTarget
	for _, path := range event.Paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(event.Directory, path)
		}
		path = pathutil.Canonical(path)
		stat, err := platform.StatPath(path)
		if err != nil || stat.Kind() != platform.KindFile {
			continue
		}
		// An agent edits its own state, such as plans, with the same tools, so tool state is not refused.
		query := policy.Query{Operation: policy.Truncate, Path: path, Caller: policy.Lineage{{Args: []string{"rm"}}}}
		refusal, _ := rules.check(query, &stat, true)
		if refusal != nil && refusal.Level == policy.Sealed {
			return agent.Denial{Reason: "stet stopped this edit: " + rules.explainDenial(query, &stat, false)}, nil
		}
		if !scan.covers(path) && !rules.isInRoot(path) {
			targets = append(targets, captureTarget{Op: format.OpTruncate, Path: path})
		}
	}
	if len(targets) == 0 {
		return agent.Denial{}, nil
	}
	request := captureRequest{Command: event.Label, Session: turn.Session, Turn: turn.Turn, Tool: turn.Tool}
	captured, err := captureBeforeCommand(ctx, scan.location, request, targets)
	saveCallState(ctx, scan.location, event, callState{Captured: captured})
	return agent.Denial{}, err
}

// confirmEdit records the state in which an edit left the files that handleBeforeEdit captured.
func confirmEdit(ctx context.Context, event agent.HookEvent, scan eventScan) error {
	if scan.location == nil || scan.location.Workspace == nil || event.ToolKind != agent.ToolEdit {
		return nil
	}
	state := takeCallState(ctx, scan.location, event)
	if len(state.Captured) == 0 {
		return nil
	}
	_, err := client.Call(ctx, scan.location, confirmOperation, state.Captured, nil)
	return err
}
