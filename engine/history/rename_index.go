package history

import (
	"cmp"
	"slices"

	"stet/engine/format"
	"stet/engine/history/lineindex"
)

// rename is a rename entry, or one direction of an exchange.
type rename struct {
	time           format.Timestamp
	from, to       format.Path
	isDirectory    bool
	replacesTarget bool // a file existed at to, as when an editor saves
}

func compareRenameTime(a, b rename) int { return cmp.Compare(a.time, b.time) }

// RenameIndex resolves paths through the renames of some transactions. It reads only the manifests that a lookup
// needs. It is not safe for concurrent use.
type RenameIndex struct {
	reader *Reader
	txns   Summaries // those that have a rename

	// The lookups by time read backwards from the newest transaction, and ignore moves to the desktop's trash.
	unread             Summaries
	bySource           map[format.Path][]rename // nil before the first such lookup
	hasDirectoryRename bool
}

// NewRenameIndex returns the index of the renames in txns.
func (r *Reader) NewRenameIndex(txns Summaries) *RenameIndex {
	return &RenameIndex{reader: r, txns: txns.Filter(func(txn *Summary) bool { return txn.renameCount > 0 })}
}

// ResolvePath returns the name that path has after the renames of its parent directories later than since.
func (x *RenameIndex) ResolvePath(path format.Path, since format.Timestamp) format.Path {
	x.loadSince(since)
	for x.hasDirectoryRename {
		renames := x.listRenames(path.Parent(), since)
		if len(renames) == 0 {
			break
		}
		path = replacePrefix(path, renames[0].from, renames[0].to)
		since = renames[0].time
	}
	return path
}

// ListLaterPaths returns the other names that the file at path has had after since, the most likely current one
// first. It follows every rename of a name, not only the first, because an editor saves by renaming the old file.
func (x *RenameIndex) ListLaterPaths(path format.Path, since format.Timestamp) (paths []format.Path) {
	x.loadSince(since)
	isVisited := map[format.Timestamp]bool{}
	var visitPath func(format.Path, format.Timestamp)
	visitPath = func(name format.Path, since format.Timestamp) {
		for _, next := range x.listRenames(name, since) {
			if !isVisited[next.time] {
				isVisited[next.time] = true
				visitPath(replacePrefix(name, next.from, next.to), next.time)
			}
		}
		if name != path && !slices.Contains(paths, name) {
			paths = append(paths, name)
		}
	}
	visitPath(path, since)
	return paths
}

// loadSince adds the transactions that were active after since to bySource.
func (x *RenameIndex) loadSince(since format.Timestamp) {
	if x.bySource == nil {
		x.bySource = map[format.Path][]rename{}
		x.unread = x.txns.Filter(func(txn *Summary) bool { return txn.Kind != format.TxnApply })
		slices.SortFunc(x.unread, CompareLastActivity)
	}
	for len(x.unread) > 0 && x.unread[0].LastTime > since {
		for _, next := range x.readRenames(x.unread[0]) {
			x.bySource[next.from] = append(x.bySource[next.from], next)
			x.hasDirectoryRename = x.hasDirectoryRename || next.isDirectory
		}
		x.unread = x.unread[1:]
	}
}

// listRenames returns the renames of path and of its parent directories after since, oldest first.
func (x *RenameIndex) listRenames(path format.Path, since format.Timestamp) (renames []rename) {
	for ancestor := range walkAncestors(path) {
		for _, candidate := range x.bySource[ancestor] {
			if candidate.time > since {
				renames = append(renames, candidate)
			}
		}
	}
	slices.SortFunc(renames, compareRenameTime)
	return renames
}

// findAliases returns the earlier and later names of path. A new name can match more transactions, so it repeats
// until none is added.
func (x *RenameIndex) findAliases(path format.Path) *pathAliases {
	aliases := &pathAliases{path: path}
	var renames []rename
	unread := slices.Clone(x.txns)
	for {
		matching := unread.Filter(aliases.mayMatchTxn)
		if len(matching) == 0 {
			return aliases
		}
		unread = slices.DeleteFunc(unread, aliases.mayMatchTxn)
		for _, txn := range matching {
			renames = append(renames, x.readRenames(txn)...)
		}
		slices.SortStableFunc(renames, compareRenameTime)
		aliases = buildPathAliases(path, renames)
	}
}

// readRenames returns the renames of txn, oldest first.
func (x *RenameIndex) readRenames(txn *Summary) (renames []rename) {
	cache := x.reader.cache
	if cache != nil {
		if cached, isCached := cache.renames[txn.ID]; isCached {
			return cached
		}
	}
	q := query{filter: isRenameOrReplacement, keys: []lineindex.Key{renameKey}}
	var replacedPath format.Path
	for change, err := range x.reader.scan(Summaries{txn}, q) {
		switch {
		case err != nil: // the scan that uses the result reports it
		case change.Op == format.OpRenameOver:
			replacedPath = change.Path
		case change.Op == format.OpRename:
			renames = append(renames, rename{
				time: change.Time, from: change.From, to: change.Path, isDirectory: change.IsDirectory(),
				replacesTarget: replacedPath == change.Path && !change.IsDirectory(),
			})
			replacedPath = ""
		case change.Op == format.OpExchange:
			renames = append(renames,
				rename{time: change.Time, from: change.From, to: change.Path, isDirectory: true},
				rename{time: change.Time, from: change.Path, to: change.From, isDirectory: true})
		}
	}
	if cache != nil {
		cache.renames[txn.ID] = renames
	}
	return renames
}

// SwapResolver replaces the temporary names of [format.TxnID.SwapName] by the names that the user knows.
// The zero value is ready for use.
type SwapResolver struct {
	originals map[format.Path]format.Path // by temporary path
}

// AddEntry records entry, of the transaction id, if it moved a file to a temporary name.
func (r *SwapResolver) AddEntry(id format.TxnID, entry *format.Entry) {
	if entry.Op != format.OpRename || !id.IsSwapPath(entry.Path) {
		return
	}
	if r.originals == nil {
		r.originals = map[format.Path]format.Path{}
	}
	r.originals[entry.Path] = r.ResolvePath(entry.From)
}

// ResolvePath returns path as it was before the added entries moved it, or an ancestor, to a temporary name.
func (r *SwapResolver) ResolvePath(path format.Path) format.Path {
	if len(r.originals) == 0 {
		return path
	}
	for ancestor := range walkAncestors(path) {
		if original, exists := r.originals[ancestor]; exists {
			return replacePrefix(path, ancestor, original)
		}
	}
	return path
}
