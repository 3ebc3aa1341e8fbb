package main

import (
	"context"
	"errors"
	"runtime/debug"

	"github.com/spf13/cobra"

	"stet/cmd/stet/ui"
	"stet/engine/review"
	"stet/fs/catalog"
)

func newReviewCommand(a *app) *cobra.Command {
	var scope catalog.Scope
	var since timeFlag
	var showsAll bool
	cmd := &cobra.Command{
		Use:   "review [--session ID | --turn ID | --since WHEN]",
		Short: "Show what a session really lost and changed",
		Long: `Show the net effect of the latest session: the only copies that it lost, its changes
outside the project, what was refused, and then each prompt or command.

A lost version is the only copy unless the same bytes are committed in git, still
exist in the workspace, or lie in a dependency or cache directory.`,
		Example: `  stet review
  stet review --turn r7c1zz
  stet review --since yesterday --all`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := rejectEmptyFlags(cmd, "session", "turn"); err != nil {
				return err
			}
			scope.Since = since.getTimestamp()
			return a.runReview(cmd.Context(), scope, showsAll)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&scope.SessionID, "session", "", "review session `ID`, or last for the newest run")
	flags.StringVar(&scope.TurnID, "turn", "", "review turn `ID`, or last")
	flags.Var(&since, "since", "review every change since `WHEN`: "+timeExamples)
	flags.BoolVarP(&showsAll, "all", "a", false, "print every line, even if that takes more than one screen")
	cmd.MarkFlagsMutuallyExclusive("session", "turn", "since")
	return cmd
}

func (a *app) runReview(ctx context.Context, scope catalog.Scope, showsAll bool) error {
	h, err := a.openCurrentHistory()
	if err != nil {
		return err
	}
	debug.SetGCPercent(review.GCPercent)
	selection, err := h.selectScope(ctx, scope)
	if errors.Is(err, catalog.ErrNothingToReview) && scope.SessionID == "" && scope.TurnID == "" {
		a.Notef("nothing has been recorded in %s; `stet run COMMAND` starts a session", h.location.Root)
		if a.isJSON {
			return a.PrintReviewJSON("", &review.Review{})
		}
		return nil
	}
	if err != nil {
		return err
	}
	result := h.catalog.Review(ctx, selection)
	if a.isJSON {
		return h.checkReadErrors(a.PrintReviewJSON(selection.Session, result))
	}
	a.PrintReview(result, ui.ReviewOptions{
		Session: selection.Session, Turn: selection.Turn, ShowsAll: showsAll, HasReadErrors: h.catalog.HasErrors(),
		RestoreCommand: h.formatCommandIn(selection.Source, getOnlyCopyRestoreArgs(selection, scope)...),
	})
	return h.checkReadErrors(nil)
}

// selectScope resolves scope in the workspace or, inside a run, in the one that records that run.
func (h *historyView) selectScope(ctx context.Context, scope catalog.Scope) (catalog.Selection, error) {
	return h.catalog.Select(ctx, h.selectRunHistory(true), scope)
}

// getOnlyCopyRestoreArgs returns the arguments that restore the only copies that selection lost.
func getOnlyCopyRestoreArgs(selection catalog.Selection, scope catalog.Scope) []string {
	switch {
	case selection.Turn != "":
		return []string{"restore", "--only-copy", "--turn", string(selection.Turn)}
	case selection.Session != "":
		return []string{"restore", "--only-copy", "--session", string(selection.Session)}
	}
	return []string{"restore", "--only-copy", "--since", ui.FormatTime(scope.Since.Std())}
}
