package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"stet/cmd/stet/ui"
	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/maintenance"
	"stet/fs/catalog"
	"stet/fs/client"
	"stet/policy/config"
)

type purgeOptions struct {
	olderThan                  timeFlag
	path                       string
	rebuildable, force, dryRun bool
}

func newPurgeCommand(a *app) *cobra.Command {
	var options purgeOptions
	cmd := &cobra.Command{
		Use:   "purge [ID...]",
		Short: "Permanently delete files from the store",
		Long: `Permanently delete files from the store, after listing them and asking for confirmation.
The records keep their paths and lose their command lines. At least one filter is
required, and a file must match all filters. Transactions younger than the retention
period (keep in the configuration) need --force. Purge is refused inside a run.`,
		Example: `  stet purge --older-than 30d
  stet purge --force b7x2md
  stet purge --force --rebuildable
  stet purge --force --path .env`,
		RunE: func(cmd *cobra.Command, ids []string) error {
			if slices.Contains(ids, "") || cmd.Flags().Changed("path") && options.path == "" {
				return newUsageError("an ID or a path cannot be empty")
			}
			if len(ids) == 0 && options.olderThan.IsZero() && !options.rebuildable && options.path == "" {
				return newUsageError("nothing was purged; choose with an ID, --older-than, --rebuildable or --path")
			}
			return a.runPurge(ids, options)
		},
	}
	flags := cmd.Flags()
	flags.Var(&options.olderThan, "older-than", "transactions older than `AGE`: 30d, 2.weeks.ago, 2026-03-31")
	flags.BoolVar(&options.rebuildable, "rebuildable", false,
		"only node_modules, __pycache__ and directories with a CACHEDIR.TAG")
	flags.StringVar(&options.path, "path", "", "every version of the file at `PATH`, or of every file in a directory")
	addForceFlag(cmd, &options.force, "include transactions that are younger than the retention period")
	addDryRunFlag(cmd, &options.dryRun)
	return cmd
}

func (a *app) runPurge(ids []string, options purgeOptions) error {
	if err := client.CheckPurgeAllowed(); err != nil {
		return err
	}
	settings, err := config.Load()
	if err != nil {
		return err
	}
	h, err := a.loadHistory()
	if err != nil {
		return err
	}
	template := maintenance.PurgeRequest{Keep: settings.Keep, Force: options.force}
	template.Rebuildable, template.Before = options.rebuildable, options.olderThan.getTimestamp()
	purge, err := h.catalog.NewPurge(template, ids, options.path)
	if err != nil {
		return err
	}
	update, clearProgress := a.StartProgress()
	plan, err := purge.Plan(context.Background(), update)
	clearProgress()
	if err != nil {
		return err
	}
	if plan.IsEmpty() && len(plan.Unreadable) > 0 {
		return checkPurgeComplete(&plan)
	}
	if plan.IsEmpty() {
		return a.reportEmptyPurge(options, !purge.HasLossAtPath())
	}
	if !a.isJSON && len(plan.Txns) > 0 {
		a.printPurgePlan(&plan)
	}
	description := describePurge(&plan)
	switch {
	case options.dryRun:
		return errors.Join(checkPurgeComplete(&plan), a.reportPurge(&plan, true, "would purge "+description))
	case plan.CountWithinKeep() > 0 && !options.force:
		count := ui.FormatCount(plan.CountWithinKeep(), "transaction")
		return withHint(fmt.Errorf("%w: %s", maintenance.ErrWithinKeep, count), "add --force to purge it anyway")
	}
	if err := a.confirm("Permanently delete " + description + "?"); err != nil {
		return err
	}
	return a.executePurge(purge)
}

// describePurge returns the totals of plan, as in "2 files (11 B) from 1 transaction and the snapshot".
func describePurge(plan *maintenance.PurgeReport) string {
	var sources []string
	if len(plan.Txns) > 0 {
		sources = append(sources, ui.FormatCount(len(plan.Txns), "transaction"))
	}
	if plan.SnapshotFiles > 0 {
		sources = append(sources, "the snapshot")
	}
	if len(sources) == 0 {
		return "the command lines of " + ui.FormatCount(plan.Events, "run")
	}
	return fmt.Sprintf("%s (%s) from %s",
		ui.FormatCount(plan.Files, "file"), ui.FormatBytes(plan.Bytes), strings.Join(sources, " and "))
}

func (a *app) executePurge(purge *catalog.Purge) error {
	ctx, stop := newInterruptContext()
	defer stop()
	update, clearProgress := a.StartProgress()
	result, err := purge.Execute(ctx, update)
	clearProgress()
	for _, path := range result.DuplicatePaths {
		a.Notef("the same content is still stored as %s; purge it with --path", path)
	}
	summary := fmt.Sprintf("purged %s (%s), which freed %s",
		ui.FormatCount(result.Files, "file"), ui.FormatBytes(result.Bytes), ui.FormatBytes(result.Freed))
	printErr := a.reportPurge(&result, false, summary)
	return errors.Join(err, checkPurgeComplete(&result), printErr)
}

// checkPurgeComplete fails if damaged records may hide something that the selection matches.
func checkPurgeComplete(report *maintenance.PurgeReport) error {
	if len(report.Unreadable) == 0 {
		return nil
	}
	return fmt.Errorf("the purge is incomplete: %s", strings.Join(report.Unreadable, "\n"))
}

func (a *app) reportEmptyPurge(options purgeOptions, isUnknown bool) error {
	if catalog.IsGlob(options.path) && isUnknown {
		err := fmt.Errorf("--path takes one file or directory, not a glob, and nothing called %s has been captured",
			options.path)
		return withHint(err, "`stet list %s` shows what it matches; purge each of those", ui.Quote(options.path))
	}
	if options.path != "" && isUnknown {
		return withHint(fmt.Errorf("nothing of %s has been captured", options.path),
			"`stet list NAME` finds a file by its name")
	}
	return a.reportPurge(&maintenance.PurgeReport{}, options.dryRun, "nothing to purge")
}

func (a *app) printPurgePlan(plan *maintenance.PurgeReport) {
	table := a.NewTable(
		ui.Column{Title: "ID"},
		ui.Column{Title: "WHEN"},
		ui.Column{Title: "FILES"},
		ui.Column{Title: "SIZE"},
		ui.Column{Title: "COMMAND", Overflow: ui.TruncateEnd},
	)
	for _, txn := range plan.Txns {
		command := ui.FormatCommand(&history.Summary{Command: txn.Command})
		table.AddRow(ui.Plain, string(txn.ID), a.FormatTableTime(txn.Time.Std()),
			ui.FormatNumber(txn.Files), ui.FormatBytes(txn.Bytes), command)
	}
	if plan.SnapshotFiles > 0 {
		table.AddRow(ui.Plain, "-", "-",
			ui.FormatNumber(plan.SnapshotFiles), ui.FormatBytes(plan.SnapshotBytes), "(the snapshot's copy)")
	}
	table.Flush()
}

type purgedJSON struct {
	ID           format.TxnID `json:"id"`
	Files        int          `json:"files"`
	Bytes        int64        `json:"bytes"`
	IsWithinKeep bool         `json:"young"`
}

func (a *app) reportPurge(report *maintenance.PurgeReport, dryRun bool, line string) error {
	if !a.isJSON {
		a.PrintLinef("%s", line)
		return nil
	}
	txns := make([]purgedJSON, len(report.Txns))
	for i, txn := range report.Txns {
		txns[i] = purgedJSON{txn.ID, txn.Files, txn.Bytes, txn.IsWithinKeep}
	}
	return a.PrintJSON(struct {
		DryRun        bool         `json:"dry_run"`
		Files         int          `json:"files"`
		Bytes         int64        `json:"bytes"`
		Freed         int64        `json:"freed"`
		Transactions  []purgedJSON `json:"transactions"`
		SnapshotFiles int          `json:"snapshot_files,omitempty"`
		SnapshotBytes int64        `json:"snapshot_bytes,omitempty"`
	}{
		DryRun: dryRun, Files: report.Files, Bytes: report.Bytes, Freed: report.Freed, Transactions: txns,
		SnapshotFiles: report.SnapshotFiles, SnapshotBytes: report.SnapshotBytes,
	})
}
