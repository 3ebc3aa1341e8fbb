package maintenance

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"stet/engine/format"
	"stet/engine/journal"
	"stet/engine/store"
)

// maxReportedProblems bounds VerifyReport.Problems.
const maxReportedProblems = 10_000

// Problem is one inconsistency in the store.
type Problem struct {
	Txn     format.TxnID
	Path    format.Path // empty unless the problem concerns one entry
	Message format.Text
}

// VerifyReport is the result of [Scheduler.Verify].
type VerifyReport struct {
	Transactions int
	Objects      int
	Bytes        int64
	Found        int // objects without a record, now listed in a transaction of kind "found"
	Damaged      int // the number of problems, including those omitted from Problems
	Problems     []Problem
}

// addProblem adds err, unless it is nil. If path is empty, each part of a joined error is one problem.
func (r *VerifyReport) addProblem(id format.TxnID, path format.Path, err error) {
	if err == nil {
		return
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok && path == "" {
		for _, part := range joined.Unwrap() {
			r.addProblem(id, path, part)
		}
		return
	}
	r.Damaged++
	if len(r.Problems) < maxReportedProblems {
		r.Problems = append(r.Problems, Problem{id, path, format.Text(err.Error())})
	}
}

// verifier holds the state of one call of Verify.
type verifier struct {
	task           *task
	repairer       *journal.Repairer
	report         VerifyReport
	totalBytes     int64
	reportProgress func(store.Progress) // may be nil
}

// verifyHistory is [Scheduler.Verify] without the snapshot.
func (s *Scheduler) verifyHistory(ctx context.Context, reportProgress func(store.Progress)) (VerifyReport, error) {
	t, err := s.startTask(ctx, priorityForeground)
	if err != nil {
		return VerifyReport{}, err
	}
	defer t.finish()
	v := &verifier{task: t, totalBytes: s.Writer.Stats.Get().Bytes, reportProgress: reportProgress}
	v.report.addProblem("", "", s.Writer.Checkpoint())
	if err := v.verifyTransactions(); err != nil {
		return v.report, err
	}
	if err := s.Writer.Checkpoint(); err == nil {
		// This hashes the found objects and removes the markers.
		if err := t.finalizeTransactions(s.listFinalizable()); t.isAborted(err) {
			return v.report, err
		}
	}
	_, err = s.workspace.ReadEvents()
	v.report.addProblem("", "", err)
	v.report.addProblem("", "", t.reader.RebuildIndexes(t.throttle))
	t.remover.HasOrphans = true
	t.remover.PruneHashIndexes()
	t.recountUsage()
	return v.report, nil
}

// verifyTransactions verifies every transaction that has a manifest or an object directory.
func (v *verifier) verifyTransactions() error {
	t := v.task
	ids, err := t.workspace.ListTransactions()
	if err != nil {
		return err
	}
	v.report.Transactions = len(ids)
	for _, root := range t.writer.Roots.List() {
		for _, name := range store.ListNames(root.Dir, store.ObjectsDir) {
			if format.IsValidID(name) {
				ids = append(ids, format.TxnID(name))
			}
		}
	}
	slices.Sort(ids)
	v.repairer = t.writer.NewRepairer(t.remover)
	defer v.repairer.Close()
	for _, id := range slices.Compact(ids) {
		err := v.verifyTransaction(id)
		if t.isAborted(err) {
			return err
		}
		if !isOutOfSpace(err) {
			v.report.addProblem(id, "", err)
		}
	}
	v.report.Found = v.repairer.Recovery.Found
	return nil
}

func (v *verifier) verifyTransaction(id format.TxnID) error {
	writer := v.task.writer
	manifest, err := v.task.workspace.OpenManifest(id)
	if store.IgnoreNotExist(err) != nil {
		return err
	}
	isIntact := true
	if manifest != nil {
		defer manifest.Close()
		isIntact = len(manifest.Problems) == 0
		v.report.addProblem(id, "", errors.Join(manifest.Problems...))
	}
	switch {
	case writer.HasRecoveryMarker(id): // the writer may still change it
	case manifest == nil || manifest.Ended:
		dirs := writer.Roots.OpenObjectDirs(id)
		// A damaged line can be repaired by hand, so its object keeps its name.
		v.report.addProblem(id, "", v.repairer.ReconcileObjects(manifest, dirs, isIntact))
		dirs.Close()
	case isIntact && !writer.Roots.HasMissingRoot:
		if err := v.repairer.RecoverTxn(id); err != nil {
			return fmt.Errorf("recover interrupted transaction %s: %w", id, err)
		}
	}
	return v.task.finalizeObjects(id, v.recordResult)
}

// recordResult is the verifyCallback.
func (v *verifier) recordResult(entry *format.Entry, err error) {
	if err != nil {
		if _, err := v.task.writer.ManifestDir.Stat(entry.Txn.ManifestName()); err != nil {
			return // the mount's self-test has discarded its transaction in the meantime
		}
	}
	v.report.Objects++
	v.report.Bytes += entry.Before.Size
	v.report.addProblem(entry.Txn, entry.Path, err)
	if v.reportProgress != nil {
		doneKiB := min(v.report.Bytes, v.totalBytes) >> 10
		v.reportProgress(store.Progress{Task: "verifying", Done: doneKiB, Total: v.totalBytes >> 10})
	}
}
