package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/rewind"
	"stet/engine/store"
	"stet/fs/catalog"
	"stet/fs/client"
)

func newRestoreCommand(a *app) *cobra.Command {
	var request rewind.RestoreRequest
	var at sinceFlag
	var since timeFlag
	var isOnlyCopy bool
	var outputDirectory string
	cmd := &cobra.Command{
		Use:   "restore [PATH...] [--id ID | --turn ID | --session ID | --at WHEN] [--to DIR]",
		Short: "Restore deleted or overwritten files",
		Long: `Restore files from the store. A file gets its version from before the newest transaction
that destroyed it. A directory gets what its last destructive transaction removed.

Restore only adds: an existing path is skipped, unless you pass --force.

--only-copy restores just the only copies that stet review lists. It also replaces an
overwritten file that has not changed since; the replaced content moves into the store.`,
		Example: `  stet restore data/                 what was last deleted in a directory
  stet restore .env --force          an overwritten file
  stet restore '*.csv'               each destroyed file that the glob matches
  stet restore --id b7x2md           everything that one transaction destroyed
  stet restore --only-copy           the only copies that the latest session lost
  stet restore src --at 2.days.ago --to /tmp/before`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if slices.Contains(args, "") {
				return newUsageError("a path cannot be empty")
			}
			if err := rejectEmptyFlags(cmd, "id", "turn", "session", "to"); err != nil {
				return err
			}
			if !isOnlyCopy && !since.IsZero() {
				return newUsageError("--since requires --only-copy; --at restores the content as of a time")
			}
			return a.runWithGrants(&request.Options, func() error {
				if isOnlyCopy {
					return restoreOnlyCopies(a, request, since.getTimestamp(), args, outputDirectory)
				}
				return runRestore(a, request, at, args, outputDirectory)
			})
		},
	}
	cmd.Flags().StringVar(&request.ID, "id", "", "restore what transaction `ID` destroyed")
	cmd.Flags().StringVar(&request.Session, "session", "",
		"restore what session `ID` destroyed; \"last\" is the newest run")
	cmd.Flags().StringVar(&request.Turn, "turn", "", "restore what turn `ID` destroyed; \"last\" is the newest")
	cmd.Flags().Var(&at, "at", "restore the content as of `WHEN`: a snapshot's ID, "+timeExamples)
	cmd.Flags().StringVar(&outputDirectory, "to", "", "write the files under `DIR`, at their workspace-relative paths")
	cmd.Flags().BoolVar(&isOnlyCopy, "only-copy", false, "restore just the only copies that a session or a turn lost")
	cmd.Flags().Var(&since, "since", "with --only-copy, those that were lost since `WHEN`")
	addForceFlag(cmd, &request.Force, "replace existing paths; their content moves into the store")
	addDryRunFlag(cmd, &request.DryRun)
	addPreserveTimesFlag(cmd, &request.Options)
	addOwnerFlag(cmd.Flags(), (*string)(&request.Owner))
	cmd.MarkFlagsMutuallyExclusive("id", "turn", "session", "at", "since")
	cmd.MarkFlagsMutuallyExclusive("only-copy", "id", "at")
	return cmd
}

func runRestore(a *app, request rewind.RestoreRequest, at sinceFlag, paths []string, outputDirectory string) error {
	h, err := a.openHistory()
	if err != nil {
		return err
	}
	request.At, err = h.resolveAtFlag(at)
	if err != nil {
		return err
	}
	_, err = h.resolveLastSession(&request.Session, "restore", request.Options)
	if err != nil {
		return err
	}
	selector := catalog.Selector{TransactionID: request.ID, SessionID: request.Session, TurnID: request.Turn}
	target, err := h.catalog.SelectHistory(selector)
	if err != nil {
		return err
	}
	paths = h.expandGlobs(paths, selector)
	switch {
	case request.ID != "" || request.At != 0:
	case request.Session == history.LastSession || request.Turn == history.LastTurn:
		target = h.selectRunHistory(true)
	case request.Turn != "":
	case request.Session == "" && len(paths) > 0:
		target = h.catalog.FindLastLoss(paths[0])
	case request.Session == "":
		target = h.selectRunHistory(false)
		if loss, ok := h.catalog.FindNewerForeignLoss(context.Background()); ok {
			target, request.ID = loss.Source, string(loss.Change.Txn)
		}
	}
	return h.restoreInto(target, request, paths, outputDirectory)
}

// restoreInto runs request in the workspace of target, and prints the result.
func (h *historyView) restoreInto(
	target *catalog.History, request rewind.RestoreRequest, paths []string, outputDirectory string,
) error {
	a := h.app
	if err := checkLock(target.Location, "restore", request.Options); err != nil {
		return err
	}
	request.Paths, request.MaxListedChanges = nil, a.getChangeLimit(request.DryRun)
	for _, input := range paths {
		request.Paths = append(request.Paths, h.catalog.ResolvePath(target, input))
	}
	if outputDirectory != "" {
		request.To = format.PathOf(target.Location.Root, h.location.Path(outputDirectory+"/").In(h.location.Root))
	}
	restore := func(ctx context.Context, progress func(store.Progress)) (rewind.Report, error) {
		return client.Restore(ctx, target.Location, request, progress)
	}
	result, err := a.runRewind("restore", request.DryRun, restore)
	result.pathArguments = paths
	return result.printResult(err, true)
}

// expandGlobs replaces each glob with the destroyed paths that it matches. Any other argument stays.
func (h *historyView) expandGlobs(arguments []string, selector catalog.Selector) (paths []string) {
	for _, argument := range arguments {
		matches := h.catalog.ExpandGlob(argument, selector)
		if len(matches) == 0 {
			paths = append(paths, argument)
		}
		for _, match := range matches {
			paths = append(paths, h.formatPathArgument(match))
		}
	}
	return paths
}
