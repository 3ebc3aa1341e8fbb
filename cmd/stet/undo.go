package main

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"stet/cmd/stet/ui"
	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/rewind"
	"stet/engine/store"
	"stet/fs/catalog"
	"stet/fs/client"
	"stet/fs/workspace"
)

func newUndoCommand(a *app) *cobra.Command {
	var request rewind.UndoRequest
	var since sinceFlag
	cmd := &cobra.Command{
		Use:   "undo [ID | --turn ID | --session ID | --since WHEN]",
		Short: "Revert what a command, a prompt or a run changed",
		Long: `Revert every path that a transaction, a turn or a session changed to its previous state:
deleted and overwritten files are restored, renames are reversed, appends are truncated,
and created files move into the store. A path that has changed since is skipped.

With no argument, undo selects the newest transaction that destroyed something, and
repeating it goes further back. To redo, undo the undo.`,
		Example: `  stet undo                   the last loss
  stet undo b7x2md            one transaction from stet list
  stet undo --turn last       the work of an agent's last prompt
  stet undo --since p4d0aaxz  that turn and all later ones
  stet undo --session last    every change of the last run
  stet undo --since 10.minutes.ago --dry-run`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				request.ID = args[0]
				if request.ID == "" || slices.ContainsFunc([]string{"turn", "session", "since"}, cmd.Flags().Changed) {
					return newUsageError("expected exactly one of an ID, --turn ID, --session ID or --since WHEN")
				}
			}
			if err := rejectEmptyFlags(cmd, "turn", "session"); err != nil {
				return err
			}
			request.Since = since.time.getTimestamp()
			return a.runWithGrants(&request.Options, func() error { return runUndo(a, request, since) })
		},
	}
	cmd.Flags().StringVar(&request.Session, "session", "", "revert session `ID`; \"last\" is the newest run")
	cmd.Flags().StringVar(&request.Turn, "turn", "", "revert turn `ID`; \"last\" is the newest with changes")
	cmd.Flags().Var(&since, "since", "revert every change since `WHEN`: the ID of a turn or a snapshot, "+timeExamples)
	addForceFlag(cmd, &request.Force, "also revert paths that have changed since; their content moves into the store")
	addDryRunFlag(cmd, &request.DryRun)
	addPreserveTimesFlag(cmd, &request.Options)
	addOwnerFlag(cmd.Flags(), (*string)(&request.Owner))
	cmd.MarkFlagsMutuallyExclusive("turn", "session", "since")
	return cmd
}

func runUndo(a *app, request rewind.UndoRequest, since sinceFlag) error {
	h, err := a.openHistory()
	if err != nil {
		return err
	}
	if err := h.resolveSinceID(since, &request); err != nil {
		return err
	}
	runStart, err := h.resolveLastSession(&request.Session, "undo", request.Options)
	if err != nil {
		return err
	}
	location, err := h.selectUndoTarget(&request)
	if err != nil {
		return err
	}
	if periodStart := max(request.Since, runStart); periodStart != 0 {
		defer h.reportForeignLosses(periodStart)
	}
	if err := checkLock(location, "undo", request.Options); err != nil {
		return err
	}
	undo := func(dryRun bool) (rewindPrinter, error) {
		request := request
		request.DryRun, request.MaxListedChanges = dryRun, a.getChangeLimit(dryRun)
		result, err := a.runRewind("undo", dryRun,
			func(ctx context.Context, progress func(store.Progress)) (rewind.Report, error) {
				return client.Undo(ctx, location, request, progress)
			})
		result.isBare = request.HasNoSelection()
		return result, err
	}
	if request.DryRun || a.assumeYes {
		result, err := undo(request.DryRun)
		return result.printResult(err, true)
	}
	plan, err := undo(true)
	if err != nil || plan.CountChanges() == 0 && plan.Skipped == 0 {
		return plan.printResult(err, true)
	}
	plan.printPreview()
	question := "Change " + ui.FormatCount(plan.CountChanges(), "path")
	if plan.CountChanges() == 0 && request.HasNoSelection() {
		question = "Nothing can be changed. Skip it, so that the next undo goes further back"
	} else if plan.CountChanges() > maxPreviewChanges {
		question += " (" + plan.formatCounts() + ")"
	}
	if err := a.confirm(question + "?"); err != nil {
		return err
	}
	request.ConfirmedTxns = nil
	for _, s := range plan.Sources {
		request.ConfirmedTxns = append(request.ConfirmedTxns, s.ID)
	}
	result, err := undo(false)
	return result.printResult(err, false)
}

// sinceFlag is a time, or else the ID of a turn or a snapshot.
type sinceFlag struct {
	time    timeFlag
	id      string
	timeErr error // why id is no time
}

func (f *sinceFlag) Set(input string) error {
	*f = sinceFlag{}
	err := f.time.Set(input)
	if err == nil || !format.IsValidID(format.NormalizeID(input)) {
		return err
	}
	*f = sinceFlag{id: input, timeErr: err}
	return nil
}

func (f *sinceFlag) String() string { return f.time.String() + f.id }
func (f *sinceFlag) Type() string   { return f.time.Type() }

// resolveSinceID makes request select what the ID in since names, if that has one.
func (h *historyView) resolveSinceID(since sinceFlag, request *rewind.UndoRequest) error {
	if markerTime := h.findMarkerTime(since); markerTime != 0 {
		request.Since = markerTime
		return nil
	}
	if since.id == "" {
		return nil
	}
	request.Turn, request.IncludesLaterTurns = since.id, true
	if since.id == history.LastTurn {
		return nil
	}
	_, _, err := h.catalog.FindTurn(since.id)
	if errors.Is(err, history.ErrUnknownID) {
		return newUsageError("--since %q names no turn or snapshot, and is no time: %v", since.id, since.timeErr)
	}
	return err
}

// resolveLastSession replaces a session "last" with another workspace's run, if that destroyed something in this
// workspace after its own last run. If the own run is the last, it returns when that began.
func (h *historyView) resolveLastSession(
	session *string, command string, options rewind.Options,
) (ownStart format.Timestamp, _ error) {
	if *session != history.LastSession || client.FindEnclosingRun() != nil {
		return 0, nil
	}
	start, end := h.catalog.GetLastRunPeriod()
	loss, isFound := h.catalog.FindNewerForeignRun(end)
	if !isFound {
		return start, nil
	}
	*session = string(loss.Change.Summary.Session)
	h.app.Notef("the last run that destroyed files here is session %s of %s", *session, loss.Source.Location.Root)
	return 0, checkLock(h.location, command, options)
}

// selectUndoTarget returns the workspace whose history has what request selects. If a bare undo selects a loss that
// another workspace recorded, it restricts request to that transaction.
func (h *historyView) selectUndoTarget(request *rewind.UndoRequest) (*workspace.Location, error) {
	selector := catalog.Selector{TransactionID: request.ID, SessionID: request.Session, TurnID: request.Turn}
	target, err := h.catalog.SelectHistory(selector)
	isLast := request.Session == history.LastSession || request.Turn == history.LastTurn
	if isLast || selector == (catalog.Selector{}) {
		target = h.selectRunHistory(isLast)
	}
	if err != nil || !request.HasNoSelection() {
		return target.Location, err
	}
	loss, ok := h.catalog.FindNewerForeignLoss(context.Background())
	if !ok {
		return target.Location, nil
	}
	request.ConfirmedTxns = []format.TxnID{loss.Change.Txn}
	return loss.Source.Location, checkLock(h.location, "undo", request.Options)
}

// reportForeignLosses prints the losses after since that other workspaces recorded, which this undo cannot revert.
func (h *historyView) reportForeignLosses(since format.Timestamp) {
	for _, loss := range h.catalog.ListForeignLosses() {
		if loss.Change.Time >= since {
			path := h.catalog.TranslatePath(loss.Source, cmp.Or(loss.Change.LostPath(), loss.Change.Path))
			h.app.Notef("%s recorded a loss here that is not undone, at %s: `%s`",
				loss.Source.Location.Root, path, h.formatCommand("undo", string(loss.Change.Txn)))
		}
	}
}
