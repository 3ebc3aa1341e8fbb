package review

import (
	"context"
	"time"

	"stet/engine/format"
	"stet/engine/history"
)

// The functions in this file serve output that is not a review, and must not delay it. They search less of the
// workspace, so more versions may count as only copies.
const (
	maxQuicklySearchedFiles = 2000
	maxQuicklyLoadedEntries = 5000
	quickTimeout            = 3 * time.Second
)

// FindOnlyCopies returns the only copies that entries lost, which are in chronological order.
func (r *Reviewer) FindOnlyCopies(ctx context.Context, entries []*history.Change) Changes {
	changes := replay(entries).listChanges()
	r.classifyQuickly(ctx, []Changes{changes})
	return changes.ListOnlyCopies()
}

// FindOnlyCopiesIn returns the only copies that txns lost together. It omits what cannot be read. Of many entries it
// omits the bulk (see [history.Reader.LoadNonBulkChanges]), or all if too many remain.
func (r *Reviewer) FindOnlyCopiesIn(ctx context.Context, txns history.Summaries) Changes {
	entryCount, nonBulkCount := countEntries(txns)
	if nonBulkCount > maxQuicklyLoadedEntries {
		return nil
	}
	return r.FindOnlyCopies(ctx, r.loadQuickly(txns, entryCount))
}

func countEntries(txns history.Summaries) (entryCount, nonBulkCount int) {
	for _, txn := range txns {
		entryCount += txn.CountChanges() + txn.Housekeeping
		nonBulkCount += txn.NonBulkCount
	}
	return entryCount, nonBulkCount
}

// loadQuickly is loadEntries, without the bulk if entryCount, that of the whole query, is large.
func (r *Reviewer) loadQuickly(txns history.Summaries, entryCount int) []*history.Change {
	load := r.reader.LoadChanges
	if entryCount > maxQuicklyLoadedEntries {
		load = r.reader.LoadNonBulkChanges
	}
	entries, _ := load(txns)
	return r.dropSpeculative(entries)
}

// FindOnlyCopiesByTxn is [Reviewer.FindOnlyCopiesIn] for each of txns by itself, without those that have been
// restored. The limit on entries is shared, in the order of txns. index is nil unless the caller has opened one.
func (r *Reviewer) FindOnlyCopiesByTxn(
	ctx context.Context, index *history.Index, txns history.Summaries,
) map[format.TxnID]Changes {
	changesByTxn := map[format.TxnID]Changes{}
	var lists []Changes
	entryCount, _ := countEntries(txns)
	remainingCount := maxQuicklyLoadedEntries
	for _, txn := range txns {
		if txn.NonBulkCount <= remainingCount {
			remainingCount -= txn.NonBulkCount
			changesByTxn[txn.ID] = replay(r.loadQuickly(history.Summaries{txn}, entryCount)).listChanges()
			lists = append(lists, changesByTxn[txn.ID])
		}
	}
	r.classifyQuickly(ctx, lists)
	_ = r.markRestored(index, nil, lists)
	for id, changes := range changesByTxn {
		changesByTxn[id] = changes.ListOnlyCopies()
	}
	return changesByTxn
}

func (r *Reviewer) classifyQuickly(ctx context.Context, lists []Changes) {
	ctx, cancel := context.WithTimeout(ctx, quickTimeout)
	defer cancel()
	classifier := r.newClassifier()
	classifier.MaxSearchedFiles = maxQuicklySearchedFiles
	r.classifyLosses(ctx, classifier, lists)
}
