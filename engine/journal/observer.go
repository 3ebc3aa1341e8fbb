package journal

import (
	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// Observer follows what a Writer records, so that summaries can be cached without reading the manifests again.
// Its methods are called with the writer's mutex held, and must not call the writer.
type Observer interface {
	// ObserveTxn returns the observer of a transaction that has just begun.
	ObserveTxn(header format.Header) TxnObserver
	// ObserveHashAppend calls write, which appends only hash records to the manifest of id, and returns its error.
	ObserveHashAppend(id format.TxnID, write func() error) error
}

// TxnObserver follows one transaction. The locking rule of [Observer] applies.
type TxnObserver interface {
	// ProcessDeclared reports a process that has a role, and its number in the manifest.
	ProcessDeclared(number int, process *platform.Process, role format.ProcessRole)
	// EntryCommitted reports the first commit of e. caller may be nil. Unless update is nil, it is called for that
	// commit and each later one, with the state that the entry left at its path.
	EntryCommitted(e *format.Entry, caller *platform.Process) (update func(after *format.State))
	// ManifestReopened reports that the transaction had ended, and is written to again by a call in progress.
	ManifestReopened()
	// OutcomeRecorded reports how a restore or an undo ended.
	OutcomeRecorded(outcome format.Outcome, completed []format.TxnID)
	// ManifestFlushed reports that the manifest has size bytes, and holds exactly what the observer was told.
	ManifestFlushed(size int64)
}

// Maintainer receives the events by which background work and expiry are scheduled.
type Maintainer interface {
	// MarkActive reports that a change has begun. No lock of the writer is held.
	MarkActive()
	// ApplyBackpressure may delay a capture until expiry has caught up. No lock of the writer is held.
	ApplyBackpressure()
	// ReclaimSpace expires content until the filesystem of root has freeBytes, if it can. No lock of the writer is
	// held.
	ReclaimSpace(root *store.ObjectRoot, freeBytes int64)
	// NotifyEntryCommitted reports the first commit of an entry. The writer's mutex is held.
	NotifyEntryCommitted()
	// NotifyTxnDurable reports that the transaction id has ended, is durable and has objects to hash. The writer's
	// mutex is held.
	NotifyTxnDurable(id format.TxnID)
}

// noopObserver implements Observer and TxnObserver for a writer that has none.
type noopObserver struct{}

func (o noopObserver) ObserveTxn(format.Header) TxnObserver                              { return o }
func (noopObserver) ObserveHashAppend(_ format.TxnID, write func() error) error          { return write() }
func (noopObserver) ProcessDeclared(int, *platform.Process, format.ProcessRole)          {}
func (noopObserver) EntryCommitted(*format.Entry, *platform.Process) func(*format.State) { return nil }
func (noopObserver) ManifestReopened()                                                   {}
func (noopObserver) OutcomeRecorded(format.Outcome, []format.TxnID)                      {}
func (noopObserver) ManifestFlushed(int64)                                               {}

// noopMaintainer implements Maintainer for a writer that has none.
type noopMaintainer struct{}

func (noopMaintainer) MarkActive()                           {}
func (noopMaintainer) ApplyBackpressure()                    {}
func (noopMaintainer) ReclaimSpace(*store.ObjectRoot, int64) {}
func (noopMaintainer) NotifyEntryCommitted()                 {}
func (noopMaintainer) NotifyTxnDurable(format.TxnID)         {}
