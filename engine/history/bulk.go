package history

import (
	"slices"
	"strings"

	"stet/engine/format"
	"stet/engine/history/lineindex"
	"stet/platform/toolfiles"
)

// The bulk of a transaction is its entries in dependency and cache directories, and in its large trees. Without
// those, a note that was deleted together with millions of other files is found in milliseconds.

const (
	// maxTreeEntries is the number of entries, outside cache directories, above which a top-level directory is a
	// large tree.
	maxTreeEntries = 4000
	// maxCountedTrees bounds the memory of a treeCounter.
	maxCountedTrees = 4096
)

// isInCacheDirectory reports whether an ancestor of path has the name of a dependency or cache directory. Outside the
// workspace it returns false, because that ancestor may contain the workspace.
func isInCacheDirectory(path format.Path) bool {
	for rest := string(path); !path.IsExternal(); {
		name, remainder, isDirectory := strings.Cut(rest, "/")
		if !isDirectory || slices.Contains(toolfiles.CacheDirectoryNames, name) {
			return isDirectory
		}
		rest = remainder
	}
	return false
}

// treeCounter counts entries by top-level directory.
type treeCounter map[format.Path]int

// add counts an entry at path, and returns its top-level directory and the count of that so far.
func (c treeCounter) add(path format.Path) (tree format.Path, count int) {
	tree = GetTopLevelPath(path)
	count = c[tree] + 1
	if count > 1 || tree != path && len(c) < maxCountedTrees {
		c[tree] = count
	}
	return tree, count
}

// countBulk updates NonBulkCount and LargeTrees for an entry at path.
func (b *summaryBuilder) countBulk(path format.Path) {
	if isInCacheDirectory(path) {
		return
	}
	switch tree, count := b.trees.add(path); {
	case count <= maxTreeEntries:
		b.summary.NonBulkCount++
	case count == maxTreeEntries+1:
		b.summary.NonBulkCount -= maxTreeEntries
		b.summary.LargeTrees = append(b.summary.LargeTrees, tree)
	}
}

// needsNonBulkKey counts an entry line at path, and reports whether a line index lists it under nonBulkKey. The
// limit leaves a margin for the lines of dropped and revised entries, which a summary does not count.
func (c treeCounter) needsNonBulkKey(path format.Path) bool {
	if isInCacheDirectory(path) {
		return false
	}
	_, count := c.add(path)
	return count <= 2*maxTreeEntries
}

// LoadNonBulkChanges is [Reader.LoadChanges] without the entries in cache directories and in a large tree of any of
// txns. It may not report a damaged line.
func (r *Reader) LoadNonBulkChanges(txns Summaries) ([]*Change, error) {
	isLargeTree := map[format.Path]bool{}
	for _, txn := range txns {
		for _, tree := range txn.LargeTrees {
			isLargeTree[tree] = true
		}
	}
	isNonBulk := func(path format.Path) bool { return !isInCacheDirectory(path) && !isLargeTree[GetTopLevelPath(path)] }
	options := format.ReadOptions{
		RetainRecords: true, PathFilter: isNonBulk,
		Filter: func(entry *format.Entry) bool { return isNonBulk(entry.Path) },
	}
	return loadChanges(txns, func(txn *Summary) (*format.Manifest, error) {
		if txn.NonBulkCount == 0 {
			return nil, nil //nolint:nilnil // There is nothing to read.
		}
		if isWorthIndexing(txn) {
			lookup := lineindex.Query{Keys: []lineindex.Key{nonBulkKey}}
			manifest, isIndexed := r.openIndexedLines(txn.ID, lookup, options)
			if isIndexed {
				return manifest, nil
			}
		}
		return r.workspace.ReadManifest(txn.ID, options)
	})
}
