package rewind

import (
	"context"
	"errors"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/journal"
	"stet/engine/maintenance"
	"stet/engine/rewind/execute"
	"stet/engine/rewind/plan"
	"stet/engine/store"
	"stet/platform"
)

// Host is where a restore or an undo runs, and for which requester.
type Host struct {
	Writer      *journal.Writer
	Maintenance *maintenance.Scheduler // of Writer
	Session     format.SessionID
	InRun       bool
	Turn        format.TurnID // the agent's turn that the requester is part of, if any
	Tool        format.Text
	Running     []format.SessionID // the runs that have not ended
	Process     *platform.Process
	Progress    func(store.Progress)
	Invalidate  func([]format.Path) // receives the workspace paths that changed
	Sandbox     Sandbox             // nil if the requesting process has none
}

func (h Host) newEnvironment(summaries history.Summaries) plan.Environment {
	return plan.Environment{
		Workspace: h.Writer.Workspace, Tree: h.Writer.Tree, History: summaries,
		Process: h.Process, Sandbox: h.Sandbox, Progress: h.Progress,
	}
}

// runPlan executes p as a transaction with header, unless options.DryRun is set, and closes p. If recordSkipped is
// true, p changes nothing and is recorded with the outcome "skipped".
func (h Host) runPlan(
	ctx context.Context, p *plan.Plan, options Options, header format.Header, recordSkipped bool,
) (*Report, error) {
	if err := p.Err(); err != nil {
		return &Report{}, errors.Join(err, p.Close())
	}
	var err error
	needsOutcome := (p.IsResumed() || recordSkipped) && !p.IsRetryable
	if !options.DryRun && (p.Report.CountChanges() > 0 || needsOutcome) {
		header.Session, header.InRun, header.Owner = h.Session, h.InRun, options.Owner
		header.Turn, header.Tool = h.Turn, h.Tool
		err = h.executePlan(ctx, p, header, recordSkipped)
	}
	report := p.GetFinalReport()
	return report, errors.Join(err, p.Close())
}

func (h Host) executePlan(ctx context.Context, p *plan.Plan, header format.Header, recordSkipped bool) error {
	txn, err := h.Writer.Begin(header)
	if err != nil {
		return err
	}
	defer txn.Close()
	p.Report.Txn = txn.ID
	defer h.Invalidate(p.ListAffectedPaths())
	env := execute.Environment{Writer: h.Writer, Maintenance: h.Maintenance, Process: h.Process, Progress: h.Progress}
	plannedSkips := p.Report.Skipped
	if err := execute.Apply(ctx, env, txn, p); err != nil {
		return err
	}
	switch {
	case p.IsRetryable:
		return nil // without an outcome, repeating the command resumes it
	case recordSkipped:
		return txn.RecordOutcome(format.OutcomeSkipped)
	case p.Report.Skipped > plannedSkips:
		return txn.RecordOutcome(format.OutcomePartial)
	case p.Report.Skipped > 0:
		return txn.RecordOutcome(format.OutcomePartial, p.CompletedTxns...)
	}
	return txn.RecordOutcome(format.OutcomeComplete)
}
