package maintenance

import (
	"errors"
	"maps"
	"slices"

	"stet/engine/format"
	"stet/engine/store"
)

// spaceRequest asks early expiry for freeBytes on the filesystem of root.
type spaceRequest struct {
	root      *store.ObjectRoot
	freeBytes int64
}

// earlyExpiry holds the state of one pass.
type earlyExpiry struct {
	task         *task
	request      *spaceRequest // may be nil
	groups       []expiryGroup // not yet expired
	expiredBytes map[format.TxnID]int64
	isExhausted  bool // a disk needed more space than the groups held
}

// expireEarly deletes as much expendable content as the disks under pressure need, and as request needs unless it
// is nil.
func (t *task) expireEarly(request *spaceRequest) error {
	scannedUntil, bytesAtScan := t.writer.BeginScan()
	groups, err := t.scheduler.scanner.findGroups(t.writer.Stats.Get().ScannedUntil, t.writer.ListOpen(), t.throttle)
	if err != nil {
		return err
	}
	pass := &earlyExpiry{task: t, request: request, groups: groups, expiredBytes: map[format.TxnID]int64{}}
	freedBefore := t.remover.FreedBytes
	for root, usage := range t.scheduler.measureDisks() {
		if err == nil && (usage.isUnderPressure() || pass.isRequestedFor(root)) {
			err = pass.freeRoot(root)
		}
	}
	for _, group := range pass.groups {
		scannedUntil = min(scannedUntil, group.sessionEnd)
	}
	var exhaustedAtBytes int64
	if pass.isExhausted {
		exhaustedAtBytes = max(bytesAtScan-(t.remover.FreedBytes-freedBefore), 0)
	}
	if err == nil {
		t.writer.Stats.Update(func(stats *store.UsageStats) {
			stats.ScannedUntil = scannedUntil
			stats.ExhaustedAtBytes = exhaustedAtBytes
		})
	}
	return errors.Join(err, pass.logEvent(), t.writer.Flush())
}

func (e *earlyExpiry) isRequestedFor(root *store.ObjectRoot) bool {
	return e.request != nil && e.request.root == root
}

// freeRoot expires groups in root until its filesystem has enough space or no group is left.
func (e *earlyExpiry) freeRoot(root *store.ObjectRoot) error {
	for {
		usage := e.task.scheduler.measureDisks()[root]
		minFreeBytes := store.GetLowSpaceThreshold(usage.space) * 3 / 2
		if e.isRequestedFor(root) {
			minFreeBytes = max(minFreeBytes, e.request.freeBytes)
		}
		excessBytes := usage.getExcessBytes(expiryStopPercent, minFreeBytes)
		if excessBytes <= 0 {
			return nil
		}
		batch := e.popGroups(root, excessBytes)
		if len(batch) == 0 {
			e.isExhausted = e.isExhausted || usage.isUnderPressure() || len(e.groups) == 0 && e.request != nil
			return nil
		}
		if err := e.expireGroups(batch); err != nil {
			return err
		}
	}
}

// popGroups removes from e.groups, and returns, the first groups in root that together hold byteCount.
func (e *earlyExpiry) popGroups(root *store.ObjectRoot, byteCount int64) (selected []expiryGroup) {
	hasSingleRoot := len(e.task.writer.Roots.List()) == 1
	isInRoot := func(version *storedVersion) bool { return hasSingleRoot || isStoredIn(root, version.object) }
	var remaining []expiryGroup
	for _, group := range e.groups {
		if byteCount <= 0 || !slices.ContainsFunc(group.versions, isInRoot) {
			remaining = append(remaining, group)
			continue
		}
		selected = append(selected, group)
		for _, version := range group.versions {
			byteCount -= version.byteCount
		}
	}
	e.groups = remaining
	return selected
}

func isStoredIn(root *store.ObjectRoot, id format.ObjectID) bool {
	_, err := findObject(root, id.Txn, id.Seq.ObjectName())
	if err != nil {
		_, err = findObject(root, id.Txn, id.Seq.ObjectName()+format.DeltaSuffix)
	}
	return err == nil
}

// expireGroups deletes the content of groups, and adds its size to e.expiredBytes.
func (e *earlyExpiry) expireGroups(groups []expiryGroup) error {
	t := e.task
	defer t.remover.PruneHashIndexes()
	// Preemption must not separate a database from its journals.
	originalPriority := t.priority
	t.priority = priorityForeground
	defer func() { t.priority = originalPriority }()
	seqsByTxn := map[format.TxnID][]format.Seq{}
	for _, group := range groups {
		for _, version := range group.versions {
			seqsByTxn[version.object.Txn] = append(seqsByTxn[version.object.Txn], version.object.Seq)
		}
	}
	for id, seqs := range seqsByTxn {
		byteCount, err := t.expireEntries(id, seqs)
		if err != nil {
			return err
		}
		e.expiredBytes[id] += byteCount
	}
	return nil
}

// expireEntries deletes the content of the entries seqs of the transaction id, and returns their total size.
func (t *task) expireEntries(id format.TxnID, seqs []format.Seq) (byteCount int64, err error) {
	manifest, err := t.workspace.OpenManifestWithoutProcesses(id)
	if err != nil {
		return 0, err
	}
	defer manifest.Close()
	for batch := range slices.Chunk(seqs, batchSize) {
		entries := make([]*format.Entry, len(batch))
		for index, seq := range batch {
			entries[index], err = manifest.Entry(seq)
			if err != nil {
				return byteCount, err
			}
			byteCount += entries[index].Size()
		}
		if err := t.deleteObjects(id, entries, false, format.Expired); err != nil {
			return byteCount, err
		}
	}
	return byteCount, nil
}

func (e *earlyExpiry) logEvent() error {
	if len(e.expiredBytes) == 0 {
		return nil
	}
	e.task.writer.Roots.FillReserve()
	event := store.Event{Kind: store.EventExpire, Reason: "cache files and intermediate versions, to free space"}
	event.Txns = slices.Sorted(maps.Keys(e.expiredBytes))
	for _, byteCount := range e.expiredBytes {
		event.Bytes += byteCount
	}
	return e.task.workspace.AppendEvent(event)
}
