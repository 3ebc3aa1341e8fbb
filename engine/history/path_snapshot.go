package history

import (
	"cmp"
	"errors"
	"iter"
	"maps"
	"slices"

	"stet/engine/format"
)

// PathSnapshot locates the content that Path had at a past time. Without Capture and LivePath, Path did not exist.
type PathSnapshot struct {
	Path     format.Path
	Capture  *Change     // the first capture after that time
	LivePath format.Path // the current path of the file, if it has not been captured
	// State is the file as the first later entry found it, or nil without such an entry. If the file was appended to,
	// only the first State.Size bytes of the content count.
	State       *format.State
	FirstAppend *format.Entry // after that time, or nil
}

// ScanPathAt yields the snapshots at timestamp of path and the paths below it: first the captured ones in
// chronological order, then the rest by path, then an error for what could not be read. A path that is omitted is
// unchanged, below the current name of its parent directory.
func (r *Reader) ScanPathAt(
	txns Summaries, path format.Path, timestamp format.Timestamp,
) iter.Seq2[PathSnapshot, error] {
	return func(yield func(PathSnapshot, error) bool) {
		later := txns.Filter(func(txn *Summary) bool { return txn.LastTime > timestamp })
		builder := newSnapshotBuilder(path)
		var readErr error
		for change, err := range r.scanMerged(later, r.newPathQuery(later, path)) {
			if err != nil {
				readErr = errors.Join(readErr, err)
				continue
			}
			if change.Time <= timestamp || change.Op == format.OpRefused {
				continue
			}
			completed := builder.applyChange(&change)
			if completed != nil && !yield(*completed, nil) {
				return
			}
		}
		builder.setLivePaths()
		for _, name := range slices.Sorted(maps.Keys(builder.snapshots)) {
			if !yield(*builder.snapshots[name], nil) {
				return
			}
		}
		if readErr != nil {
			yield(PathSnapshot{}, readErr)
		}
	}
}

// snapshotBuilder replays the changes after the snapshot time. The origin of a name is the path that its current file
// had at that time.
type snapshotBuilder struct {
	queryPath format.Path
	// origins has "" for a name without such a file. A name that is not a key inherits from its parent directory.
	origins       map[format.Path]format.Path
	capturedNames map[format.Path][]format.Path // by parent directory
	snapshots     map[format.Path]*PathSnapshot // by origin
}

func newSnapshotBuilder(queryPath format.Path) *snapshotBuilder {
	return &snapshotBuilder{
		queryPath:     queryPath,
		origins:       map[format.Path]format.Path{},
		capturedNames: map[format.Path][]format.Path{},
		snapshots:     map[format.Path]*PathSnapshot{},
	}
}

func (b *snapshotBuilder) getOrigin(name format.Path) format.Path {
	for ancestor := range walkAncestors(name) {
		origin, isKnown := b.origins[ancestor]
		if !isKnown {
			continue
		}
		if origin == "" {
			return ""
		}
		return replacePrefix(name, ancestor, origin)
	}
	return name
}

// ensureSnapshot returns the snapshot of origin. For an origin outside the query, it returns one that is discarded.
func (b *snapshotBuilder) ensureSnapshot(origin format.Path) *PathSnapshot {
	if origin == "" || !origin.IsWithin(b.queryPath) {
		return &PathSnapshot{}
	}
	if b.snapshots[origin] == nil {
		b.snapshots[origin] = &PathSnapshot{Path: origin}
	}
	return b.snapshots[origin]
}

// applyChange replays change. If that completes a snapshot below queryPath, it removes and returns the snapshot.
func (b *snapshotBuilder) applyChange(change *Change) *PathSnapshot {
	origin := b.getOrigin(change.Path)
	switch {
	case change.Op.IsRename():
		b.applyRename(change, origin)
	case origin == "":
	case change.Op == format.OpCreate || change.Op == format.OpLink:
		b.ensureSnapshot(origin)
		b.origins[change.Path] = ""
	case change.Op.IsDestructive():
		snapshot := b.ensureSnapshot(origin)
		snapshot.Capture = change
		snapshot.State = cmp.Or(snapshot.State, change.Before)
		b.markCaptured(change.Path)
		if snapshot.Path != "" && snapshot.Path != b.queryPath {
			delete(b.snapshots, origin)
			return snapshot
		}
	default:
		snapshot := b.ensureSnapshot(origin)
		snapshot.State = cmp.Or(snapshot.State, change.Before)
		if change.Op == format.OpAppend {
			snapshot.FirstAppend = cmp.Or(snapshot.FirstAppend, change.Entry)
		}
		b.origins[change.Path] = origin
	}
	return nil
}

// markCaptured clears the origin of name. Its children inherit that, so a removed tree uses no memory.
func (b *snapshotBuilder) markCaptured(name format.Path) {
	for _, child := range b.capturedNames[name] {
		if b.origins[child] == "" {
			delete(b.origins, child)
		}
	}
	delete(b.capturedNames, name)
	b.origins[name] = ""
	b.capturedNames[name.Parent()] = append(b.capturedNames[name.Parent()], name)
}

// applyRename replays a rename or an exchange. targetOrigin is the origin of change.Path before it.
func (b *snapshotBuilder) applyRename(change *Change, targetOrigin format.Path) {
	source, target, isExchange := change.From, change.Path, change.Op == format.OpExchange
	updates := map[format.Path]format.Path{target: b.getOrigin(source), source: ""}
	switch {
	case isExchange:
		updates[source] = targetOrigin
	case targetOrigin != "" && b.queryPath.IsWithin(targetOrigin):
		b.ensureSnapshot(b.queryPath)
	default:
		b.ensureSnapshot(targetOrigin)
	}
	if MovesDirectory(change.Entry) {
		for name, origin := range b.origins {
			switch {
			case name == source || name == target:
			case name.IsWithin(source):
				delete(b.origins, name)
				updates[replacePrefix(name, source, target)] = origin
			case name.IsWithin(target):
				delete(b.origins, name)
				if isExchange {
					updates[replacePrefix(name, target, source)] = origin
				}
			}
		}
	}
	maps.Copy(b.origins, updates)
}

// setLivePaths ends the replay, and sets LivePath for the files that were not captured.
func (b *snapshotBuilder) setLivePaths() {
	for name, origin := range b.origins {
		switch {
		case origin == "":
		case b.queryPath.IsWithin(origin):
			livePath := replacePrefix(b.queryPath, origin, name)
			if b.getOrigin(livePath) == b.queryPath {
				b.ensureSnapshot(b.queryPath).LivePath = livePath
			}
		default:
			b.ensureSnapshot(origin).LivePath = name
		}
	}
}
