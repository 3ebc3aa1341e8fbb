package intercept

import (
	"maps"
	"slices"
	"sync"

	"stet/engine/format"
	"stet/platform"
)

// maxDeltaFiles bounds fileTable.withDelta.
const maxDeltaFiles = 256

// fileTable holds the state of each file that has a reference: from a request, a handle, a transaction or a delta.
type fileTable struct {
	mutex     sync.Mutex
	byID      map[platform.FileID]*fileState
	withDelta []*fileState // oldest first; each element holds a reference
}

// lock returns the state of the file id, locked and with a new reference.
func (t *fileTable) lock(id platform.FileID) *fileState {
	t.mutex.Lock()
	f := t.byID[id]
	if f == nil {
		f = &fileState{id: id}
		t.byID[id] = f
	}
	f.refCount++
	t.mutex.Unlock()
	f.mutex.Lock()
	return f
}

// unlock unlocks f and drops one reference.
func (t *fileTable) unlock(f *fileState) {
	f.mutex.Unlock()
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.releaseLocked(f)
}

// retain adds a reference to f.
func (t *fileTable) retain(f *fileState) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	f.refCount++
}

func (t *fileTable) releaseLocked(f *fileState) {
	f.refCount--
	if f.refCount == 0 && t.byID[f.id] == f {
		delete(t.byID, f.id)
	}
}

// retainForDelta keeps f, which has a delta, in the table until maxDeltaFiles newer ones have followed.
func (t *fileTable) retainForDelta(f *fileState) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if slices.Contains(t.withDelta, f) {
		return
	}
	f.refCount++
	t.withDelta = append(t.withDelta, f)
	if len(t.withDelta) > maxDeltaFiles {
		t.releaseLocked(t.withDelta[0])
		t.withDelta = t.withDelta[1:]
	}
}

func (t *fileTable) hasDeltas() bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return len(t.withDelta) > 0
}

// changeID makes f the state of the file id, and returns its previous ID.
func (t *fileTable) changeID(f *fileState, id platform.FileID) (previous platform.FileID) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	previous = f.id
	delete(t.byID, previous)
	f.id = id
	t.byID[id] = f
	return previous
}

// handleTable holds the handles that are open for writing. Its mutex also guards their paths.
type handleTable struct {
	mutex sync.Mutex
	open  map[*Handle]struct{}
}

func (t *handleTable) add(h *Handle) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.open[h] = struct{}{}
}

func (t *handleTable) remove(h *Handle) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	delete(t.open, h)
}

func (t *handleTable) list() []*Handle {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return slices.Collect(maps.Keys(t.open))
}

func (t *handleTable) getPath(h *Handle) format.Path {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return h.path
}

func (t *handleTable) setPath(h *Handle, path format.Path) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	h.path = path
}

// setFirstPath gives path to each handle of f that has none.
func (t *handleTable) setFirstPath(f *fileState, path format.Path) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for h := range t.open {
		if h.state == f && h.path == "" {
			h.path = path
		}
	}
}

// applyRename updates the paths at or below from, and for an exchange also those at or below to.
func (t *handleTable) applyRename(from, to format.Path, isExchange bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for h := range t.open {
		switch {
		case h.path == "":
		case h.path.IsWithin(from):
			h.path = to + h.path[len(from):]
		case isExchange && h.path.IsWithin(to):
			h.path = from + h.path[len(to):]
		}
	}
}
