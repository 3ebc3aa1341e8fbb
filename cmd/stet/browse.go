package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"stet/cmd/stet/browse"
	"stet/cmd/stet/ui"
	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/review"
	"stet/engine/rewind"
	"stet/engine/store"
	"stet/fs/catalog"
	"stet/fs/client"
	"stet/platform"
)

func newBrowseCommand(a *app) *cobra.Command {
	var owner format.Text
	cmd := &cobra.Command{
		Use:   "browse",
		Short: "Browse the latest session interactively, and undo or restore",
		Long: `Browse the review of the latest session: its only copies, its turns, their tool calls,
files and diffs. Undo a turn, or restore a selection.

  arrows, hjkl   move, and collapse or expand a turn or a directory
  tab            go to the next pane
  space          select a file or a directory
  r              restore the selection, or the item under the cursor
  u              undo the turn or transaction under the cursor, after showing the plan
  t              switch between the review and the transactions of every session
  /              search the transactions' paths and commands; esc ends the search
  a              also show housekeeping, and transactions that lost nothing
  q              quit`,
		Example: "  stet browse",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			h, err := a.openCurrentHistory()
			switch {
			case err != nil:
				return err
			case a.isJSON:
				return a.runList(nil, listOptions{})
			case !a.IsTerminal() || !a.IsInteractive():
				return withHint(errors.New("browse needs a terminal"),
					"`stet list`, `stet show` and `stet restore` do the same in a script")
			}
			return browseActions{view: h, owner: owner}.runBrowser()
		},
	}
	addOwnerFlag(cmd.Flags(), (*string)(&owner))
	return cmd
}

// browseActions implements the functions of a [browse.History].
type browseActions struct {
	view  *historyView
	owner format.Text
}

func (b browseActions) runBrowser() error {
	h := b.view
	ws, err := h.location.History()
	if err != nil {
		return err
	}
	outcomes, err := browse.Run(h.app.Console, browse.History{
		Workspace: ws, Root: h.location.Root, Reviewer: h.catalog.Own.NewReviewer(),
		Review: b.readReview, Restore: b.restoreSelection, PlanUndo: b.planUndo, Undo: b.runUndo,
		Read: func() (history.Summaries, error) {
			_, _ = client.Refresh(context.Background(), h.location) // the history is readable without the server
			return history.NewReader(ws).ReadSummaries()
		},
	})
	for _, outcome := range outcomes {
		h.app.PrintLinef("%s", outcome)
	}
	return err
}

// readReview uses a new catalog, because it runs in the background and must not print its errors.
func (b browseActions) readReview() (_ *review.Review, _ ui.ReviewOptions, readErr error) {
	ctx := context.Background()
	h := b.view.app.newHistory(b.view.location, func(err error) { readErr = errors.Join(readErr, err) })
	selection, err := h.catalog.Select(ctx, h.catalog.Own, catalog.Scope{})
	if err != nil {
		return nil, ui.ReviewOptions{}, err
	}
	result := h.catalog.Review(ctx, selection)
	return result, ui.ReviewOptions{Session: selection.Session, HasReadErrors: readErr != nil}, readErr
}

// callUndo performs request or, with dryRun, plans it.
func (b browseActions) callUndo(
	ctx context.Context, request rewind.UndoRequest, dryRun bool, progress func(store.Progress),
) (rewindPrinter, error) {
	h := b.view
	request.Owner, request.DryRun, request.MaxListedChanges = b.owner, dryRun, h.app.getChangeLimit(false)
	if err := checkLock(h.location, "undo", request.Options); err != nil {
		return rewindPrinter{}, err
	}
	report, err := client.Undo(ctx, h.location, request, progress)
	return rewindPrinter{Report: report, app: h.app, command: "undo", dryRun: dryRun}, err
}

func (b browseActions) planUndo(
	ctx context.Context, request rewind.UndoRequest, progress func(store.Progress),
) (browse.UndoPlan, error) {
	const maxPlanLines = 200
	result, err := b.callUndo(ctx, request, true, progress)
	plan := browse.UndoPlan{Request: request, Counts: result.formatCounts(), SkippedCount: result.Skipped}
	for _, source := range result.Sources {
		plan.Request.ConfirmedTxns = append(plan.Request.ConfirmedTxns, source.ID)
	}
	addLine := func(text string, args ...any) { plan.Lines = append(plan.Lines, fmt.Sprintf(text, args...)) }
	for _, problem := range result.Problems {
		addLine("skip %s: %s", problem.Path, problem.Detail)
	}
	result.printChanges(addLine, maxPlanLines)
	return plan, err
}

func (b browseActions) runUndo(
	ctx context.Context, request rewind.UndoRequest, progress func(store.Progress),
) (outcome string, _ error) {
	result, err := b.callUndo(ctx, request, false, progress)
	if result.CountChanges() > 0 {
		outcome = fmt.Sprintf("Undone: %s; `%s` reverts that.", result.formatCounts(),
			b.view.formatCommand("undo", string(result.Txn)))
	}
	if err == nil && result.Skipped > 0 {
		first := result.Problems[0]
		err = fmt.Errorf("skipped %s; %s: %s", ui.FormatCount(result.Skipped, "path"), first.Path, first.Detail)
	}
	return outcome, err
}

func (b browseActions) restoreSelection(
	ctx context.Context, request rewind.RestoreRequest, progress func(store.Progress),
) (string, error) {
	h := b.view
	request.Owner, request.MaxListedChanges = b.owner, h.app.getChangeLimit(true)
	if err := checkLock(h.location, "restore", request.Options); err != nil {
		return "", err
	}
	report, err := client.Restore(ctx, h.location, request, progress)
	fileCount := report.CountChanges()
	for _, change := range report.Changes {
		if change.Kind == platform.KindDir {
			fileCount--
		}
	}
	restored := ui.FormatCount(fileCount, "file")
	if fileCount == 0 && report.CountChanges() > 0 {
		restored = ui.FormatCount(report.CountChanges(), "directory")
	}
	outcome := "Nothing needed restoring."
	if report.CountChanges() > 0 {
		outcome = fmt.Sprintf("Restored %s; `%s` reverts that.", restored,
			h.formatCommand("undo", string(report.Txn)))
	} else if err != nil || report.Skipped > 0 {
		outcome = ""
	}
	if err == nil && report.Skipped > 0 {
		first := report.Problems[0]
		if first.Reason == rewind.ReasonOccupied {
			first.Detail = "it exists; press r, then f, to replace it"
		}
		err = fmt.Errorf("restored %s, skipped %s; %s: %s", ui.FormatNumber(fileCount), ui.FormatNumber(report.Skipped),
			first.Path, first.Detail)
	}
	return outcome, err
}
