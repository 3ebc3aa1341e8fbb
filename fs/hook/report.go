package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/review"
	"stet/engine/store"
	"stet/fs/agent"
	"stet/fs/client"
	"stet/fs/workspace"
	"stet/policy"
)

// reportLosses describes what the event's command was refused and, if it lost an only copy, what it destroyed.
// Otherwise it returns "".
func reportLosses(
	ctx context.Context, location *workspace.Location, event agent.HookEvent, state callState,
) (string, error) {
	report := lossReport{since: state.Since}
	if len(state.Captured) > 0 {
		var err error
		report.confirmed, err = client.Call(ctx, location, confirmOperation, state.Captured, nil)
		if err != nil {
			return "", err
		}
	}
	caller, err := client.Refresh(ctx, location)
	if err != nil {
		return "", err
	}
	summaries, err := client.ListRecent(ctx, location, state.Since)
	for _, summary := range summaries {
		isOwnSession := summary.InRun == caller.InRun && (!summary.InRun || summary.Session == caller.Session)
		isCommand := summary.Kind == format.TxnCommand || summary.Kind == format.TxnApply
		isOwn := isOwnSession || slices.Contains(state.scanned, summary.ID)
		if isOwn && isCommand && summary.LastTime >= state.Since && summary.UndoneBy == "" {
			err = errors.Join(err, report.addTransaction(location.Workspace, summary))
		}
	}
	if len(report.transactionIDs) > 0 {
		slices.SortStableFunc(report.entries, func(a, b *history.Change) int { return cmp.Compare(a.Time, b.Time) })
		reviewer := review.NewReviewer(location.Workspace, location.Root, location.Home)
		report.onlyCopies = reviewer.FindOnlyCopies(ctx, report.entries)
	}
	stetCommand := "stet"
	if location.Path(event.Directory).IsExternal() {
		stetCommand += " -C " + policy.Quote(location.Root)
	}
	return strings.TrimSpace(report.formatLosses(stetCommand) + "\n" + report.formatRefusals()), err
}

// lossReport summarises the entries of one command.
type lossReport struct {
	since     format.Timestamp
	confirmed []format.ObjectID // the captures made before the command whose files it has changed

	deletedCount, overwrittenCount, directoryCount, refusedCount int

	entries        []*history.Change
	onlyCopies     review.Changes
	transactionIDs []string // of the transactions with a loss, newest first
	firstRefusal   *format.Entry
}

func (r *lossReport) addTransaction(workspace *store.Workspace, summary *history.Summary) (readError error) {
	if !summary.IsDestructive() && summary.Refused == 0 {
		return nil
	}
	hasLoss := false
	for entry, err := range history.NewReader(workspace).ScanTransaction(summary) {
		switch {
		case err != nil:
			readError = err
			continue
		case entry.Time < r.since, entry.Speculative && !slices.Contains(r.confirmed, entry.Object()):
			continue
		case entry.Removal == format.NotCovered: // see eventScan.formatProblems
			continue
		case entry.Refusal != nil:
			r.addRefusal(entry.Entry)
		case entry.IsLoss():
			r.addLoss(entry.Entry)
			hasLoss = true
		}
		r.entries = append(r.entries, &entry)
	}
	if hasLoss {
		r.transactionIDs = append(r.transactionIDs, string(summary.ID))
	}
	return readError
}

func (r *lossReport) addRefusal(entry *format.Entry) {
	r.refusedCount++
	if r.firstRefusal == nil {
		r.firstRefusal = entry
	}
}

func (r *lossReport) addLoss(entry *format.Entry) {
	switch {
	case entry.IsDirectory():
		r.directoryCount++
	case entry.Op == format.OpUnlink:
		r.deletedCount++
	default:
		r.overwrittenCount++
	}
}

func (r *lossReport) formatLosses(stetCommand string) string {
	if len(r.onlyCopies) == 0 {
		return ""
	}
	var losses, paths []string
	appendLoss := func(verb string, count int, singular, plural string) {
		if count > 0 {
			losses = append(losses, verb+" "+english.Plural(count, singular, plural))
		}
	}
	appendLoss("deleted", r.deletedCount, "file", "files")
	appendLoss("removed", r.directoryCount, "directory", "directories")
	appendLoss("overwrote", r.overwrittenCount, "file", "files")
	for _, fold := range r.onlyCopies.Fold(maxListedItems) {
		path := quoteText(string(fold.Path))
		if len(fold.Changes) > 1 {
			path = english.Plural(len(fold.Changes), "file", "") + " in " + path
		}
		paths = append(paths, path)
	}
	undoAdvice := fmt.Sprintf("`%s undo %s --yes`", stetCommand, r.transactionIDs[0])
	if len(r.transactionIDs) > 1 {
		undoAdvice += fmt.Sprintf(", then the same for %s in `%s list`",
			joinFirst(r.transactionIDs[1:], ", "), stetCommand)
	}
	return fmt.Sprintf("stet: this command %s, including the only copy of %s, and stet captured a copy. "+
		"If that was a mistake, run %s, or `%s restore --force PATH` for one path.",
		english.WordSeries(losses, "and"), joinFirst(paths, ", "), undoAdvice, stetCommand)
}

func (r *lossReport) formatRefusals() string {
	if r.firstRefusal == nil {
		return ""
	}
	refusal := r.firstRefusal.Refusal
	return fmt.Sprintf("stet refused %s, such as to %s %s: %s. Do not work around this. For the user: %s.",
		english.Plural(r.refusedCount, "change", ""), refusal.Action, quoteText(string(r.firstRefusal.Path)),
		quoteMessage(string(refusal.Rule)), quoteMessage(string(refusal.OverrideHint)))
}
