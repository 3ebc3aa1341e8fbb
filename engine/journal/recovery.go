package journal

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"time"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// Recovery counts what was done about an earlier writer's unfinished work.
type Recovery struct {
	Finished int // pending entries whose operation had happened
	Dropped  int // pending entries whose operation had not
	Found    int // objects without a record, now listed in a transaction of found files
	Lost     int // records whose object did not survive a power failure
}

// Recovered returns what OpenWriter recovered.
func (w *Writer) Recovered() Recovery { return w.recovery }

// Repairer makes manifests and objects consistent after a crash or a power failure. It is not safe for concurrent
// use, and nothing else may replace or remove objects meanwhile.
type Repairer struct {
	Recovery Recovery

	writer        *Writer
	remover       *store.ObjectRemover
	foundTxn      *Txn      // lists the objects without a record; nil until there is one
	manifestMtime time.Time // of the transaction that RecoverTxn is examining
	lastEntries   map[format.Path]lastEntry
}

// NewRepairer returns a repairer that deletes objects with remover. The caller closes it.
func (w *Writer) NewRepairer(remover *store.ObjectRemover) *Repairer {
	return &Repairer{writer: w, remover: remover, lastEntries: map[format.Path]lastEntry{}}
}

// Close ends the transaction of found files, if there is one. The repairer stays usable.
func (r *Repairer) Close() {
	if r.foundTxn != nil {
		r.foundTxn.Close()
		r.foundTxn = nil
	}
}

// recoverMarkedTxns examines only the transactions with a recovery marker, so its time does not grow with the store.
// One that cannot be repaired keeps its marker, and verify reports it.
func (w *Writer) recoverMarkedTxns() {
	var names []string
	for _, root := range w.Roots.List() {
		names = append(names, store.ListNames(root.Dir, store.RecoveryMarkersDir)...)
		removeScratchFiles(root)
	}
	// If the workspace and its objects are unreachable, as on an unplugged disk, no outcome can be inferred.
	if len(names) == 0 || w.Roots.HasMissingRoot && w.Tree == nil {
		return
	}
	remover := store.NewObjectRemover(w.Roots, w.Stats)
	repairer := w.NewRepairer(remover)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		id := format.TxnID(name)
		if !format.IsValidID(name) || repairer.RecoverTxn(id) != nil {
			continue
		}
		w.mu.Lock()
		w.markers[id] = &recoveryMarker{hasNewObjects: true, isInNearRoot: true}
		w.mu.Unlock()
		_ = createMarkerFile(w.Roots.Primary, id)
	}
	repairer.recordLastWrites()
	repairer.Close()
	remover.PruneHashIndexes()
	w.recovery = repairer.Recovery
	_ = w.Checkpoint() // after a failure the markers stay
}

// removeScratchFiles removes what [Writer.CreateScratchFile] left in root.
func removeScratchFiles(root *store.ObjectRoot) {
	names, _ := root.Dir.Names()
	for _, name := range names {
		id, isTemporary := strings.CutSuffix(name, store.PartSuffix)
		if isTemporary && format.IsValidID(id) {
			_ = root.Dir.Unlink(name)
		}
	}
}

// RecoverTxn gives every pending entry of the transaction id an outcome, reconciles its objects and ends it.
func (r *Repairer) RecoverTxn(id format.TxnID) error {
	w := r.writer
	dirs := w.Roots.OpenObjectDirs(id)
	defer dirs.Close()
	m, err := w.Workspace.OpenManifest(id)
	if errors.Is(err, syscall.ENOENT) {
		return r.ReconcileObjects(nil, dirs, true)
	}
	if err != nil {
		return err
	}
	defer m.Close()
	if m.IsEmpty() {
		// The transaction recorded nothing, or a power failure took all its records.
		return errors.Join(r.ReconcileObjects(nil, dirs, true), w.ManifestDir.Unlink(id.ManifestName()))
	}
	w.Stats.Update(func(stats *store.UsageStats) {
		stats.Last = max(stats.Last, m.Time, m.LastEntryTime)
		stats.IncludeTime(m.Time)
		stats.Counted = false // the changes after the last checkpoint are missing
	})
	st, err := m.Stat()
	if err != nil {
		return err
	}
	r.manifestMtime = st.Mtime.Std()
	var records []format.Record
	for e := range m.AllEntries() {
		if !e.Seq.IsResult() {
			r.trackLastEntry(e, !m.Ended)
		}
		missing, err := r.recoverEntry(dirs, e)
		if err != nil {
			return err
		}
		records = append(records, missing...)
	}
	if !m.Ended {
		records = append(records, format.Record{End: max(format.Now(), m.LastEntryTime)})
	}
	return errors.Join(r.ReconcileObjects(m, dirs, true), w.AppendRecords(id, records...))
}

// recoverEntry makes the objects of e consistent with its outcome, and returns the records that its manifest lacks.
func (r *Repairer) recoverEntry(dirs store.ObjectDirs, e *format.Entry) (missing []format.Record, err error) {
	var object *store.Object
	if e.Method != "" {
		object, err = dirs.Find(e.ObjectNames()[0])
		if store.IgnoreNotExist(err) != nil {
			return nil, err
		}
	}
	switch {
	case e.Removal == format.MovedBack && object != nil:
		return []format.Record{format.NewRemovalRecord(e.Seq, "")}, nil
	case e.Removal != "":
		return nil, r.remover.RemoveEntry(dirs, e)
	case !e.Pending && isObjectConsistent(e, object):
		return nil, nil
	case e.Seq.IsResult(): // unlike a capture, it is optional
		return []format.Record{{Drop: &format.DropRecord{Seq: e.Seq}}}, r.remover.RemoveEntry(dirs, e)
	}
	current, isKnown := r.statLiveFile(e.Path)
	if !r.inferHappened(e, object, current, isKnown) {
		r.Recovery.Dropped++
		return []format.Record{{Drop: &format.DropRecord{Seq: e.Seq}}}, r.remover.RemoveEntry(dirs, e)
	}
	if object != nil {
		if err := r.reviseEntry(e, object); err != nil {
			return nil, err
		}
	}
	switch {
	case e.Method == "":
	case object == nil && r.writer.Roots.HasMissingRoot:
		return nil, nil
	case object == nil || isTruncated(object, e):
		return r.recordLostObject(dirs, e, object, current)
	case e.Method.StoresOriginal():
		_ = object.Unshare(e.Before.Size) // retried before it is hashed
	}
	return nil, r.commitPending(e, current)
}

// recordLostObject handles an entry whose operation happened, but whose object is nil or truncated.
func (r *Repairer) recordLostObject(
	dirs store.ObjectDirs, e *format.Entry, object *store.Object, current *platform.Stat,
) (missing []format.Record, err error) {
	if object != nil && object.Stat.Size > 0 && e.Method.StoresOriginal() {
		// The remainder of the original file is the only data left, so it is kept.
		if err := r.recordFoundObject(object.Dir, object.Name); err != nil {
			return nil, err
		}
	}
	r.Recovery.Lost++
	err = errors.Join(r.commitPending(e, current), r.remover.RemoveEntry(dirs, e))
	return []format.Record{format.NewRemovalRecord(e.Seq, format.Lost)}, err
}

// commitPending records the outcome of e if it is pending. current is the file at its path, or nil.
func (r *Repairer) commitPending(e *format.Entry, current *platform.Stat) error {
	if !e.Pending {
		return nil
	}
	leavesNoFile := e.Op == format.OpUnlink || e.Op == format.OpRmdir
	if current != nil && (leavesNoFile || current.Ctime.Std().Sub(r.manifestMtime) > attributionWindow) {
		current = nil
	}
	r.Recovery.Finished++
	return r.writer.RecordOutcome(e.Object(), current)
}

// reviseEntry updates the Before of a pending entry whose original file changed before it became object. A smaller
// size with the same mtime results from a power failure, and is left for isTruncated to detect.
func (r *Repairer) reviseEntry(e *format.Entry, object *store.Object) error {
	if !e.Pending || !e.Method.StoresOriginal() || object.Encoding != store.EncodingPlain {
		return nil
	}
	st := &object.Stat
	if !e.Before.Differs(st) || st.Mtime == e.Before.Mtime && st.Size <= e.Before.Size {
		return nil
	}
	e.Before, _ = store.Describe(store.PathAt{Dir: object.Dir.Dir, Name: object.Name}, st)
	e.Revised = true
	return r.writer.AppendRecords(e.Txn, format.Record{Entry: e})
}
