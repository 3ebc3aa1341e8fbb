package maintenance

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// To finalize a transaction is to drain its objects from the staging root, and to hash, deduplicate and repack them.

// failedTxnSet holds the transactions whose finalization failed, which the background loop does not retry.
type failedTxnSet struct {
	mutex sync.Mutex
	ids   map[format.TxnID]bool
}

func (f *failedTxnSet) add(id format.TxnID) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.ids == nil {
		f.ids = map[format.TxnID]bool{}
	}
	f.ids[id] = true
}

func (f *failedTxnSet) remove(id format.TxnID) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	delete(f.ids, id)
}

func (f *failedTxnSet) contains(id format.TxnID) bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.ids[id]
}

// Finalize drains, hashes and deduplicates everything captured so far, without throttling. report may be nil.
func (s *Scheduler) Finalize(ctx context.Context, report func(store.Progress)) error {
	t, err := s.startTask(ctx, priorityForeground)
	if err != nil {
		return err
	}
	defer t.finish()
	if err := s.Writer.Checkpoint(); err != nil {
		return err
	}
	t.setProgress(store.Progress{Task: "hashing"}, report)
	return t.finalizeTransactions(s.listBacklog())
}

// listBacklog returns the transactions that have objects to hash.
func (s *Scheduler) listBacklog() []format.TxnID {
	// A transaction moves from the first list to the second, so this order misses none.
	ids := s.Writer.ListMarkedUnfinalized()
	ids = append(ids, s.Writer.ListUnfinalized()...)
	slices.Sort(ids)
	return slices.Compact(ids)
}

// HasLargeBacklog reports whether [Scheduler.Finalize] would take longer than a user should wait.
func (s *Scheduler) HasLargeBacklog() bool {
	const maxFiles, maxBytes = 1000, 32 << 20
	summaries, _ := s.reader.ReadSummariesByID(s.listBacklog()) // Finalize reports the error
	fileCount, byteCount := 0, int64(0)
	for _, summary := range summaries {
		fileCount += summary.Files + summary.HousekeepingFiles
		byteCount += summary.Bytes + summary.HousekeepingBytes
	}
	return fileCount > maxFiles || byteCount > maxBytes
}

// finalizeInBackground ignores errors other than preemption, which Verify reports.
func (s *Scheduler) finalizeInBackground(ctx context.Context) {
	t, err := s.startTask(ctx, priorityBackground)
	if err != nil {
		return
	}
	defer t.finish()
	err = t.finalizeTransactions(s.listFinalizable())
	if errors.Is(err, errPreempted) {
		s.txnDurable.fire()
	}
	s.Writer.Roots.FillReserve()
}

// listFinalizable returns the durable transactions that await finalization and have not failed it.
func (s *Scheduler) listFinalizable() []format.TxnID {
	return slices.DeleteFunc(s.Writer.ListUnfinalized(), s.failedTxns.contains)
}

// finalizeTransactions finalizes each of ids and removes its marker.
func (t *task) finalizeTransactions(ids []format.TxnID) error {
	var errs []error
	for _, id := range ids {
		t.scheduler.failedTxns.remove(id)
		markerPath := filepath.Join(t.workspace.Dir(), store.UnfinalizedDir, string(id))
		markerBefore, _ := platform.StatPath(markerPath)
		err := t.finalizeObjects(id, nil)
		if t.isAborted(err) {
			return err
		}
		t.reader.IndexLargeManifest(id, t.throttle)
		t.writer.WithLock(id, func(bool) {
			if err != nil {
				t.scheduler.failedTxns.add(id)
				return
			}
			// The writer replaces the marker if the transaction has gained entries in the meantime.
			marker, _ := platform.StatPath(markerPath)
			if marker.ID == markerBefore.ID {
				_ = os.Remove(markerPath)
			}
		})
		if !isOutOfSpace(err) {
			errs = append(errs, err)
		}
	}
	if t.remover.HasOrphans {
		t.remover.PruneHashIndexes()
	}
	return errors.Join(errs...)
}
