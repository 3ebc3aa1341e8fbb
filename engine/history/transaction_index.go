package history

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"stet/engine/format"
	"stet/engine/store"
)

const (
	// transactionIndexName must change with the encoding of a row and with the meaning of its fields.
	transactionIndexName = "transactions-4.cache"
	// minNewRows is the number of new rows from which the index is rewritten.
	minNewRows = 16
	// minIndexedAge is the time for which a call in progress is expected to add entries to an ended transaction. After
	// a later entry, the [SummaryObserver] removes the index.
	minIndexedAge = 5 * time.Second
)

// indexRow holds the fields by which a query excludes a transaction. They are final once the transaction has ended:
// hashing, expiry and purge change none of them. None is a command line.
type indexRow struct {
	id                 format.TxnID
	session            format.SessionID
	turn               format.TurnID
	startTime, endTime format.Timestamp
	lossHash           int64
	isNotable          bool // see [Summary.IsNotable]
	isSpeculative      bool
	hasRenames         bool
	isUndo             bool
	isRewind           bool // see [Summary.IsRewind]
	isRunChange        bool // see [Summary.isRunChange]
	pathKeys           pathKeySet
	allPaths           PathPrefixSet // empty unless pathKeys is full
}

func newIndexRow(txn *Summary) indexRow {
	row := indexRow{
		id: txn.ID, session: txn.Session, turn: txn.Turn, startTime: txn.Time, endTime: max(txn.Time, txn.LastTime),
		isUndo: len(txn.Undoes) > 0, isRewind: txn.IsRewind(), isRunChange: txn.isRunChange(),
		pathKeys: txn.pathKeys, lossHash: txn.lossHash, isNotable: txn.IsNotable(), isSpeculative: txn.isSpeculative,
		hasRenames: txn.renameCount > 0,
	}
	if txn.pathKeys.isFull() {
		row.allPaths = txn.allPaths
	}
	return row
}

func isOldEnoughToIndex(txn *Summary) bool {
	return time.Since(max(txn.Time, txn.LastTime).Std()) >= minIndexedAge
}

// Index has a row for each transaction that was readable when it was opened. The rows of ended transactions come
// from a file, and the others from their summaries. The list of manifests decides which transactions exist, and each
// selected summary is checked against its manifest, so the file is trusted only to exclude a transaction.
//
// Its queries return the readable summaries, newest first; see [Index.Err]. It is not safe for concurrent use.
type Index struct {
	reader  *Reader
	rows    []indexRow
	loaded  map[format.TxnID]*Summary // nil for a summary that could not be read
	readErr error
}

func getTransactionIndexPath(workspace *store.Workspace) string {
	return filepath.Join(workspace.Dir(), transactionIndexName)
}

func removeTransactionIndex(workspace *store.Workspace) error {
	return store.IgnoreNotExist(os.Remove(getTransactionIndexPath(workspace)))
}

// readIndexRows returns the stored rows, or none if the file is missing or damaged.
func readIndexRows(workspace *store.Workspace) (rows []indexRow) {
	data, _ := os.ReadFile(getTransactionIndexPath(workspace))
	size := len(data) - crc32.Size
	if size <= 0 || crc32.ChecksumIEEE(data[:size]) != binary.LittleEndian.Uint32(data[size:]) {
		return nil
	}
	decoder := codec{isDecoding: true, input: viewAsString(data[:size])}
	decoder.codeIndexRows(&rows)
	if decoder.isTruncated {
		return nil
	}
	return rows
}

// writeIndexRows ignores a failure, which only makes the next query slower.
func writeIndexRows(workspace *store.Workspace, rows []indexRow) {
	var encoder codec
	encoder.codeIndexRows(&rows)
	data := binary.LittleEndian.AppendUint32(encoder.output, crc32.ChecksumIEEE(encoder.output))
	_ = store.ReplaceCacheFile(getTransactionIndexPath(workspace), data)
}

// OpenIndex reads the stored rows, and adds those of the other transactions.
func (r *Reader) OpenIndex() *Index {
	x := &Index{reader: r, loaded: map[format.TxnID]*Summary{}}
	// The order matters. A marker is created before its manifest, so a listed transaction without one had ended, and
	// its summary is read after that.
	storedRows := make(chan []indexRow, 1)
	go func() { storedRows <- readIndexRows(r.workspace) }()
	ids, err := r.workspace.ListTransactions()
	x.readErr = err
	rows := <-storedRows
	markers, markersErr := os.ReadDir(filepath.Join(r.workspace.Dir(), store.RecoveryMarkersDir))
	isOpen := map[format.TxnID]bool{}
	for _, marker := range markers {
		isOpen[format.TxnID(marker.Name())] = true
	}
	areMarkersKnown := store.IgnoreNotExist(markersErr) == nil

	lacksRow := make(map[format.TxnID]bool, len(ids))
	for _, id := range ids {
		lacksRow[id] = true
	}
	if areMarkersKnown {
		x.rows = slices.DeleteFunc(rows, func(row indexRow) bool {
			isValid := lacksRow[row.id] && !isOpen[row.id]
			if isValid {
				delete(lacksRow, row.id)
			}
			return !isValid
		})
	}
	storedCount := len(x.rows)
	var temporaryRows []indexRow
	for _, txn := range x.loadSummaries(slices.Collect(maps.Keys(lacksRow))) {
		// A damaged manifest may be repaired, and is reported by every query until then.
		if areMarkersKnown && !isOpen[txn.ID] && len(txn.Problems) == 0 && isOldEnoughToIndex(txn) {
			x.rows = append(x.rows, newIndexRow(txn))
		} else {
			temporaryRows = append(temporaryRows, newIndexRow(txn))
		}
	}
	if len(x.rows)-storedCount >= minNewRows {
		// Sorted rows make the sorts of the queries cheap.
		slices.SortFunc(x.rows, func(a, b indexRow) int { return cmp.Compare(b.endTime, a.endTime) })
		writeIndexRows(r.workspace, x.rows)
	}
	x.rows = append(x.rows, temporaryRows...)
	return x
}

// Err returns what the index and its queries so far could not read.
func (x *Index) Err() error { return x.readErr }

// loadSummaries returns the readable summaries of ids, in that order. It reads each only once.
func (x *Index) loadSummaries(ids []format.TxnID) Summaries {
	var unread []format.TxnID
	for _, id := range ids {
		if _, isLoaded := x.loaded[id]; !isLoaded {
			x.loaded[id] = nil
			unread = append(unread, id)
		}
	}
	loads, err := x.reader.loadByID(unread)
	if err != nil {
		loads = nil
	}
	newSummaries, readErr := collectSummaries(loads)
	x.readErr = errors.Join(x.readErr, err, readErr)
	for _, txn := range newSummaries {
		x.loaded[txn.ID] = txn
	}
	summaries := make(Summaries, 0, len(ids))
	for _, id := range ids {
		if txn := x.loaded[id]; txn != nil {
			summaries = append(summaries, txn)
		}
	}
	return summaries
}

// selectSummaries returns the transactions whose row predicate accepts, newest first, with UndoneBy and SkippedBy set.
func (x *Index) selectSummaries(predicate func(*indexRow) bool) Summaries {
	var selectedIDs, undoIDs []format.TxnID
	startTime := maxTimestamp
	for i := range x.rows {
		if row := &x.rows[i]; predicate(row) {
			selectedIDs = append(selectedIDs, row.id)
			startTime = min(startTime, row.startTime)
		}
	}
	for i := range x.rows {
		if row := &x.rows[i]; row.isUndo && row.startTime >= startTime && !predicate(row) {
			undoIDs = append(undoIDs, row.id)
		}
	}
	summaries := x.loadSummaries(slices.Concat(selectedIDs, undoIDs))
	summaries.sortAndLink()
	if len(undoIDs) == 0 {
		return summaries
	}
	return summaries.FilterByID(selectedIDs)
}

// RebuildIndexes deletes the indexes of every version of stet, and builds the current ones from the manifests. It
// calls throttle as [Reader.IndexLargeManifest] does.
func (r *Reader) RebuildIndexes(throttle func() error) error {
	files, err := os.ReadDir(r.workspace.Dir())
	for _, file := range files {
		for _, glob := range []string{"transactions-*.cache*", "lines-*.cache"} {
			if isIndex, _ := filepath.Match(glob, file.Name()); isIndex {
				err = errors.Join(err, os.RemoveAll(filepath.Join(r.workspace.Dir(), file.Name())))
			}
		}
	}
	for _, row := range r.OpenIndex().rows {
		r.IndexLargeManifest(row.id, throttle)
	}
	return err
}
