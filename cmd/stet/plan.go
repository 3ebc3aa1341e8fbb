package main

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"stet/cmd/stet/ui"
	"stet/fs/apply"
	"stet/platform"
	"stet/platform/pathutil"
)

func newPlanCommand(a *app) *cobra.Command {
	var merge bool
	cmd := &cobra.Command{
		Use:   "plan PATH... | plan --merge SRC DST",
		Short: "Show what a delete or a merge would destroy, and change nothing",
		Long: `Show what ` + "`stet apply`" + ` would remove. Each path is OK, with its kind, item count
and size, or DENY, with the reason. The exit status is 1 if any is denied.

With --merge, list what moving or copying SRC into DST would overwrite, including
names that differ only by case or Unicode form. The exit status is 1 if there is any.`,
		Example: `  stet plan build dist
  stet plan --merge ~/Downloads/photos photos`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if merge {
				return a.planMerge(args)
			}
			location, err := a.locateWorkspace()
			if err != nil {
				return err
			}
			plan, err := apply.BuildPlan(cmd.Context(), location, args)
			if err != nil {
				return err
			}
			if a.isJSON {
				err = a.PrintJSON(newPlanJSON(plan))
			} else {
				printPlan(plan, a.PrintLinef)
			}
			if plan.DeniedCount > 0 {
				return cmp.Or(err, errReported)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&merge, "merge", false, "list what moving or copying SRC into DST would overwrite")
	return cmd
}

func printPlan(plan *apply.Plan, printLine func(string, ...any)) {
	for _, t := range plan.Targets {
		if t.DenialReason != "" {
			printLine("DENY  %s: %s", t.Argument, t.DenialReason)
			continue
		}
		text := fmt.Sprintf("OK    %s: %s, %s, %s", t.Argument, t.Kind, ui.FormatCount(t.Items, "item"),
			ui.FormatBytes(t.Bytes))
		if t.IsNested {
			text += " (counted with another path)"
		}
		if t.RecentPath != "" {
			text += "; RECENT: " + t.RecentPath + " was modified in the last five minutes"
		}
		printLine("%s", text)
	}
	total := fmt.Sprintf("total: %s, %s in %s", ui.FormatCount(plan.Items, "item"), ui.FormatBytes(plan.Bytes),
		ui.FormatCount(len(plan.Targets)-plan.DeniedCount, "path"))
	if plan.DeniedCount > 0 {
		total += fmt.Sprintf("; %d denied", plan.DeniedCount)
	}
	printLine("%s", total)
}

type targetJSON struct {
	ui.Path
	Resolved string        `json:"resolved,omitempty"`
	Status   string        `json:"status"`
	Reason   string        `json:"reason,omitempty"`
	Kind     platform.Kind `json:"kind,omitempty"`
	Items    int           `json:"items"`
	Bytes    int64         `json:"bytes"`
	Recent   bool          `json:"recent"`
}

type planJSON struct {
	Targets []targetJSON `json:"targets"`
	Items   int          `json:"items"`
	Bytes   int64        `json:"bytes"`
	Denied  int          `json:"denied"`
}

func newPlanJSON(plan *apply.Plan) planJSON {
	result := planJSON{Items: plan.Items, Bytes: plan.Bytes, Denied: plan.DeniedCount}
	for _, t := range plan.Targets {
		target := targetJSON{Path: ui.NewPath(t.Argument), Resolved: t.Abs, Status: "DENY", Reason: t.DenialReason}
		if t.DenialReason == "" {
			target.Status, target.Kind, target.Recent = "OK", t.Kind, t.RecentPath != ""
			target.Items, target.Bytes = t.Items, t.Bytes
		}
		result.Targets = append(result.Targets, target)
	}
	return result
}

func (a *app) planMerge(args []string) error {
	if len(args) != 2 || args[0] == "" || args[1] == "" {
		return newUsageError("--merge takes two paths, SRC and DST")
	}
	dir, err := a.getDirectory()
	if err != nil {
		return err
	}
	dir = pathutil.Canonical(dir)
	conflicts, err := apply.FindMergeConflicts(dir, args[0], args[1])
	if err != nil {
		return err
	}
	shortenPath := func(path string) string {
		if rel, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(rel) {
			return rel
		}
		return path
	}
	type conflictJSON struct {
		ui.Path
		Source       string          `json:"source"`
		SourceBase64 []byte          `json:"source_base64,omitempty"`
		Reason       apply.NameMatch `json:"reason"`
	}
	if a.isJSON {
		err = a.PrintJSONList(conflicts, func(conflict apply.Conflict) conflictJSON {
			path, source := shortenPath(conflict.Path), shortenPath(conflict.Source)
			return conflictJSON{ui.NewPath(path), source, ui.GetNonUTF8Bytes(source), conflict.Match}
		})
	} else {
		for _, conflict := range conflicts {
			a.PrintLinef("OVERWRITE  %s, by %s (%s)", shortenPath(conflict.Path), shortenPath(conflict.Source),
				conflict.Match)
		}
		a.PrintLinef("total: %s", ui.FormatCount(len(conflicts), "conflict"))
	}
	if len(conflicts) > 0 {
		return cmp.Or(err, errReported)
	}
	return err
}
