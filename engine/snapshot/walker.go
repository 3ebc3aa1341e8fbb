package snapshot

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
	"stet/platform/dirwatch"
)

// maxWorkers bounds the goroutines that stat or copy.
const maxWorkers = 8

func getWorkerCount() int { return min(runtime.GOMAXPROCS(0), maxWorkers) }

// walker builds the tree of the live files. It reads no content: a file that needs a copy is marked.
type walker struct {
	ctx    context.Context //nolint:containedctx // A walker lasts for one call.
	scope  *scope
	filter func(format.Path, *platform.Stat) bool // may be nil
	// spareWorkers holds a token for each further goroutine that is running.
	spareWorkers chan struct{}
	tracker      *dirwatch.Tracker // may be nil
	deferral     deferral
	isPartial    bool // it skips the directories that are not stale

	hasNewLink  atomic.Bool
	fingerprint atomic.Uint64
}

// walkRoots returns the top directory for names. The result is incomplete if w.ctx has ended.
func (w *walker) walkRoots(names []string, old *directory) *directory {
	w.spareWorkers = make(chan struct{}, 2*getWorkerCount())
	top := &directory{nodes: make([]node, len(names))}
	var missingParent format.Path
	for index, name := range names {
		n := &top.nodes[index]
		n.name = name
		if name == "." && w.scope.isTooBroad {
			n.gap = ReasonTooBroad
			continue
		}
		if format.Path(name).Parent() == missingParent {
			w.deferral.apply(n, old.find(name))
			continue
		}
		at, err := w.scope.tree.Open(format.Path(name))
		if err != nil {
			if isNotFound(err) {
				missingParent = format.Path(name).Parent()
				w.deferral.apply(n, old.find(name))
			} else {
				n.retain(old.find(name), ReasonUnreadable)
			}
			continue
		}
		if w.examine(n, old.find(name), at.Dir, at.Name, "", nil) {
			w.descend(n, old.find(name), at)
		}
		at.Dir.Close()
	}
	w.compareListings(top, old)
	return top
}

// isNotFound reports whether err means that a path, followed through no symlink, names nothing.
func isNotFound(err error) bool {
	return errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP)
}

// retain keeps what old, which may be nil, knew about a name that cannot be examined now.
func (n *node) retain(old *node, reason Reason) {
	if old == nil {
		old = &node{name: n.name}
	}
	*n = *old
	n.gap, n.needsCopy = reason, false
}

// examine fills in n, which is name in dir, and reports whether it is a directory to list. It leaves n absent, without
// a gap, if the name does not exist. old may be nil, and so is parent for a root.
func (w *walker) examine(n, old *node, dir platform.Dir, name string, parentPath format.Path, parent *node) bool {
	var err error
	n.stat, err = dir.Stat(name)
	switch {
	case isNotFound(err):
		w.deferral.apply(n, old)
		return false
	case err != nil:
		n.retain(old, ReasonUnreadable)
		return false
	case parent != nil && n.stat.Mount != parent.stat.Mount:
		n.retain(old, ReasonMount)
		return false
	case n.isDirectory() && w.scope.isSkipped(joinPath(parentPath, n.name)):
		n.stat = platform.Stat{}
		return false
	case w.deferral.apply(n, old):
		return false
	}
	if old != nil && !isSameInode(&old.stat, &n.stat) {
		old = nil
	}
	isUnchanged := old != nil && isSameVersion(&old.stat, &n.stat)
	if isUnchanged || old != nil && n.stat.IsPlaceholder && hasSameSizeAndMtime(&old.stat, &n.stat) {
		n.adoptContent(old)
	}
	if !n.isDirectory() && n.stat.Links > 1 && (old == nil || old.stat.Links < n.stat.Links) {
		w.hasNewLink.Store(true)
	}
	if n.isFile() {
		w.classifyFile(n, old, isUnchanged, parentPath)
		return false
	}
	if !n.isCaptured {
		state, err := store.Describe(store.PathAt{Dir: dir, Name: name}, &n.stat)
		if err != nil && n.getKind() == platform.KindSymlink {
			n.retain(old, ReasonChanging)
			return false
		}
		n.details, n.isCaptured = extractDetails(state), true
	}
	if old != nil {
		n.dir = old.dir
	}
	if n.isDirectory() {
		n.gap = w.findSkipReason(n, parentPath)
	}
	if n.isDirectory() && n.gap == "" && w.isUnchangedSubtree(n, old) {
		n.dir, n.isRacy = old.dir.share(), old.isRacy
		return false
	}
	return n.isDirectory() && n.gap == ""
}

// classifyFile decides whether the regular file n is copied, and sets the gap that it has until then.
func (w *walker) classifyFile(n, old *node, isUnchanged bool, parentPath format.Path) {
	switch {
	case n.hasContent():
		n.needsCopy = n.isRacy && !n.stat.IsPlaceholder
	case isUnchanged && old.gap == ReasonPurged:
		n.gap = ReasonPurged
	default:
		n.dropContent(w.findSkipReason(n, parentPath))
		n.needsCopy = n.gap == ""
		if n.needsCopy && isUnchanged && old.gap != ReasonExcluded {
			n.gap = old.gap // a copy that fails as it did before does not change the index
		}
		n.gap = cmp.Or(n.gap, ReasonPending)
	}
}

// findSkipReason returns why n must not be read, or "".
func (w *walker) findSkipReason(n *node, parentPath format.Path) Reason {
	switch {
	case w.filter != nil && n.name != "." && !w.filter(joinPath(parentPath, n.name), &n.stat):
		return ReasonExcluded
	case n.stat.IsPlaceholder:
		return ReasonPlaceholder
	}
	return ""
}

// descend lists the directory n, which is at. If that fails, n keeps its old listing.
func (w *walker) descend(n, old *node, at store.PathAt) {
	dir, err := at.Dir.OpenDir(at.Name)
	var listing *directory
	if err == nil {
		defer dir.Close()
		token := w.watchDirectory(dir, n, old)
		listing, err = w.listNames(dir, n, old)
		listing.token = token
	}
	if err != nil && !isNotFound(err) {
		n.gap = ReasonUnreadable
		return
	}
	var oldListing *directory
	if old != nil {
		oldListing = old.dir
	}
	if err != nil {
		listing = &directory{}
		n.isRacy = true
	}
	var children sync.WaitGroup
	for index := 0; index < len(listing.nodes) && w.ctx.Err() == nil; index++ {
		child := &listing.nodes[index]
		name, oldChild := child.name, oldListing.find(child.name)
		if w.examine(child, oldChild, dir, name, at.Path, n) {
			w.startDescent(&children, child, oldChild, store.PathAt{Dir: dir, Name: name, Path: at.Path.Join(name)})
		}
	}
	children.Wait()
	count := len(listing.nodes)
	listing.nodes = slices.DeleteFunc(listing.nodes, func(child node) bool {
		return child.isAbsent() && child.gap == ""
	})
	n.isRacy = n.isRacy || len(listing.nodes) < count
	w.compareListings(listing, oldListing)
	n.dir = listing
	if !listing.hasChanges {
		n.dir = oldListing.share()
		spareListings.Put(listing)
	}
	if oldListing != nil && old.stat.ID != n.stat.ID {
		oldListing.token = dirwatch.Token{} // it belongs to the directory that has replaced old
	}
}

// startDescent calls descend, in a goroutine of group if one is spare.
func (w *walker) startDescent(group *sync.WaitGroup, n, old *node, at store.PathAt) {
	select {
	case w.spareWorkers <- struct{}{}:
		group.Go(func() {
			w.descend(n, old, at)
			<-w.spareWorkers
		})
	default:
		w.descend(n, old, at)
	}
}

// share returns the listing of an unchanged subtree, which has the nodes of d.
func (d *directory) share() *directory {
	return &directory{nodes: d.nodes, savedKey: d.savedKey, token: d.token}
}

// compareListings sets savedKey and hasChanges in d from old, the previous listing of the same path, which may be nil.
// It also updates the token of old, which stays in the index if the subtree is unchanged or the walk is discarded.
func (w *walker) compareListings(d, old *directory) {
	isEqual, needsCopy := old != nil && len(old.nodes) == len(d.nodes), false
	for index := range d.nodes {
		n := &d.nodes[index]
		isEqual = isEqual && isSameRecord(&old.nodes[index], n)
		needsCopy = needsCopy || n.needsCopy
		d.hasChanges = d.hasChanges || n.dir != nil && n.gap == "" && n.dir.hasChanges
	}
	if isEqual {
		d.savedKey, old.token = old.savedKey, d.token
	} else if old != nil {
		old.token = dirwatch.Token{}
	}
	if needsCopy || !isEqual {
		d.hasChanges = true
		w.fingerprint.Add(d.hashListing())
	}
}

// isSameRecord reports whether the index file can keep a in place of b. A directory that is still saved as racy is
// only listed again.
func isSameRecord(a, b *node) bool {
	return a.name == b.name && isSameVersion(&a.stat, &b.stat) && a.gap == b.gap && a.content == b.content &&
		a.isCaptured == b.isCaptured && (a.dir == nil) == (b.dir == nil) &&
		(a.isRacy == b.isRacy || a.isRacy && a.isDirectory())
}
