package history

import (
	"math"
	"slices"

	"stet/engine/format"
	"stet/engine/history/lineindex"
)

const maxTimestamp = format.Timestamp(math.MaxInt64)

// pathAliases holds every name that path, or a file below it, has had.
type pathAliases struct {
	path   format.Path
	byName map[format.Path][]alias
	keys   *keyQuery // see getKeys
}

// alias records that a name referred to queryPath between start and end, both exclusive.
type alias struct {
	queryPath  format.Path
	start, end format.Timestamp
}

// buildPathAliases applies renames, which are sorted oldest first, forwards to find the later names of path and
// backwards to find the earlier ones. The temporary file of a save does not count as an earlier name.
func buildPathAliases(path format.Path, renames []rename) *pathAliases {
	later := &pathAliases{path: path, byName: map[format.Path][]alias{}}
	for _, forward := range renames {
		later.applyRename(forward, forward.time, maxTimestamp)
	}
	earlier := &pathAliases{path: path, byName: map[format.Path][]alias{}}
	for _, backward := range slices.Backward(renames) {
		if !backward.replacesTarget {
			backward.from, backward.to = backward.to, backward.from
			earlier.applyRename(backward, 0, backward.time)
		}
	}
	for name, aliases := range earlier.byName {
		later.byName[name] = append(later.byName[name], aliases...)
	}
	return later
}

// applyRename adds an alias from start to end for each known name that applied moves.
func (a *pathAliases) applyRename(applied rename, start, end format.Timestamp) {
	addAlias := func(name, queryPath format.Path) {
		if !name.IsWithin(a.path) {
			a.byName[name] = append(a.byName[name], alias{queryPath, start, end})
		}
	}
	if source, isKnown := a.resolveName(applied.from, applied.time); isKnown {
		addAlias(applied.to, source.queryPath)
		return
	}
	if !applied.isDirectory {
		return
	}
	for _, name := range a.listNamesWithin(applied.from, applied.time) {
		source, _ := a.resolveName(name, applied.time)
		addAlias(replacePrefix(name, applied.from, applied.to), source.queryPath)
	}
}

// listNames yields path and the name of every alias.
func (a *pathAliases) listNames(yield func(format.Path) bool) {
	if !yield(a.path) {
		return
	}
	for name := range a.byName {
		if !yield(name) {
			return
		}
	}
}

// listNamesWithin returns the names at or below dir that were valid at timestamp.
func (a *pathAliases) listNamesWithin(dir format.Path, timestamp format.Timestamp) (names []format.Path) {
	for name := range a.listNames {
		if !name.IsWithin(dir) {
			continue
		}
		if _, isValid := a.resolveName(name, timestamp); isValid {
			names = append(names, name)
		}
	}
	return names
}

// resolveName returns the alias that applied to name at timestamp, if there is one.
func (a *pathAliases) resolveName(name format.Path, timestamp format.Timestamp) (alias, bool) {
	if name != "" && name.IsWithin(a.path) {
		return alias{queryPath: name, end: maxTimestamp}, true
	}
	if len(a.byName) == 0 {
		return alias{}, false
	}
	for ancestor := range walkAncestors(name) {
		for _, candidate := range slices.Backward(a.byName[ancestor]) {
			if candidate.start < timestamp && timestamp < candidate.end {
				candidate.queryPath = replacePrefix(name, ancestor, candidate.queryPath)
				return candidate, true
			}
		}
	}
	return alias{}, false
}

// getKeys returns a set that has a key of every entry that matchChange accepts. No alias may be added afterwards.
func (a *pathAliases) getKeys() *keyQuery {
	if a.keys != nil {
		return a.keys
	}
	a.keys = &keyQuery{keys: map[lineindex.Key]bool{}}
	for name := range a.listNames {
		a.keys.add(getSubtreeKey(name))
		for ancestor := range walkAncestors(name) {
			a.keys.add(getMoveKey(ancestor))
		}
	}
	return a.keys
}

// mayMatchTxn reports whether txn may have an entry that matchChange accepts.
func (a *pathAliases) mayMatchTxn(txn *Summary) bool {
	return a.mayMatchPaths(txn.pathKeys, &txn.allPaths)
}

// mayMatchPaths is mayMatchTxn for the transaction with the given keys. It uses prefixes only if keys is full.
func (a *pathAliases) mayMatchPaths(keys pathKeySet, prefixes *PathPrefixSet) bool {
	if !keys.isFull() {
		return keys.intersects(a.getKeys())
	}
	for name := range a.listNames {
		if prefixes.mayOverlap(name) {
			return true
		}
	}
	return false
}

// mayMatchName reports whether matchChange may accept an entry at name that has no From.
func (a *pathAliases) mayMatchName(name format.Path) bool {
	if name.IsWithin(a.path) || len(a.byName) == 0 {
		return name.IsWithin(a.path)
	}
	for ancestor := range walkAncestors(name) {
		if a.byName[ancestor] != nil {
			return true
		}
	}
	return false
}

// mayMatchEntry reports whether matchChange may accept entry.
func (a *pathAliases) mayMatchEntry(entry *format.Entry) bool {
	_, isKnown := a.resolveName(entry.Path, entry.Time)
	return isKnown || entry.From != ""
}

// matchChange reports whether change affected one of the names, and sets its QueryPath.
func (a *pathAliases) matchChange(change *Change) bool {
	for _, name := range []format.Path{change.Path, change.From} {
		if resolved, isKnown := a.resolveName(name, change.Time); isKnown {
			change.QueryPath, change.renameTime = resolved.queryPath, resolved.start
			return true
		}
	}
	if !MovesDirectory(change.Entry) {
		return false
	}
	change.QueryPath = a.path
	return len(a.listNamesWithin(change.Path, change.Time))+len(a.listNamesWithin(change.From, change.Time)) > 0
}
