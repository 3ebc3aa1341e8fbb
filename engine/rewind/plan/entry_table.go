package plan

import (
	"errors"
	"iter"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/namespace"
)

const blockSize = 1 << 10

// entryBlock is blockSize consecutive entries of txn. A namespace.EntryRef is a block number and an offset in the
// block.
type entryBlock struct {
	txn   format.TxnID
	start format.Seq
}

// entryTable assigns compact references to entries, so that a plan keeps no entry in memory, and collects the errors
// of reading them. It is not safe for concurrent use.
type entryTable struct {
	reader       *history.Reader
	blocks       []entryBlock
	blockNumbers map[entryBlock]namespace.EntryRef
	damagedTxns  map[format.TxnID]bool // those whose errors scanChanges has added to readErrors
	readErrors   []error               // the damaged lines of the manifests that were scanned
	err          error                 // a failure to reread an entry
}

func newEntryTable(reader *history.Reader) *entryTable {
	return &entryTable{
		reader:       reader,
		blocks:       []entryBlock{{}}, // the reference 0 means no entry
		blockNumbers: map[entryBlock]namespace.EntryRef{},
		damagedTxns:  map[format.TxnID]bool{},
	}
}

func (t *entryTable) getRef(entry *format.Entry) namespace.EntryRef {
	block := entryBlock{entry.Txn, entry.Seq - entry.Seq%blockSize}
	number, exists := t.blockNumbers[block]
	if !exists {
		number = namespace.EntryRef(len(t.blocks))
		t.blocks = append(t.blocks, block)
		t.blockNumbers[block] = number
	}
	return number*blockSize + namespace.EntryRef(entry.Seq%blockSize)
}

func (t *entryTable) getTxnID(ref namespace.EntryRef) format.TxnID {
	return t.blocks[ref/blockSize].txn
}

// getEntry rereads the entry ref, or returns nil if ref is 0. If that fails it sets t.err, which stops the plan before
// its next action, and returns an empty entry.
func (t *entryTable) getEntry(ref namespace.EntryRef) *format.Entry {
	if ref == 0 {
		return nil
	}
	block := t.blocks[ref/blockSize]
	entry, err := t.reader.ReadEntry(block.txn, block.start+format.Seq(ref%blockSize))
	if err != nil {
		t.err = errors.Join(t.err, err)
		return &format.Entry{Before: &format.State{}}
	}
	return entry
}

// scanChanges yields the entries of txns that changed a file, in chronological order.
func (t *entryTable) scanChanges(txns history.Summaries) iter.Seq[history.Change] {
	return t.filterChanges(t.reader.ScanChronologically(txns))
}

// filterChanges yields the entries of scan that changed a file, and collects its errors.
func (t *entryTable) filterChanges(scan iter.Seq2[history.Change, error]) iter.Seq[history.Change] {
	return func(yield func(history.Change) bool) {
		for change, err := range scan {
			if err != nil {
				t.addReadErrors(change.Summary.ID, err)
			} else if changesFile(change.Entry) && !yield(change) {
				return
			}
		}
	}
}

// scanEntries is scanChanges for the callers that need only the entries.
func (t *entryTable) scanEntries(txns ...*history.Summary) iter.Seq[*format.Entry] {
	return func(yield func(*format.Entry) bool) {
		for change := range t.scanChanges(txns) {
			if !yield(change.Entry) {
				return
			}
		}
	}
}

// addReadErrors adds each part of err to readErrors, unless an earlier scan of txn has.
func (t *entryTable) addReadErrors(txn format.TxnID, err error) {
	if t.damagedTxns[txn] {
		return
	}
	t.damagedTxns[txn] = true
	if joined, isJoined := err.(interface{ Unwrap() []error }); isJoined {
		t.readErrors = append(t.readErrors, joined.Unwrap()...)
	} else {
		t.readErrors = append(t.readErrors, err)
	}
}

func changesFile(entry *format.Entry) bool {
	return entry.Op != format.OpRefused && entry.Op != format.OpUnseen
}
