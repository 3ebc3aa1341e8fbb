package history

import (
	"cmp"
	"errors"
	"iter"
	"maps"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"stet/engine/format"
	"stet/platform"
)

// ScanTransaction yields the entries of txn, oldest first, and then an error for what could not be read.
func (r *Reader) ScanTransaction(txn *Summary) iter.Seq2[Change, error] {
	return r.scan(Summaries{txn}, query{})
}

// ScanChronologically yields the entries of txns in the order in which they happened. It continues after an error,
// which it yields with a change that has only Summary set.
func (r *Reader) ScanChronologically(txns Summaries) iter.Seq2[Change, error] {
	return r.scanMerged(txns, query{})
}

// ScanPath yields the entries at or below path, under any name that the renames in txns gave it, and those renames.
// The transactions come in the order of txns, and the entries of each oldest first. It continues after an error.
func (r *Reader) ScanPath(txns Summaries, path format.Path) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) { r.scan(txns, r.newPathQuery(txns, path))(yield) }
}

func (r *Reader) newPathQuery(txns Summaries, path format.Path) query {
	aliases := r.NewRenameIndex(txns).findAliases(path)
	q := query{mayMatch: aliases.mayMatchTxn, filter: aliases.mayMatchEntry, accept: aliases.matchChange}
	q.pathFilter = aliases.mayMatchName
	q.keys = slices.Collect(maps.Keys(aliases.getKeys().keys))
	if r.cache != nil {
		r.cache.pathQueryCount++
		if r.cache.pathQueryCount > maxUnindexedQueries {
			q.indexedAliases = aliases
		}
	}
	return q
}

// ScanRemovals yields the entries of txns that unlink one of files or remove one of directories, in the order in which
// they happened. It follows no rename, and continues after an error.
func (r *Reader) ScanRemovals(txns Summaries, files, directories []format.Path) iter.Seq2[Change, error] {
	q := query{filter: func(entry *format.Entry) bool {
		return entry.Op == format.OpUnlink && slices.Contains(files, entry.Path) ||
			entry.Op == format.OpRmdir && slices.Contains(directories, entry.Path)
	}}
	for _, path := range files {
		q.keys = append(q.keys, getSubtreeKey(path))
	}
	for _, path := range directories {
		q.keys = append(q.keys, getRmdirKey(path))
	}
	return r.scanMerged(txns, q)
}

// ScanMatches yields the entries with a path that match accepts, in the order of [Reader.ScanPath]. If renames is not
// nil, match is also applied to the path that results from the later renames of its parent directories.
func (r *Reader) ScanMatches(
	txns Summaries, renames *RenameIndex, match func(format.Path) bool,
) iter.Seq2[Change, error] {
	matchesRenamed := func(path format.Path, since format.Timestamp) bool {
		if renames == nil {
			return false
		}
		current := renames.ResolvePath(path, since)
		return current != path && match(current)
	}
	var pathFilter func(format.Path) bool
	if renames == nil || len(renames.txns) == 0 {
		pathFilter = match
	}
	return r.scan(txns, query{
		pathFilter: pathFilter,
		mayMatch: func(txn *Summary) bool {
			return txn.allPaths.mayMatch(func(path format.Path) bool {
				return match(path) || matchesRenamed(path, txn.Time) || matchesRenamed(path, txn.LastTime)
			})
		},
		filter: func(entry *format.Entry) bool {
			return match(entry.Path) || entry.From != "" && match(entry.From) || matchesRenamed(entry.Path, entry.Time)
		},
		accept: func(change *Change) bool {
			if renames != nil && !match(change.Path) {
				change.QueryPath = renames.ResolvePath(change.Path, change.Time)
			}
			return true
		},
	})
}

// ListPathVersions returns the captures of exactly path, under any of its names, newest first. It returns the
// readable captures even if it returns an error.
func (r *Reader) ListPathVersions(txns Summaries, path format.Path) (versions []Change, readErr error) {
	for change, err := range r.ScanPath(txns, path) {
		if err != nil {
			readErr = errors.Join(readErr, err)
		} else if change.QueryPath == path && change.Op.IsDestructive() {
			versions = append(versions, change)
		}
	}
	slices.SortFunc(versions, func(a, b Change) int { return cmp.Compare(a.Time, b.Time) })
	// Once the renamed file is deleted, a later file with its name is unrelated.
	isDeleted := map[format.Timestamp]bool{}
	versions = slices.DeleteFunc(versions, func(change Change) bool {
		if isDeleted[change.renameTime] {
			return true
		}
		isDeleted[change.renameTime] = change.renameTime != 0 && change.Op == format.OpUnlink
		return false
	})
	slices.Reverse(versions)
	return versions, readErr
}

// SelectLatestVersion returns the first capture of the newest transaction in versions, which is sorted newest first.
// That is the file before the transaction, and not an intermediate state such as `shred` leaves.
func SelectLatestVersion(versions []Change) (Change, bool) {
	for _, change := range slices.Backward(versions) {
		if change.Txn == versions[0].Txn {
			return change, true
		}
	}
	return Change{}, false
}

// IsOnlySpeculative reports whether txn has only captures that a hook made before a command, of files that are still
// unchanged. Such captures are kept, because the command may be waiting for the user's confirmation.
func (r *Reader) IsOnlySpeculative(txn *Summary) bool {
	if !txn.isSpeculative {
		return false
	}
	for change, err := range r.ScanTransaction(txn) {
		if err != nil {
			return false
		}
		if !change.Op.IsDestructive() {
			continue
		}
		current, err := platform.StatPath(change.Path.In(r.workspace.Path()))
		if err != nil || change.HasHappened(&current) {
			return false
		}
	}
	return true
}

// LoadChanges returns what [Reader.ScanChronologically] yields, without Shrinkage and ReplacedSize. It is several
// times as fast, but keeps every entry in memory. With an error, it returns the entries that could be read.
func (r *Reader) LoadChanges(txns Summaries) ([]*Change, error) {
	return loadChanges(txns, func(txn *Summary) (*format.Manifest, error) {
		return r.workspace.ReadManifest(txn.ID, format.ReadOptions{RetainRecords: true})
	})
}

// manifestOpener returns the manifest of txn, or nil if it has no entry to read.
type manifestOpener func(txn *Summary) (*format.Manifest, error)

func loadChanges(txns Summaries, open manifestOpener) ([]*Change, error) {
	txns = slices.SortedFunc(slices.Values(txns), CompareStartTime)
	lists, errs := make([][]*Change, len(txns)), make([]error, len(txns))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for index, txn := range txns {
		group.Go(func() error {
			lists[index], errs[index] = loadTransaction(txn, open)
			return nil
		})
	}
	_ = group.Wait()
	changes := slices.Concat(lists...)
	compareTime := func(a, b *Change) int { return cmp.Compare(a.sortTime, b.sortTime) }
	if !slices.IsSortedFunc(changes, compareTime) {
		slices.SortStableFunc(changes, compareTime)
	}
	return changes, errors.Join(errs...)
}

func loadTransaction(txn *Summary, open manifestOpener) (changes []*Change, _ error) {
	manifest, err := open(txn)
	if manifest == nil {
		return nil, err
	}
	defer manifest.Close()
	sortTime := txn.Time
	for entry := range manifest.Entries() {
		sortTime = max(sortTime, entry.Time)
		changes = append(changes, &Change{
			Entry: entry, Summary: txn, Caller: manifest.Processes[entry.Process], QueryPath: entry.Path,
			sortTime: sortTime,
		})
	}
	return changes, errors.Join(manifest.Problems...)
}
