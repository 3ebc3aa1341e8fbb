package journal

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
	"stet/platform/failpoint"
)

// maxReusedBufferSize bounds the capacity of Writer.buffer.
const maxReusedBufferSize = 64 << 10

// Txn writes one transaction's manifest. It stays usable after Close, for the outcome of a call in progress.
type Txn struct {
	format.Header
	writer   *Writer
	observer TxnObserver

	manifest     platform.File
	manifestSize int64
	marker       *recoveryMarker // nil unless manifest is open
	objectDirs   store.ObjectDirs
	isClosed     bool
	// hasUnobservedRecords reports that the manifest differs from what observer was told.
	hasUnobservedRecords bool

	lastSeq       format.Seq
	lastEntryTime format.Timestamp                 // of the newest committed entry
	pendingCount  int                              // intents that are neither committed nor aborted
	bufferedDone  []format.DoneRecord              // not written yet
	processes     map[*platform.Process]processRef // see maxCachedProcesses
	processCount  int
	externalRoots format.ExternalRoots
}

// Begin opens a transaction. It sets the ID and the time of header.
func (w *Writer) Begin(header format.Header) (*Txn, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	t := &Txn{
		Header: header, writer: w,
		processes: map[*platform.Process]processRef{}, externalRoots: format.ExternalRoots{},
	}
	t.Time = w.Stats.NextTimestamp()
	t.Reason = store.RedactText(header.Reason)
	err := error(syscall.EEXIST)
	for errors.Is(err, syscall.EEXIST) {
		t.ID = format.TxnID(format.NewID())
		err = failpoint.Run(stepBegin, func() error { return t.openManifestLocked(os.O_CREATE | os.O_EXCL) })
	}
	if err != nil {
		return nil, fmt.Errorf("begin a manifest: %w", err)
	}
	t.observer = w.observer.ObserveTxn(t.Header)
	if err := t.writeLocked(format.Record{Format: format.CurrentVersion, Header: &t.Header}); err != nil {
		t.closeManifestLocked()
		return nil, errors.Join(err, w.ManifestDir.Unlink(t.ID.ManifestName()))
	}
	w.onlyTxn = ""
	w.Stats.Update(func(stats *store.UsageStats) {
		if stats.Oldest == 0 {
			w.onlyTxn = t.ID
		}
		stats.IncludeTime(t.Time)
	})
	w.recent.add(t.ID, t.Time)
	w.markDirtyLocked(t.ID).paths.ForRoot(w.Roots.Primary).AddDir(store.ManifestsDir)
	return t, nil
}

// Close ends the transaction as soon as its last intent is committed or aborted.
func (t *Txn) Close() {
	t.writer.mu.Lock()
	defer t.writer.mu.Unlock()
	if !t.isClosed {
		t.isClosed = true
		t.endIfIdleLocked()
	}
}

// RecordOutcome records how a restore or an undo ended. For completed, see [format.Header.Completed].
func (t *Txn) RecordOutcome(outcome format.Outcome, completed ...format.TxnID) error {
	t.writer.mu.Lock()
	defer t.writer.mu.Unlock()
	err := t.writeLocked(format.Record{Outcome: outcome, Completed: completed})
	if err == nil {
		t.observer.OutcomeRecorded(outcome, completed)
	}
	return err
}

func (t *Txn) getReserveFloor() store.ReserveFloor {
	if t.Kind.IsObserved() || t.Kind == format.TxnApply {
		return store.FloorCapture
	}
	return store.FloorRecovery
}

// openManifestLocked opens the manifest with O_RDWR and flags, and acquires its recovery marker.
func (t *Txn) openManifestLocked(flags int) error {
	w := t.writer
	marker, err := w.acquireMarkerLocked(t.ID, t.getReserveFloor())
	if err != nil {
		return err
	}
	err = w.Workspace.WithReserve(t.getReserveFloor(), func() (err error) {
		t.manifest, err = w.ManifestDir.Open(t.ID.ManifestName(), os.O_RDWR|flags, 0o600)
		return err
	})
	if err != nil {
		w.releaseMarkerLocked(marker)
		return err
	}
	t.marker = marker
	w.openTxns[t.ID] = t
	if flags&os.O_CREATE != 0 {
		return nil
	}
	t.observer.ManifestReopened()
	// Other records may have been appended since the transaction ended.
	sizeAtEnd := t.manifestSize
	t.manifestSize, err = format.TruncateTornLine(t.manifest)
	if err != nil {
		t.closeManifestLocked()
	}
	t.hasUnobservedRecords = t.hasUnobservedRecords || t.manifestSize != sizeAtEnd
	return err
}

func (t *Txn) closeManifestLocked() {
	t.objectDirs.Close()
	t.objectDirs = nil
	if t.marker == nil {
		return
	}
	_ = t.manifest.Close()
	t.writer.releaseMarkerLocked(t.marker)
	t.marker = nil
	delete(t.writer.openTxns, t.ID)
}

// notifyFlushedLocked calls [TxnObserver.ManifestFlushed] if the manifest holds exactly what the observer was told.
func (t *Txn) notifyFlushedLocked() {
	if !t.hasUnobservedRecords && len(t.bufferedDone) == 0 {
		t.observer.ManifestFlushed(t.manifestSize)
	}
}

// endIfIdleLocked writes the end record and closes the manifest, if t is closed and has no pending intent.
func (t *Txn) endIfIdleLocked() {
	if !t.isClosed || t.pendingCount > 0 || t.writer.isClosed {
		return
	}
	if err := t.writeLocked(format.Record{End: t.writer.Stats.NextTimestamp()}); err != nil {
		t.requireRecoveryLocked()
	}
	t.notifyFlushedLocked()
	t.closeManifestLocked()
}

// requireRecoveryLocked retains the recovery marker, so that the next writer infers the outcomes that could not be
// written.
func (t *Txn) requireRecoveryLocked() {
	if t.marker != nil {
		t.marker.refCount++
	}
}

// writeLocked appends the buffered done records and then records, all or none. It first flushes the done records of
// another transaction: recovery infers the outcome of a pending entry from its file, so no later change may be
// recorded before that outcome.
func (t *Txn) writeLocked(records ...format.Record) error {
	w, floor := t.writer, t.getReserveFloor()
	if w.unflushedTxn != t {
		if err := w.flushLocked(); err != nil && len(records) > 0 && floor == store.FloorCapture {
			return err
		}
	}
	beginsChange := len(records) > 0 && (records[len(records)-1].Entry != nil || records[0].Header != nil)
	if !beginsChange {
		floor = store.FloorRecovery
	}
	lines, err := t.encodeLocked(records)
	if err == nil && t.marker == nil {
		err = t.openManifestLocked(0)
	}
	if err == nil {
		err = w.appendLinesLocked(t.manifest, t.manifestSize, lines, stepRecord, floor)
	}
	if err != nil {
		return fmt.Errorf("write the manifest: %w", err)
	}
	w.markDirtyLocked(t.ID)
	t.manifestSize += int64(len(lines))
	t.bufferedDone = t.bufferedDone[:0]
	if w.unflushedTxn == t {
		w.unflushedTxn = nil
	}
	return nil
}

// encodeLocked encodes the buffered done records and then records. The result is valid until the next call.
func (t *Txn) encodeLocked(records []format.Record) (lines []byte, err error) {
	lines = t.writer.buffer[:0]
	for index := range t.bufferedDone {
		lines, err = format.AppendRecord(lines, &format.Record{Done: &t.bufferedDone[index]})
		if err != nil {
			return nil, err
		}
	}
	lines, err = encodeRecords(lines, records)
	if cap(lines) <= maxReusedBufferSize {
		t.writer.buffer = lines
	}
	return lines, err
}

// encodeRecords appends a line for each of records to lines.
func encodeRecords(lines []byte, records []format.Record) (_ []byte, err error) {
	for index := 0; index < len(records) && err == nil; index++ {
		lines, err = format.AppendRecord(lines, &records[index])
	}
	return lines, err
}

// appendLinesLocked writes lines at the end of manifest, which has size bytes, completely or not at all.
func (w *Writer) appendLinesLocked(
	manifest platform.File, size int64, lines []byte, name failpoint.Name, floor store.ReserveFloor,
) error {
	return w.Workspace.WithReserve(floor, func() error {
		err := failpoint.Run(name, func() error {
			_, err := manifest.WriteAt(lines, size)
			return err
		})
		if err != nil {
			_ = manifest.Truncate(size)
			return err
		}
		w.Stats.Update(func(stats *store.UsageStats) { stats.ManifestBytes += int64(len(lines)) })
		return nil
	})
}
