package history

import (
	"cmp"
	"errors"
	"iter"
	"slices"

	"stet/engine/format"
	"stet/engine/history/lineindex"
)

// entryFilter selects entries by the fields of their own line, such as the operation, the time and the paths.
type entryFilter = func(*format.Entry) bool

// query selects changes in three stages of increasing cost. A stage that is nil accepts everything.
type query struct {
	mayMatch func(*Summary) bool
	filter   entryFilter
	accept   func(*Change) bool // may set the change's QueryPath
	// pathFilter, if set, accepts the path of every entry without a From that filter accepts. It is much faster.
	pathFilter func(format.Path) bool
	// keys, if set, has a key of every entry that the query selects, so that a line index can be used.
	keys []lineindex.Key
	// indexedAliases, if set, restricts the scan to the candidates in each transaction's path index.
	indexedAliases *pathAliases
}

// getReadOptions returns the options for reading the entries of txn that q may select.
func (q *query) getReadOptions(txn *Summary) format.ReadOptions {
	if len(txn.Problems) > 0 { // a path filter could hide them
		return format.ReadOptions{Filter: q.filter}
	}
	return format.ReadOptions{Filter: q.filter, PathFilter: q.pathFilter}
}

// scan yields the changes that q selects. The transactions come in the order of txns, and the entries of each oldest
// first. It continues after an error, which it yields with a change that has only Summary set.
func (r *Reader) scan(txns Summaries, q query) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		for _, txn := range txns {
			if (q.mayMatch == nil || q.mayMatch(txn)) && !r.scanManifest(txn, q, yield) {
				return
			}
		}
	}
}

// scanManifest returns false if yield did.
func (r *Reader) scanManifest(txn *Summary, q query, yield func(Change, error) bool) bool {
	var sizes sizeTracker
	isStopped := false
	err := r.visitEntries(txn, q, func(entry *format.Entry, caller *format.Process) bool {
		change := Change{Entry: entry, Summary: txn, Caller: caller, QueryPath: entry.Path}
		if !entry.Housekeeping {
			change.ReplacedSize = sizes.trackReplacedSize(entry)
			change.Shrinkage = classifyShrinkage(change.ReplacedSize, entry.After)
		}
		if q.accept != nil {
			candidate := change // a copy, so that only a query with accept allocates one
			if !q.accept(&candidate) {
				return true
			}
			change = candidate
		}
		isStopped = !yield(change, nil)
		return !isStopped
	})
	return !isStopped && (err == nil || yield(Change{Summary: txn}, err))
}

// entryVisitor returns false to stop the iteration.
type entryVisitor func(entry *format.Entry, caller *format.Process) bool

// visitEntries calls visit for each entry of txn that q.filter accepts, oldest first. It returns what could not be
// read.
func (r *Reader) visitEntries(txn *Summary, q query, visit entryVisitor) error {
	prefersMemory := q.indexedAliases != nil
	usesLineIndex := q.keys != nil && isWorthIndexing(txn) &&
		(!prefersMemory || r.cache.pathQueryCount <= maxLineIndexQueries && r.cache.hasLineIndex[txn.ID])
	if usesLineIndex {
		return r.visitLineIndexedEntries(txn, q, visit)
	}
	if prefersMemory {
		return r.visitIndexedEntries(txn, q, visit)
	}
	manifest, release, err := r.openManifest(txn.ID, q.getReadOptions(txn))
	if err != nil {
		return err
	}
	defer release()
	return visitManifest(manifest, visit)
}

func visitManifest(manifest *format.Manifest, visit entryVisitor) error {
	for entry := range manifest.Entries() {
		if !visit(entry, manifest.Processes[entry.Process]) {
			break
		}
	}
	return errors.Join(manifest.Problems...)
}

func (r *Reader) visitIndexedEntries(txn *Summary, q query, visit entryVisitor) error {
	index := r.getPathIndex(txn)
	candidates := index.findCandidates(q.indexedAliases)
	if len(candidates) == 0 {
		return index.err
	}
	manifest, release, err := r.openManifest(txn.ID, format.ReadOptions{})
	if err != nil {
		return err
	}
	defer release()
	for _, seq := range candidates {
		entry, err := manifest.Entry(seq)
		if err != nil {
			return errors.Join(index.err, err)
		}
		if q.filter(entry) && !visit(entry, manifest.Processes[entry.Process]) {
			break
		}
	}
	return index.err
}

// CompareStartTime orders transactions by when they began, oldest first.
func CompareStartTime(a, b *Summary) int { return cmp.Compare(a.Time, b.Time) }

// CompareLastActivity orders transactions by their last entry, newest first.
func CompareLastActivity(a, b *Summary) int { return cmp.Compare(b.LastTime, a.LastTime) }

// scanCursor is a suspended scan of one transaction.
type scanCursor struct {
	change Change // the next one to yield
	next   func() (Change, error, bool)
	stop   func()
}

// advance reads the next change, and yields the errors before it. At the end of the transaction, change.Entry is nil.
// It returns false if yield did.
func (c *scanCursor) advance(yield func(Change, error) bool) bool {
	for {
		change, err, _ := c.next()
		if err == nil {
			c.change = change
			return true
		}
		if !yield(change, err) {
			return false
		}
	}
}

// scanMerged is scan in chronological order across txns. Only the transactions that overlap are open at one time.
func (r *Reader) scanMerged(txns Summaries, q query) iter.Seq2[Change, error] {
	if q.mayMatch != nil {
		txns = txns.Filter(q.mayMatch)
	}
	if len(txns) == 1 {
		return r.scan(txns, q)
	}
	compareNextChange := func(a, b *scanCursor) int { return cmp.Compare(a.change.Time, b.change.Time) }
	return func(yield func(Change, error) bool) {
		unread := slices.SortedFunc(slices.Values(txns), CompareStartTime)
		var cursors []*scanCursor
		defer func() {
			for _, cursor := range cursors {
				cursor.stop()
			}
		}()
		for len(unread)+len(cursors) > 0 {
			var cursor *scanCursor
			if len(cursors) > 0 {
				cursor = slices.MinFunc(cursors, compareNextChange)
			}
			if cursor == nil || len(unread) > 0 && unread[0].Time <= cursor.change.Time {
				cursor = &scanCursor{}
				cursor.next, cursor.stop = iter.Pull2(r.scan(unread[:1], q))
				cursors = append(cursors, cursor)
				unread = unread[1:]
			} else if !yield(cursor.change, nil) {
				return
			}
			if !cursor.advance(yield) {
				return
			}
			if cursor.change.Entry == nil {
				cursors = slices.DeleteFunc(cursors, func(other *scanCursor) bool { return other == cursor })
			}
		}
	}
}
