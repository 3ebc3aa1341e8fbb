package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"stet/cmd/stet/ui"
	"stet/engine/format"
	"stet/fs/apply"
)

func newApplyCommand(a *app) *cobra.Command {
	var options apply.Options
	cmd := &cobra.Command{
		Use:   "apply PATH... --reason TEXT",
		Short: "Delete paths so that they can be restored",
		Long: `Move paths into the store as one transaction, and check that each file was stored.
It needs no mount. Nothing is moved if ` + "`stet plan`" + ` denies any path, if another
owner holds the lock, or if anything changed in the last five minutes.`,
		Example: `  stet apply build dist --reason 'stale output'
  stet apply --trash --reason 'old drafts' --allow-recent --yes -- drafts`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.runApply(cmd.Context(), args, options) },
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Reason, "reason", "", "record `TEXT` as the reason for the delete")
	addOwnerFlag(flags, &options.Owner)
	flags.BoolVar(&options.AllowRecent, "allow-recent", false,
		"proceed even if a path changed in the last five minutes")
	addForceFlag(cmd, &options.AllowRecent, "same as --allow-recent; it overrides no protection and no lock")
	addDryRunFlag(cmd, &options.DryRun)
	flags.BoolVar(&options.Trash, "trash", false, "use the desktop's trash instead of the store")
	return cmd
}

func describeDestination(options apply.Options) string {
	if options.Trash {
		return "the trash"
	}
	return "the store"
}

func (a *app) runApply(ctx context.Context, paths []string, options apply.Options) error {
	if strings.TrimSpace(options.Reason) == "" && !options.DryRun {
		return newUsageError("--reason is required: it is recorded with the transaction")
	}
	location, err := a.locateWorkspace()
	if err != nil {
		return err
	}
	plan, err := apply.BuildPlan(ctx, location, paths)
	if err != nil {
		return err
	}
	if !a.isJSON {
		printPlan(plan, a.PrintLinef)
	} else if !a.assumeYes && !options.DryRun {
		printPlan(plan, a.Notef)
	}
	err = plan.Authorize(ctx, location, options)
	if err == nil && !options.DryRun {
		err = a.confirm("Move them to " + describeDestination(options) + "?")
	}
	if err != nil || options.DryRun {
		return a.printApplyResult(plan, apply.Result{}, options, err)
	}
	ctx, stop := newInterruptContext()
	defer stop()
	update, clearProgress := a.StartProgress()
	result, err := plan.Apply(ctx, location, options, update)
	clearProgress()
	return a.printApplyResult(plan, result, options, err)
}

type applyJSON struct {
	ID          format.TxnID `json:"id,omitempty"`
	Done        bool         `json:"done"`
	DryRun      bool         `json:"dry_run,omitempty"`
	Files       int          `json:"files"`
	Directories int          `json:"folders"`
	Bytes       int64        `json:"bytes"`
	Targets     []targetJSON `json:"targets"`
}

// printApplyResult prints what was moved, and returns err, the error of the apply.
func (a *app) printApplyResult(plan *apply.Plan, result apply.Result, options apply.Options, err error) error {
	if a.isJSON {
		err = errors.Join(err, a.PrintJSON(applyJSON{
			ID: result.Txn, Done: err == nil && !options.DryRun, DryRun: options.DryRun,
			Files: result.Files, Directories: result.Directories, Bytes: result.Bytes,
			Targets: newPlanJSON(plan).Targets,
		}))
	}
	summary := fmt.Sprintf("moved %s and %s (%s) to %s; `stet undo %s` restores them",
		ui.FormatCount(result.Files, "file"), ui.FormatCount(result.Directories, "directory"),
		ui.FormatBytes(result.Bytes), describeDestination(options), result.Txn)
	switch {
	case err != nil && result.Files+result.Directories > 0:
		a.Notef("stopped before completion: %s", summary)
	case err == nil && options.DryRun:
		a.Notef("would move them to %s; nothing was changed", describeDestination(options))
	case err == nil && !a.isJSON:
		a.PrintLinef("%s", summary)
	}
	return err
}
