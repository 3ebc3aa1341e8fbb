package history

import (
	"fmt"
	"math"

	"stet/engine/format"
	"stet/platform"
)

// ContentIndex finds the content that a file had before or after an entry. An entry captures at most the former, so
// the index follows the file through its later renames, appends and metadata changes, to a capture, to a stored result
// or to the live file.
type ContentIndex struct {
	reader  *Reader
	entries map[inodeKey][]*format.Entry // by the inode of Before, oldest first
}

// inodeKey omits the device number, which a reboot may change.
type inodeKey struct {
	number uint64
	birth  int64
}

func getInodeKey(state *format.State) inodeKey {
	return inodeKey{number: state.ID.Ino, birth: state.ID.Birth}
}

// LiveOpener returns the file at path if it is the version that state describes, and otherwise nil.
type LiveOpener func(path format.Path, state *format.State) *Version

// NewContentIndex returns an index for the files of entries. It reads those of txns that did not end before them.
func (r *Reader) NewContentIndex(txns Summaries, entries []*format.Entry) *ContentIndex {
	index := &ContentIndex{reader: r, entries: map[inodeKey][]*format.Entry{}}
	since := format.Timestamp(math.MaxInt64)
	for _, entry := range entries {
		since = min(since, entry.Time)
		for _, state := range []*format.State{entry.Before, entry.After} {
			if state != nil {
				index.entries[getInodeKey(state)] = nil
			}
		}
	}
	isIndexed := func(entry *format.Entry) bool {
		if entry.Before == nil || entry.Op == format.OpRefused {
			return false
		}
		_, exists := index.entries[getInodeKey(entry.Before)]
		return exists
	}
	mayMatch := func(txn *Summary) bool { return txn.LastTime >= since }
	for change, err := range r.scanMerged(txns, query{mayMatch: mayMatch, filter: isIndexed}) {
		if err == nil { // without an unreadable entry, the content is reported as unavailable
			key := getInodeKey(change.Before)
			index.entries[key] = append(index.entries[key], change.Entry)
		}
	}
	return index
}

// OpenBefore returns the regular file that entry found. The error wraps [ErrNoCopy] if no copy is known.
func (x *ContentIndex) OpenBefore(entry *format.Entry, openLive LiveOpener) (*Version, error) {
	return x.openState(entry.Path, entry.Before, nil, entry.Time, openLive)
}

// OpenAfter returns the regular file that entry left. The error wraps [ErrNoCopy] if no copy is known.
func (x *ContentIndex) OpenAfter(entry *format.Entry, openLive LiveOpener) (*Version, error) {
	return x.openState(entry.Path, entry.After, entry, entry.Time+1, openLive)
}

// openState returns the content of state, which was at path at the time since. writer left that state, or is nil.
func (x *ContentIndex) openState(
	path format.Path, state *format.State, writer *format.Entry, since format.Timestamp, openLive LiveOpener,
) (*Version, error) {
	errNoCopy := fmt.Errorf("%s: %w", path, ErrNoCopy)
	if state == nil || state.Kind != platform.KindFile {
		return nil, errNoCopy
	}
	if state.Size == 0 {
		return NewMemoryVersion(state.Mode, nil), nil
	}
	current, version := state, x.openResult(writer)
	for _, entry := range x.entries[getInodeKey(state)] {
		if version != nil {
			break
		}
		if entry.Time < since || !entry.Before.IsSameVersion(current) {
			continue
		}
		switch {
		case entry.Op.IsDestructive():
			captured, err := x.reader.OpenCaptured(entry)
			if err != nil {
				return nil, err
			}
			version = captured
		case entry.After != nil && entry.After.Size >= current.Size && getInodeKey(entry.After) == getInodeKey(state):
			path, current, version = entry.Path, entry.After, x.openResult(entry)
		}
	}
	if version == nil {
		version = openLive(path, current)
	}
	if version == nil {
		return nil, errNoCopy
	}
	version.Size, version.Mode = state.Size, state.Mode
	return version, nil
}

// openResult returns the stored result of entry, or nil if it has none that is intact. entry may be nil.
func (x *ContentIndex) openResult(entry *format.Entry) *Version {
	if entry == nil {
		return nil
	}
	result, err := x.reader.ReadEntry(entry.Txn, entry.Seq.ResultSeq())
	if err != nil || !result.Before.IsSameVersion(entry.After) {
		return nil
	}
	version, _ := x.reader.OpenCaptured(result)
	return version
}

// NewLiveOpener returns the [LiveOpener] for the workspace at root. A server must not use it on its own mount.
func NewLiveOpener(root string) LiveOpener {
	return func(path format.Path, state *format.State) *Version {
		stat, err := platform.StatPath(path.In(root))
		if err != nil || !format.StateOf(&stat).IsSameVersion(state) {
			return nil
		}
		version, _ := OpenLive(path.In(root))
		return version
	}
}

// NewLoadedContentIndex returns a [ContentIndex] that knows only changes, which are in chronological order.
func (r *Reader) NewLoadedContentIndex(changes []*Change) *ContentIndex {
	index := &ContentIndex{reader: r, entries: make(map[inodeKey][]*format.Entry, len(changes))}
	for _, change := range changes {
		if change.Before != nil && change.Op != format.OpRefused {
			key := getInodeKey(change.Before)
			index.entries[key] = append(index.entries[key], change.Entry)
		}
	}
	return index
}

// FindCapture returns the first entry that destroyed the file that state describes, or nil. state may be nil.
func (x *ContentIndex) FindCapture(state *format.State) *format.Entry {
	if state == nil {
		return nil
	}
	for _, entry := range x.entries[getInodeKey(state)] {
		if entry.Op.IsDestructive() && entry.Before.Kind == state.Kind && entry.Before.Mtime == state.Mtime {
			return entry
		}
	}
	return nil
}
