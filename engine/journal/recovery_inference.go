package journal

import (
	"errors"
	"syscall"
	"time"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// attributionWindow is how close to a manifest's mtime a change of a file is attributed to the crashed writer. A
// later change belongs to another process, and undo must not revert it.
const attributionWindow = 2 * time.Second

// lastEntry is the newest entry for a path.
type lastEntry struct {
	id   format.ObjectID
	time format.Timestamp
	// unrecorded is the file at the path, if the writer crashed before it recorded the last writes to it.
	unrecorded *platform.Stat
}

// trackLastEntry stores e in r.lastEntries, unless its path has a newer entry. isInterrupted is true if the manifest
// of e has no end record.
func (r *Repairer) trackLastEntry(e *format.Entry, isInterrupted bool) {
	if e.Op == format.OpRefused || r.lastEntries[e.Path].time > e.Time {
		return
	}
	if e.After == nil && !e.Pending {
		delete(r.lastEntries, e.Path)
		return
	}
	last := lastEntry{id: e.Object(), time: e.Time}
	if isInterrupted && e.After != nil && e.After.Kind == platform.KindFile {
		current, _ := r.statLiveFile(e.Path)
		isModified := current != nil && current.ID == e.After.ID &&
			(current.Ctime != e.After.Ctime || current.Size != e.After.Size)
		if isModified && current.Ctime.Std().Sub(r.manifestMtime).Abs() <= attributionWindow {
			last.unrecorded = current
		}
	}
	r.lastEntries[e.Path] = last
}

// recordLastWrites records the states that trackLastEntry found unrecorded.
func (r *Repairer) recordLastWrites() {
	for _, last := range r.lastEntries {
		if last.unrecorded != nil {
			_ = r.writer.RecordOutcome(last.id, last.unrecorded) // otherwise undo reports the file as changed since
		}
	}
}

// inferHappened reports whether the operation of e happened. object is nil if it is missing. current and isKnown
// are the results of statLiveFile.
func (r *Repairer) inferHappened(e *format.Entry, object *store.Object, current *platform.Stat, isKnown bool) bool {
	switch {
	case e.Method != "" && object == nil:
		// The operation waits for the object, so only a power failure leaves it committed without one.
		return !e.Pending && (!isKnown || e.HasHappened(current))
	case e.Method == format.Moved, !isKnown, e.HasHappened(current):
		return true
	}
	return object != nil && e.Method != format.Linked && !r.isLiveFileIntact(e, object)
}

// statLiveFile returns the status of the file at path, or nil if there is none. isKnown is false if that could not
// be determined.
func (r *Repairer) statLiveFile(path format.Path) (st *platform.Stat, isKnown bool) {
	if r.writer.Tree == nil || path == "" {
		return nil, false
	}
	at, err := r.writer.Tree.Open(path)
	if err != nil {
		return nil, errors.Is(err, syscall.ENOENT)
	}
	defer at.Dir.Close()
	st, err = at.Stat()
	return st, err == nil
}

// isLiveFileIntact reports whether the file at the path of e still has the bytes of its copy, object. Timestamps
// cannot show that: they are coarse, and a write through a memory mapping updates them late.
func (r *Repairer) isLiveFileIntact(e *format.Entry, object *store.Object) bool {
	at, err := r.writer.Tree.Open(e.Path)
	if err != nil {
		return false
	}
	defer at.Dir.Close()
	f, err := at.Dir.OpenReadOnly(at.Name)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	if e.Op.IsRemoval() {
		return true
	}
	size := e.Before.Size
	isComparable := e.Method == format.Copied && size <= store.LargeObjectSize
	return isComparable && store.HasSameBytes(object.Dir.Dir, object.Name, f, size)
}

// isObjectConsistent reports whether the committed entry e shows no sign of a power failure. object is nil if e has
// none in the store.
func isObjectConsistent(e *format.Entry, object *store.Object) bool {
	if object == nil {
		return e.Method == "" || e.SHA256 != ""
	}
	return !isTruncated(object, e) && (e.Method != format.Linked || e.SHA256 != "" || object.Stat.Links == 1)
}

// isTruncated reports whether object has fewer bytes than e recorded.
func isTruncated(object *store.Object, e *format.Entry) bool {
	return object.Encoding == store.EncodingPlain && object.Stat.Size < e.ObjectBytes()
}
