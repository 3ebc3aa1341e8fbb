package journal

import (
	"stet/engine/format"
	"stet/engine/store"
)

// maxRecentTxns bounds recentTxns.lastChange.
const maxRecentTxns = 4096

// recentTxns holds the transactions that the writer has changed after since.
type recentTxns struct {
	since      format.Timestamp
	lastChange map[format.TxnID]format.Timestamp
}

func newRecentTxns(since format.Timestamp) recentTxns {
	return recentTxns{since: since, lastChange: map[format.TxnID]format.Timestamp{}}
}

func (r *recentTxns) add(id format.TxnID, changeTime format.Timestamp) {
	if len(r.lastChange) >= maxRecentTxns {
		r.since = changeTime
		clear(r.lastChange)
	}
	r.lastChange[id] = changeTime
}

// ListRecent returns the transactions that began or gained an entry at or after since, without reading the history.
// isComplete is false if the writer's record does not reach back to since.
func (w *Writer) ListRecent(since format.Timestamp) (ids []format.TxnID, isComplete bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, changeTime := range w.recent.lastChange {
		if changeTime >= since {
			ids = append(ids, id)
		}
	}
	return ids, since > w.recent.since
}

// OpenTxn describes a transaction that is being written.
type OpenTxn struct {
	Header format.Header
	Last   format.Timestamp // of its newest committed entry, or 0
}

// ListOpen returns the transactions that are being written, in no order.
func (w *Writer) ListOpen() (txns []OpenTxn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, t := range w.openTxns {
		txns = append(txns, OpenTxn{Header: t.Header, Last: t.lastEntryTime})
	}
	return txns
}

// IsOpen reports whether the transaction id is being written.
func (w *Writer) IsOpen(id format.TxnID) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.openTxns[id] != nil
}

// WithLock calls use with the writer's mutex held, so that the transaction id is neither reopened nor ended
// meanwhile. use must not call the writer.
func (w *Writer) WithLock(id format.TxnID, use func(isOpen bool)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	use(w.openTxns[id] != nil)
}

// ListUnfinalized returns the transactions that have ended, are durable and have objects to hash. It returns nil
// once the writer is closed.
func (w *Writer) ListUnfinalized() (ids []format.TxnID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.isClosed {
		return nil
	}
	for _, name := range store.ListNames(w.Roots.Primary.Dir, store.UnfinalizedDir) {
		if format.IsValidID(name) {
			ids = append(ids, format.TxnID(name))
		}
	}
	return ids
}

// ListMarkedUnfinalized returns the transactions that have objects to hash and still have a recovery marker.
// A checkpoint moves those that have ended to [Writer.ListUnfinalized].
func (w *Writer) ListMarkedUnfinalized() (ids []format.TxnID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, marker := range w.markers {
		if marker.hasNewObjects {
			ids = append(ids, id)
		}
	}
	return ids
}

// BeginScan flushes the manifests. It returns a time before which every entry is readable, and the usage.
func (w *Writer) BeginScan() (readableUntil format.Timestamp, usageBytes int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = w.flushLocked() // an entry without its outcome is retained
	stats := w.Stats.Get()
	readableUntil = stats.Last + 1
	for _, t := range w.openTxns {
		readableUntil = min(readableUntil, t.Time)
	}
	return readableUntil, stats.Bytes
}
