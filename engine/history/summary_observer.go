package history

import (
	"errors"

	"stet/engine/format"
	"stet/engine/journal"
	"stet/engine/store"
	"stet/platform"
)

// SummaryObserver implements [engine.Observer]. It updates the summary cache while transactions are written, so that
// no reader has to compute a summary from a manifest. The writer's mutex guards the state of each transaction.
type SummaryObserver struct {
	workspace *store.Workspace
}

// NewSummaryObserver returns the observer for the writer of workspace.
func NewSummaryObserver(workspace *store.Workspace) *SummaryObserver {
	return &SummaryObserver{workspace}
}

// ObserveTxn implements [engine.Observer].
func (o *SummaryObserver) ObserveTxn(header format.Header) journal.TxnObserver {
	return &txnObserver{workspace: o.workspace, builder: newSummaryBuilder(header)}
}

// ObserveHashAppend implements [engine.Observer]. Hashes do not change a summary, so the cached one stays valid.
func (o *SummaryObserver) ObserveHashAppend(id format.TxnID, write func() error) error {
	before, beforeErr := platform.StatPath(o.workspace.ManifestPath(id))
	if err := write(); err != nil {
		return err
	}
	after, afterErr := platform.StatPath(o.workspace.ManifestPath(id))
	if errors.Join(beforeErr, afterErr) == nil {
		frame := cacheFrame{id: id, stamp: newManifestStamp(&after), previousStamp: newManifestStamp(&before)}
		newSummaryCache(o.workspace).appendFrames(&frame)
	}
	return nil
}

// txnObserver implements [engine.TxnObserver].
type txnObserver struct {
	workspace  *store.Workspace
	builder    *summaryBuilder
	hasRecords bool  // a process or an entry has been added
	isReopened bool  // the transaction has ended once
	cachedSize int64 // the size of the manifest when the summary was last cached
}

func (o *txnObserver) ProcessDeclared(number int, process *platform.Process, role format.ProcessRole) {
	o.hasRecords = true
	o.builder.addProcess(number, process, role)
}

func (o *txnObserver) EntryCommitted(entry *format.Entry, caller *platform.Process) (update func(*format.State)) {
	o.hasRecords = true
	if o.isReopened && isOldEnoughToIndex(&o.builder.summary) {
		_ = removeTransactionIndex(o.workspace) // its row may lack entry
	}
	replacedSize := o.builder.addEntry(entry, caller)
	if replacedSize <= 0 {
		return nil
	}
	shrinkage := NotShrunk
	return func(after *format.State) {
		o.builder.countShrinkage(shrinkage, -1)
		shrinkage = classifyShrinkage(replacedSize, after)
		o.builder.countShrinkage(shrinkage, +1)
	}
}

func (o *txnObserver) ManifestReopened() { o.isReopened = true }

func (o *txnObserver) OutcomeRecorded(outcome format.Outcome, completed []format.TxnID) {
	o.builder.summary.Outcome, o.builder.summary.Completed = outcome, completed
}

func (o *txnObserver) ManifestFlushed(size int64) {
	if !o.hasRecords || o.cachedSize == size {
		return
	}
	summary := &o.builder.summary
	stat, err := platform.StatPath(o.workspace.ManifestPath(summary.ID))
	if err == nil && stat.Size == size {
		o.cachedSize = size
		newSummaryCache(o.workspace).appendFrames(new(newCacheFrame(summary, newManifestStamp(&stat))))
	}
}
