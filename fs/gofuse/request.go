//go:build linux || darwin

package gofuse

import (
	"slices"
	"sync"

	"stet/engine/store"
	"stet/platform"
)

// request is a shared lock on the paths of up to two nodes, and owns the resources borrowed while it lasts.
// Only a rename or removal of one of those nodes, or of an ancestor, waits for it.
type request struct {
	fs             *filesystem
	sharedNodes    [2]*node
	exclusiveNodes [2]*node
	dirs           []*cachedDir
	borrowedHandle *handle // its mutex is held for reading
}

// requestTable lists the requests in progress, of which there are few. nodeTable.mu guards it.
type requestTable struct {
	active       []*request
	pool         []*request
	filesToClose []platform.File
	ended        sync.Cond // broadcast when a request ends
}

// closeWhenIdleLocked closes file once no request that could be using it is left.
func (t *requestTable) closeWhenIdleLocked(file platform.File) {
	if len(t.active) == 0 {
		_ = file.Close()
	} else {
		t.filesToClose = append(t.filesToClose, file)
	}
}

// isAnyWithinLocked reports whether one of nodes is, or is below, one of dirs.
func isAnyWithinLocked(nodes, dirs [2]*node) bool {
	for _, dir := range dirs {
		if dir != nil && (nodes[0].isWithinLocked(dir) || nodes[1].isWithinLocked(dir)) {
			return true
		}
	}
	return false
}

// beginRequest locks the paths of one or two nodes until request.end.
func (fs *filesystem) beginRequest(nodes ...*node) *request {
	fs.core.MarkActive()
	var sharedNodes [2]*node
	copy(sharedNodes[:], nodes)
	fs.nodes.mu.Lock()
	defer fs.nodes.mu.Unlock()
	table := &fs.nodes.requests
	conflicts := func(other *request) bool { return isAnyWithinLocked(sharedNodes, other.exclusiveNodes) }
	for slices.ContainsFunc(table.active, conflicts) {
		table.ended.Wait()
	}
	var r *request
	if last := len(table.pool) - 1; last >= 0 {
		r = table.pool[last]
		table.pool = table.pool[:last]
	} else {
		r = &request{fs: fs}
	}
	r.sharedNodes = sharedNodes
	table.active = append(table.active, r)
	return r
}

// lockExclusively waits until no other request uses first, second or their descendants. Either may be nil.
func (r *request) lockExclusively(first, second *node) {
	r.fs.nodes.mu.Lock()
	defer r.fs.nodes.mu.Unlock()
	table := &r.fs.nodes.requests
	r.exclusiveNodes = [2]*node{first, second}
	conflicts := func(other *request) bool {
		return other != r && isAnyWithinLocked(other.sharedNodes, r.exclusiveNodes)
	}
	for slices.ContainsFunc(table.active, conflicts) {
		table.ended.Wait()
	}
}

// end releases the locks and resources of r, which must not be used again.
func (r *request) end() {
	if r.borrowedHandle != nil {
		r.borrowedHandle.mu.RUnlock()
	}
	fs := r.fs
	fs.nodes.mu.Lock()
	defer fs.nodes.mu.Unlock()
	for _, d := range r.dirs {
		d.releaseLocked()
	}
	*r = request{fs: fs, dirs: r.dirs[:0]}
	table := &fs.nodes.requests
	i := slices.Index(table.active, r)
	table.active = slices.Delete(table.active, i, i+1)
	table.pool = append(table.pool, r)
	table.ended.Broadcast()
	if len(table.active) == 0 {
		for _, file := range table.filesToClose {
			_ = file.Close()
		}
		table.filesToClose = table.filesToClose[:0]
	}
}

// openDir opens the directory n, whose path r has locked, until r ends.
func (r *request) openDir(n *node) (*cachedDir, error) {
	d, err := r.fs.acquireDir(n)
	if err == nil {
		r.dirs = append(r.dirs, d)
	}
	return d, err
}

// resolveLink converts l, whose parent r has locked, to the form that package intercept takes.
func (r *request) resolveLink(l link) (store.PathAt, error) {
	if r.fs.isHidden(l) {
		return store.PathAt{}, errHiddenName
	}
	d, err := r.openDir(l.parent)
	if err != nil {
		return store.PathAt{}, err
	}
	return store.PathAt{Dir: d.dir, Name: l.name, Path: r.fs.nodes.buildPath(l)}, nil
}
