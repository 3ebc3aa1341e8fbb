package maintenance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/store"
)

// Selection selects the content that matches every field that is set. The zero value selects nothing.
type Selection struct {
	IDs         []format.TxnID
	Before      format.Timestamp // transactions that ended before this time
	Rebuildable bool             // files in cache and dependency directories
	Path        format.Path      // every version of a file, under any of its names, or of the files in a directory
}

// IsEmpty reports whether no field is set.
func (s *Selection) IsEmpty() bool {
	return len(s.IDs) == 0 && s.Before == 0 && !s.Rebuildable && s.Path == ""
}

// PurgeRequest holds the parameters of [Scheduler.Purge].
type PurgeRequest struct {
	Selection
	Keep    time.Duration
	Force   bool // also purge transactions that ended less than Keep ago
	DryRun  bool
	AsOf    format.Timestamp // if set, newer content is retained, because the user has not confirmed it
	Session format.SessionID
	Command []format.Text
}

// PurgedTxn describes what is removed from one transaction.
type PurgedTxn struct {
	ID           format.TxnID
	Time         format.Timestamp
	Command      history.CommandLine
	Files        int
	Bytes        int64
	IsWithinKeep bool // it ended less than PurgeRequest.Keep ago
	IsComplete   bool // the transaction is removed as a whole
}

// PurgeReport describes what a purge removed, or would remove in a dry run.
type PurgeReport struct {
	Txns  []PurgedTxn
	Files int
	Bytes int64
	Freed int64 // less than Bytes if other entries share the content
	AsOf  format.Timestamp
	// SnapshotFiles and SnapshotBytes are the part of Files and Bytes that is in the snapshot, not in Txns.
	SnapshotFiles int
	SnapshotBytes int64
	// Events counts the entries of the event log whose command lines are removed, and the prompts that are.
	Events int
	// Unreadable describes the damaged records, in which a match for the selection may remain.
	Unreadable []string
	// DuplicatePaths lists, after a purge by path, other paths under which the same content is still stored.
	DuplicatePaths []format.Path
}

// CountWithinKeep returns the number of transactions that ended less than PurgeRequest.Keep ago.
func (r *PurgeReport) CountWithinKeep() (count int) {
	for _, txn := range r.Txns {
		if txn.IsWithinKeep {
			count++
		}
	}
	return count
}

// IsEmpty reports whether the purge removes nothing.
func (r *PurgeReport) IsEmpty() bool { return len(r.Txns) == 0 && r.Events == 0 && r.Files == 0 }

// ErrWithinKeep is returned if a request without Force selects a transaction that ended less than Keep ago.
var ErrWithinKeep = errors.New("nothing was purged, because some of it is younger than `keep`")

// purgeHistory is [Scheduler.Purge] without the snapshot.
func (s *Scheduler) purgeHistory(
	ctx context.Context, request PurgeRequest, reportProgress func(store.Progress),
) (report PurgeReport, err error) {
	t, err := s.startTask(ctx, priorityForeground)
	if err != nil {
		return report, err
	}
	defer t.finish()
	report.AsOf = request.AsOf
	if report.AsOf == 0 {
		report.AsOf = s.Writer.Stats.NextTimestamp()
	}
	if request.IsEmpty() {
		return report, nil
	}
	scope, err := t.resolveSelection(&request.Selection, report.AsOf)
	if err != nil {
		return report, err
	}
	report.Unreadable = scope.unreadable
	eventEdits, err := t.findEventEdits(scope.matchesEvent)
	if err != nil {
		return report, fmt.Errorf("read %s: %w", s.workspace.EventsPath(), err)
	}
	promptEdits, err := t.findPromptEdits(scope.matchesTurn)
	if err != nil {
		return report, fmt.Errorf("read %s: %w", store.TurnsFile, err)
	}
	report.Events = len(eventEdits.list) + len(promptEdits.list)
	err = t.purgeTransactions(scope, request.Keep, "", &report)
	if request.DryRun || t.isAborted(err) || report.IsEmpty() {
		return report, err
	}
	if report.CountWithinKeep() > 0 && !request.Force {
		return report, ErrWithinKeep
	}
	t.setProgress(store.Progress{Task: "purging", Total: int64(report.Files)}, reportProgress)
	err = t.executePurge(&request, scope, &report)
	return report, err
}

// executePurge deletes the content and the command lines in scope, logs the purge, and completes report.
func (t *task) executePurge(request *PurgeRequest, scope *purgeScope, report *PurgeReport) error {
	err := t.purgeTransactions(scope, request.Keep, format.Purged, report)
	event := store.Event{Kind: store.EventPurge, Session: request.Session, Command: request.Command}
	if request.Path != "" {
		event.Paths = []format.Path{request.Path}
		report.DuplicatePaths = t.findPathsByDigest(scope.digests)
	}
	err = errors.Join(err, t.finishDeletion(event, report.Txns))
	if !request.Rebuildable && !t.isAborted(err) {
		err = errors.Join(err, t.scrubPrompts(scope.matchesTurn), t.scrubCommandLines(scope.txns, scope.matchesEvent))
	}
	report.Freed = t.remover.FreedBytes
	return err
}

// purgeTransactions deletes the content in scope, or only counts it if reason is empty. It overwrites report.Txns,
// report.Files and report.Bytes.
func (t *task) purgeTransactions(
	scope *purgeScope, keep time.Duration, reason format.RemovalReason, report *PurgeReport,
) error {
	report.Txns, report.Files, report.Bytes = nil, 0, 0
	var errs []error
	for _, summary := range scope.txns {
		txn := PurgedTxn{ID: summary.ID, Time: summary.Time}
		var err error
		if scope.hasContent[summary.ID] {
			txn, err = t.deleteContent(summary.ID, scope.filter, scope.asOf, reason)
		}
		if txn.Files > 0 || txn.IsComplete || !scope.selection.Rebuildable && t.hasCommandLines(summary.ID) {
			txn.Command = summary.Command
			txn.IsWithinKeep = time.Since(getEndTime(summary).Std()) < keep
			report.Txns = append(report.Txns, txn)
			report.Files += txn.Files
			report.Bytes += txn.Bytes
		}
		errs = append(errs, err)
		if t.isAborted(err) {
			break
		}
	}
	return errors.Join(errs...)
}

// findPathsByDigest returns up to MaxProblems paths whose stored content has one of digests.
func (t *task) findPathsByDigest(digests history.HashSet[format.Digest]) (paths []format.Path) {
	for _, summary := range listStoredTransactions(t.workspace) {
		for change, err := range t.reader.ScanTransaction(summary) {
			isMatch := err == nil && digests.Contains(change.SHA256) && change.Removal == ""
			if isMatch && len(paths) < format.MaxProblems && !slices.Contains(paths, change.Path) {
				paths = append(paths, change.Path)
			}
		}
	}
	return paths
}
