//go:build windows || cgofuse

package cgofuse

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"stet/fs/intercept"
	"stet/platform"
)

// handle is an open file or directory.
type handle struct {
	file       *intercept.Handle // nil for a directory
	dir        platform.Dir
	flags      int
	opener     platform.PID
	openedPath string // WinFsp keeps using this path after a rename

	// These are guarded by handleTable.mu.
	path     string // the current path
	sequence uint64 // among handles with the same openedPath, the highest is assumed to be the caller's
}

// maxTrackedPaths bounds symlinkCallers and removals, whose entries no close removes.
const maxTrackedPaths = 1024

// handleTable owns the open handles. WinFsp reports neither the handle nor the
// process when it deletes, renames or sets attributes, so the table also finds them by path.
type handleTable struct {
	mu             sync.Mutex
	lastSequence   uint64
	open           map[uint64]*handle
	symlinkCallers map[string]platform.PID       // the last process to stat each symlink, which is never opened
	removals       map[string]*intercept.Removal // allowed, and waiting for the handle's clean-up
}

func (t *handleTable) add(h *handle) uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open == nil {
		t.open = map[uint64]*handle{}
	}
	t.lastSequence++
	h.path = h.openedPath
	h.sequence = t.lastSequence
	t.open[t.lastSequence] = h
	delete(t.symlinkCallers, h.openedPath)
	return t.lastSequence
}

func (t *handleTable) get(fh uint64) *handle {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.open[fh]
}

func (t *handleTable) remove(fh uint64) *handle {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.open[fh]
	delete(t.open, fh)
	return h
}

func (t *handleTable) listIDs() []uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.open))
}

// markPreferred makes fh the handle that findByOpenedPath returns.
func (t *handleTable) markPreferred(fh uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if h := t.open[fh]; h != nil {
		t.lastSequence++
		h.sequence = t.lastSequence
	}
}

func (t *handleTable) getPath(h *handle) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return h.path
}

// findByOpenedPath returns the current path and the opener of the handle that was opened
// as opened. If caller is not 0, it considers only the handles of that process.
func (t *handleTable) findByOpenedPath(opened string, caller platform.PID) (string, platform.PID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	found := &handle{path: opened, opener: caller}
	if lastCaller, ok := t.symlinkCallers[opened]; ok {
		if caller == 0 {
			caller = lastCaller
		}
		return opened, caller
	}
	for _, h := range t.open {
		if h.openedPath == opened && h.sequence > found.sequence && (caller == 0 || caller == h.opener) {
			found = h
		}
	}
	return found.path, found.opener
}

// applyRename updates the current paths after a rename. Names are compared case-insensitively.
func (t *handleTable) applyRename(from, to string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, h := range t.open {
		n := len(from)
		if len(h.path) >= n && strings.EqualFold(h.path[:n], from) && (len(h.path) == n || h.path[n] == '/') {
			h.path = to + h.path[n:]
		}
	}
}

func putBounded[T any](m *map[string]T, path string, value T) {
	if *m == nil || len(*m) >= maxTrackedPaths {
		*m = map[string]T{}
	}
	(*m)[path] = value
}

func (t *handleTable) recordSymlinkAccess(path string, caller platform.PID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	putBounded(&t.symlinkCallers, path, caller)
}

func (t *handleTable) addRemoval(path string, removal *intercept.Removal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	putBounded(&t.removals, strings.ToUpper(path), removal)
}

// takeRemoval removes and returns the pending removal of path, or nil.
func (t *handleTable) takeRemoval(path string) *intercept.Removal {
	t.mu.Lock()
	defer t.mu.Unlock()
	path = strings.ToUpper(path)
	removal := t.removals[path]
	delete(t.removals, path)
	return removal
}

// resolveSubject returns the current path and the caller of a call that WinFsp makes on a handle.
func (f *filesystem) resolveSubject(path string) (string, platform.PID) {
	if f.isWinFsp {
		return f.handles.findByOpenedPath(path, f.getCaller())
	}
	return path, f.getCaller()
}
