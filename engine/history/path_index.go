package history

import (
	"errors"
	"path/filepath"
	"slices"

	"stet/engine/format"
	"stet/engine/history/lineindex"
	"stet/platform"
)

// A caching reader indexes a manifest in memory after this many path queries, or lookups of single entries.
const (
	maxUnindexedQueries = 4
	// maxLineIndexQueries applies instead while the manifest has a line index, because then a query reads few lines.
	maxLineIndexQueries = 256
)

// pathIndex maps paths to the entries of one transaction, at 8 bytes for each path component.
type pathIndex struct {
	postings []uint64 // sorted; each is a key in the high half and a sequence number in the low half
	err      error    // what could not be read
}

func makePosting(key lineindex.Key, seq format.Seq) uint64 { return uint64(key)<<32 | uint64(seq) }

// getPathIndex returns the index of txn, and builds it on the first call. It requires a caching reader.
func (r *Reader) getPathIndex(txn *Summary) *pathIndex {
	if index := r.cache.pathIndexes[txn.ID]; index != nil {
		return index
	}
	index := &pathIndex{}
	for change, err := range r.ScanTransaction(txn) {
		if err != nil {
			index.err = errors.Join(index.err, err)
		} else {
			index.add(change.Entry)
		}
	}
	slices.Sort(index.postings)
	r.cache.pathIndexes[txn.ID] = index
	return index
}

func (x *pathIndex) add(entry *format.Entry) {
	var buffer keyBuffer
	for _, key := range appendEntryKeys(buffer[:0], entry) {
		x.postings = append(x.postings, makePosting(key, entry.Seq))
	}
}

// findCandidates returns, in ascending order, a superset of the entries that aliases matches.
func (x *pathIndex) findCandidates(aliases *pathAliases) (seqs []format.Seq) {
	for key := range aliases.getKeys().keys {
		seqs = x.appendEntries(seqs, key)
	}
	slices.Sort(seqs)
	return slices.Compact(seqs)
}

func (x *pathIndex) appendEntries(seqs []format.Seq, key lineindex.Key) []format.Seq {
	start, _ := slices.BinarySearch(x.postings, makePosting(key, 0))
	for _, posting := range x.postings[start:] {
		if lineindex.Key(posting>>32) != key {
			break
		}
		seqs = append(seqs, format.Seq(posting))
	}
	return seqs
}

const (
	// lineIndexDirName must change with the format of a line index.
	lineIndexDirName = "lines-3.cache"
	// minLineIndexedEntries is the entry count from which a query builds the line index of a manifest.
	minLineIndexedEntries = 256
	// minEagerlyIndexedBytes is the size from which the line index of a manifest is built before a query needs it.
	minEagerlyIndexedBytes = 4 << 20
)

func isWorthIndexing(txn *Summary) bool {
	return txn.CountChanges()+txn.Housekeeping >= minLineIndexedEntries
}

func (r *Reader) getLineIndexPath(id format.TxnID) string {
	return filepath.Join(r.workspace.Dir(), lineIndexDirName, string(id))
}

// visitLineIndexedEntries is visitEntries through the line index of txn. If there is no valid one, it reads the whole
// manifest, and builds one unless the manifest is about to change.
func (r *Reader) visitLineIndexedEntries(txn *Summary, q query, visit entryVisitor) (err error) {
	options := q.getReadOptions(txn)
	extents, stamp, isIndexed := r.findExtents(txn.ID, lineindex.Query{Keys: q.keys})
	if r.cache != nil && isMostOfManifest(extents, stamp) {
		return r.visitCachedEntries(txn, q, visit) // the caller will need the cached manifest too
	}
	var manifest *format.Manifest
	if isIndexed {
		manifest, isIndexed = r.openExtents(txn.ID, extents, stamp, options)
	}
	switch {
	case isIndexed:
	case r.workspace.HasMarker(txn.ID):
		manifest, err = r.workspace.ReadManifest(txn.ID, options)
	default:
		manifest, isIndexed, err = r.openAndIndexManifest(txn.ID, q.filter, nil)
	}
	if r.cache != nil {
		r.cache.hasLineIndex[txn.ID] = isIndexed
	}
	if manifest == nil {
		return err
	}
	defer manifest.Close()
	return visitManifest(manifest, visit)
}

func isMostOfManifest(extents []platform.Extent, stamp manifestStamp) bool {
	byteCount, manifestSize := int64(0), stamp[0]
	for _, extent := range extents {
		byteCount += extent[1]
	}
	return byteCount > manifestSize/2
}

// visitCachedEntries is visitEntries through the manifest that a caching reader keeps open.
func (r *Reader) visitCachedEntries(txn *Summary, q query, visit entryVisitor) error {
	manifest, release, err := r.cache.acquire(txn.ID)
	if err != nil {
		return err
	}
	defer release()
	return visitManifest(manifest, func(entry *format.Entry, caller *format.Process) bool {
		return !q.filter(entry) || visit(entry, caller)
	})
}

// findLineIndexedEntry returns the entry seq of txn, or nil unless a line index is the fastest way to read it.
func (r *Reader) findLineIndexedEntry(txn format.TxnID, seq format.Seq) *format.Entry {
	if cache := r.cache; cache != nil {
		if !cache.hasLineIndex[txn] || cache.entryLookupCount >= maxLineIndexQueries {
			return nil
		}
		cache.entryLookupCount++
	}
	manifest, _ := r.openIndexedLines(txn, lineindex.Query{Seqs: []format.Seq{seq}}, format.ReadOptions{})
	if manifest == nil {
		return nil
	}
	defer manifest.Close()
	entry, _ := manifest.Entry(seq) // reading the whole manifest reports the error
	return entry
}

// openIndexedLines reads the part of the manifest of id that has the entries that lookup selects. The manifest is nil
// if there are none. isIndexed is false if the whole manifest must be read instead.
func (r *Reader) openIndexedLines(
	id format.TxnID, lookup lineindex.Query, options format.ReadOptions,
) (_ *format.Manifest, isIndexed bool) {
	extents, stamp, isIndexed := r.findExtents(id, lookup)
	if !isIndexed {
		return nil, false
	}
	return r.openExtents(id, extents, stamp, options)
}

// findExtents runs lookup on the line index of id, and returns the stamp of the manifest too.
func (r *Reader) findExtents(
	id format.TxnID, lookup lineindex.Query,
) (extents []platform.Extent, stamp manifestStamp, isIndexed bool) {
	stat, err := platform.StatPath(r.workspace.ManifestPath(id))
	if err != nil {
		return nil, stamp, false
	}
	stamp = newManifestStamp(&stat)
	extents, err = lineindex.FindExtents(r.getLineIndexPath(id), stamp, lookup)
	return extents, stamp, err == nil
}

// openExtents is openIndexedLines for a result of findExtents.
func (r *Reader) openExtents(
	id format.TxnID, extents []platform.Extent, stamp manifestStamp, options format.ReadOptions,
) (_ *format.Manifest, isIndexed bool) {
	if len(extents) == 0 {
		return nil, true
	}
	options.Extents = extents
	manifest, err := r.workspace.ReadManifest(id, options)
	if err != nil {
		return nil, false
	}
	if !isIndexable(manifest, stamp) {
		manifest.Close()
		return nil, false
	}
	return manifest, true
}

// isIndexable reports whether manifest has ended, is intact, and still has stamp.
func isIndexable(manifest *format.Manifest, stamp manifestStamp) bool {
	stat, err := manifest.Stat()
	return err == nil && newManifestStamp(&stat) == stamp && manifest.Ended && len(manifest.Problems) == 0
}

// openAndIndexManifest reads the whole manifest of id, and writes its line index if it can. Unless throttle is nil,
// it is called for each line, and its error ends the read.
func (r *Reader) openAndIndexManifest(
	id format.TxnID, filter entryFilter, throttle func() error,
) (_ *format.Manifest, isIndexed bool, _ error) {
	stat, _ := platform.StatPath(r.workspace.ManifestPath(id)) // opening it reports the error
	stamp := newManifestStamp(&stat)
	var builder lineindex.Builder
	var keys []lineindex.Key
	trees := treeCounter{}
	visitRecord := func(record *format.Record, extent platform.Extent) error {
		keys = keys[:0]
		if record.Entry != nil {
			keys = appendEntryKeys(keys, record.Entry)
		}
		if record.Entry != nil && trees.needsNonBulkKey(record.Entry.Path) {
			keys = append(keys, nonBulkKey)
		}
		builder.AddRecord(record, extent, keys)
		if throttle == nil {
			return nil
		}
		return throttle()
	}
	manifest, err := r.workspace.ReadManifest(id, format.ReadOptions{Filter: filter, VisitRecord: visitRecord})
	if err != nil {
		return nil, false, err
	}
	return manifest, isIndexable(manifest, stamp) && builder.Write(r.getLineIndexPath(id), stamp) == nil, nil
}

// IndexLargeManifest builds the line index of the transaction id if its manifest is so large that the first query
// would be slow. It calls throttle for each line, and stops if that fails. A failure only makes that query slower.
func (r *Reader) IndexLargeManifest(id format.TxnID, throttle func() error) {
	stat, err := platform.StatPath(r.workspace.ManifestPath(id))
	if err != nil || stat.Size < minEagerlyIndexedBytes {
		return
	}
	if _, _, isIndexed := r.findExtents(id, lineindex.Query{}); isIndexed {
		return
	}
	manifest, _, err := r.openAndIndexManifest(id, nil, throttle)
	if err == nil {
		manifest.Close()
	}
}
