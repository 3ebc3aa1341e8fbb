package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"stet/cmd/stet/ui"
	"stet/engine/format"
	"stet/engine/rewind"
	"stet/engine/store"
	"stet/fs/lease"
	"stet/fs/workspace"
	"stet/platform"
)

// rewindPrinter prints the report of a restore or an undo.
type rewindPrinter struct {
	rewind.Report
	app           *app
	command       string
	dryRun        bool
	pathArguments []string // the PATH arguments of a restore
	isBare        bool     // an undo with no selection
}

// actionVerbs lists each action, in the order of the summary line, with its verb for a dry run and for a result.
var actionVerbs = []struct {
	action             rewind.Action
	planned, completed string
}{
	{rewind.ActionRecreate, "restore", "restored"},
	{rewind.ActionRevert, "revert", "reverted"},
	{rewind.ActionMerge, "merge", "merged"},
	{rewind.ActionMoveBack, "rename", "renamed"},
	{rewind.ActionRemove, "remove", "removed"},
}

// checkLock fails if another owner holds the lock of the workspace at location. A dry run needs no lock.
func checkLock(location *workspace.Location, command string, options rewind.Options) error {
	if options.DryRun {
		return nil
	}
	return lease.Authorize(context.Background(), location, string(options.Owner), command)
}

// maxPreviewChanges is the number of changes that are printed, except by a dry run or as JSON.
const maxPreviewChanges = 20

// getChangeLimit returns the maximum number of changes that a report lists.
func (a *app) getChangeLimit(dryRun bool) int {
	if dryRun || a.isJSON {
		return 100_000
	}
	return 10_000 // of these, the most informative are printed
}

// rewindFunc performs a restore or an undo.
type rewindFunc func(ctx context.Context, progress func(store.Progress)) (rewind.Report, error)

// runRewind runs call, and displays its progress. Ctrl-C cancels it.
func (a *app) runRewind(command string, dryRun bool, call rewindFunc) (rewindPrinter, error) {
	ctx, stop := newInterruptContext()
	defer stop()
	update, clearProgress := a.StartProgress()
	defer clearProgress()
	report, err := call(ctx, update)
	if a.grants != nil {
		a.grants.Release(report.ReleasedGrants...)
	}
	return rewindPrinter{Report: report, app: a, command: command, dryRun: dryRun}, err
}

// printPreview prints the planned changes before the confirmation prompt.
func (r rewindPrinter) printPreview() {
	printLine := r.app.PrintLinef
	if r.app.isJSON {
		printLine = r.app.Notef
	}
	r.printChanges(printLine, maxPreviewChanges)
	r.printProblems()
	r.printMovedIn()
}

// printResult prints the outcome, including each change if showChanges is set, and returns the command's error.
func (r rewindPrinter) printResult(err error, showChanges bool) error {
	switch {
	case err != nil:
		r.printProblems()
		return err
	case r.app.isJSON:
		if err := r.printJSON(); err != nil {
			return err
		}
	case showChanges && r.dryRun:
		r.printChanges(r.app.PrintLinef, len(r.Changes))
	case showChanges:
		r.printChanges(r.app.PrintLinef, maxPreviewChanges)
	}
	r.printProblems()
	r.printMovedIn()
	r.printSummary()
	if r.Skipped > 0 {
		return errReported
	}
	return nil
}

func (r rewindPrinter) printChanges(printLine func(string, ...any), limit int) {
	const maxSources = 5
	prefix := map[string]string{"undo": "undo", "restore": "version from"}[r.command]
	for _, source := range r.Sources[max(0, len(r.Sources)-maxSources):] {
		printLine("%s %s (%s): %.100s", prefix, source.ID, ui.FormatTime(source.Time.Std()), ui.FormatCommand(&source))
	}
	if omittedCount := len(r.Sources) - maxSources; omittedCount > 0 {
		printLine("and %s", ui.FormatCount(omittedCount, "earlier transaction"))
	}
	omittedCount := r.CountChanges()
	for _, item := range ui.SummarizeChanges(orderRemovalsFirst(r.Changes), limit) {
		text := ui.FormatPath(item.Path, item.Kind == platform.KindDir)
		if item.From != "" {
			text = fmt.Sprintf("%s -> %s", item.From, text)
		}
		if item.DescendantCount > 0 {
			text += " and " + ui.FormatNumber(item.DescendantCount) + " inside"
		}
		omittedCount -= 1 + item.DescendantCount
		printLine("  %-8s  %s", r.getActionVerb(item.Action), text)
	}
	if omittedCount > 0 {
		printLine("  and %s more", ui.FormatNumber(omittedCount))
	}
}

// orderRemovalsFirst returns changes with each removal that frees a path for another file at the front. After the
// other change, it would read as the removal of the restored file.
func orderRemovalsFirst(changes []rewind.Change) []rewind.Change {
	isDestination := map[format.Path]bool{}
	for _, change := range changes {
		if change.Action != rewind.ActionRemove {
			isDestination[change.Path] = true
		}
	}
	var removals, others []rewind.Change
	for _, change := range changes {
		if change.Action == rewind.ActionRemove && isDestination[change.Path] {
			removals = append(removals, change)
		} else {
			others = append(others, change)
		}
	}
	return append(removals, others...)
}

func (r rewindPrinter) getActionVerb(action rewind.Action) string {
	for _, verbs := range actionVerbs {
		if verbs.action == action && r.dryRun {
			return verbs.planned
		} else if verbs.action == action {
			return verbs.completed
		}
	}
	return string(action)
}

func (r rewindPrinter) printProblems() {
	for _, p := range r.Problems {
		if p.Path == "" {
			r.app.Note("stet: ", p.Detail)
		} else {
			r.app.Notef("skipped %s: %s", p.Path, p.Detail)
			r.printConflicts(p.Path)
		}
	}
	if omittedCount := r.Skipped - len(r.Problems); omittedCount > 0 {
		r.app.Notef("skipped %s more", ui.FormatNumber(omittedCount))
	}
	force := "--force replaces what is there now, after capturing it"
	if r.command == "restore" {
		force += "; --to DIR restores elsewhere"
	}
	for _, hint := range []struct {
		reasons []rewind.Reason
		text    string
	}{
		{[]rewind.Reason{rewind.ReasonChanged, rewind.ReasonOccupied}, force},
		{[]rewind.Reason{rewind.ReasonOpen}, "stop that process, then run the same command again"},
		{[]rewind.Reason{rewind.ReasonFailed}, "fix the cause, then run the same command again"},
		{[]rewind.Reason{rewind.ReasonDenied}, formatSandboxHint(r.getRetryArgs())},
		{[]rewind.Reason{rewind.ReasonContentRemoved, rewind.ReasonMissing},
			"`stet show PATH` lists a path's versions, and `stet list PATH` looks in every workspace"},
		{[]rewind.Reason{rewind.ReasonDamaged}, "`stet verify` checks the whole store"},
	} {
		matchesHint := func(problem rewind.Problem) bool { return slices.Contains(hint.reasons, problem.Reason) }
		if slices.ContainsFunc(r.Problems, matchesHint) {
			r.app.Note("hint: ", hint.text)
		}
	}
}

// formatCounts returns the number of changes for each action.
func (r rewindPrinter) formatCounts() string {
	var parts []string
	for _, verbs := range actionVerbs {
		if n := r.Counts[verbs.action]; n > 0 {
			parts = append(parts, r.getActionVerb(verbs.action)+" "+ui.FormatNumber(n))
		}
	}
	return strings.Join(parts, ", ")
}

func (r rewindPrinter) printSummary() {
	switch summary := r.formatCounts(); {
	case summary == "" && r.Skipped > 0:
		r.app.Notef("nothing was changed")
		if r.command == "undo" && r.Txn != "" && len(r.Sources) == 1 {
			const hint = "the next `stet undo` goes further back; `stet undo %s` tries this one again"
			r.app.Note("hint: ", fmt.Sprintf(hint, r.Sources[0].ID))
		}
	case summary == "":
		r.app.Notef("nothing to %s: every path is already in the requested state", r.command)
	case r.dryRun:
		r.app.Notef("would %s; nothing was changed", summary)
	default:
		r.app.Notef("%s; `stet undo %s` reverts this", summary, r.Txn)
	}
	if len(r.pathArguments) > 0 && len(r.Sources) > 0 {
		path := quotePathArgument(r.pathArguments[0])
		r.app.Note("hint: ", fmt.Sprintf("`stet show %s` lists the other versions; choose one with --id or --at", path))
	}
}

func (r rewindPrinter) printJSON() error {
	type change struct {
		Action rewind.Action `json:"action"`
		ui.Path
		From       string        `json:"from,omitempty"`
		FromBase64 []byte        `json:"from_base64,omitempty"`
		Kind       platform.Kind `json:"kind"`
		Size       int64         `json:"size"`
		ID         format.TxnID  `json:"id,omitempty"`
		Merged     bool          `json:"merged,omitempty"`
	}
	type problem struct {
		ui.Path
		Reason rewind.Reason `json:"reason"`
		Detail string        `json:"detail"`
	}
	result := struct {
		ID        format.TxnID   `json:"id,omitempty"`
		DryRun    bool           `json:"dry_run"`
		Sources   []format.TxnID `json:"sources"`
		Changed   int            `json:"changed"`
		Unchanged int            `json:"unchanged"`
		Skipped   int            `json:"skipped"`
		Problems  []problem      `json:"problems"`
		Conflicts []conflictJSON `json:"conflicts,omitempty"`
	}{
		ID: r.Txn, DryRun: r.dryRun, Sources: []format.TxnID{}, Changed: r.CountChanges(),
		Unchanged: r.UnchangedCount, Skipped: r.Skipped, Problems: []problem{},
		Conflicts: newConflictsJSON(r.Conflicts),
	}
	for _, source := range r.Sources {
		result.Sources = append(result.Sources, source.ID)
	}
	for _, p := range r.Problems {
		result.Problems = append(result.Problems, problem{ui.NewPath(p.Path), p.Reason, p.Detail})
	}
	return r.app.PrintJSONObject(result, "changes", func(yield func(change) bool) {
		for _, item := range r.Changes {
			result := change{
				Action: item.Action, Path: ui.NewPath(item.Path), Kind: item.Kind, Size: item.Size, ID: item.Txn,
				From: string(item.From), FromBase64: ui.GetNonUTF8Bytes(item.From),
			}
			if item.Action == rewind.ActionMerge {
				result.Action, result.Merged = rewind.ActionRevert, true
			}
			if !yield(result) {
				return
			}
		}
	})
}
