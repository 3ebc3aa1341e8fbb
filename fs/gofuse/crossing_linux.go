package gofuse

import (
	"slices"

	"golang.org/x/sys/unix"

	"stet/engine/format"
	"stet/engine/store"
	"stet/fs/intercept"
	"stet/platform"
	"stet/platform/toolfiles"
)

// ChangeBacking implements [intercept.BackingChanger].
func (m *mount) ChangeBacking(change intercept.BackingChange) error {
	events, err := m.fs.changeBacking(change)
	if err != nil {
		return err
	}
	// The watcher ignores the server's own changes.
	m.fs.watcher.applyChanges(events)
	for l, mask := range events {
		// A package manager makes thousands of links there, whose events would fill the relay's queue.
		if mask&unix.FAN_CREATE == 0 || !m.fs.nodes.isInCacheDirectory(l) {
			m.events.enqueue(l, mask)
		}
	}
	return nil
}

// isInCacheDirectory reports whether an ancestor of l is named like a dependency or cache directory.
func (t *nodeTable) isInCacheDirectory(l link) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for ancestor := l.parent; ancestor != nil; ancestor = ancestor.parent {
		if slices.Contains(toolfiles.CacheDirectoryNames, ancestor.name) {
			return true
		}
	}
	return false
}

// maxUncachedFiles bounds nodeTable.uncached, which is cleared when it is full.
const maxUncachedFiles = 1 << 14

// StopCaching implements [intercept.BackingChanger].
func (m *mount) StopCaching(status *platform.Stat) {
	nodes := m.fs.nodes
	nodes.mu.Lock()
	if nodes.uncached == nil || len(nodes.uncached) >= maxUncachedFiles {
		nodes.uncached = map[platform.FileID]bool{}
	}
	nodes.uncached[status.ID] = true
	n := nodes.findLocked(status)
	nodes.mu.Unlock()
	if n != nil {
		m.fs.kernel.InvalidateAttrs(n.id)
	}
}

// changeBacking performs change and updates the node table. It returns the fanotify mask of each changed link.
func (fs *filesystem) changeBacking(change intercept.BackingChange) (map[link]uint64, error) {
	// The kernel holds no lock for this call, so all requests are excluded instead.
	fs.dirRenameMu.Lock()
	defer fs.dirRenameMu.Unlock()
	r := fs.beginRequest()
	defer r.end()
	r.lockExclusively(fs.nodes.root, nil)
	operation, err := change.Resolve()
	if err != nil {
		return nil, err
	}
	from, to := fs.findOperand(operation.At), fs.findOperand(operation.To)
	events := map[link]uint64{}
	// Each of these may lose its name, or gain one that the watcher does not see.
	openNodes := fs.handles.listOpenNodes(func(n *node) bool {
		return isAnyWithinLocked([2]*node{n}, [2]*node{from.node, to.node})
	})
	for _, n := range openNodes {
		r.pinHandles(n)
	}
	defer fs.pollOpenFiles(openNodes)
	switch {
	case operation.Op == format.OpLink:
		err = change.Perform()
		from.addEvent(events, unix.FAN_ATTRIB, &from)
		to.addEvent(events, unix.FAN_CREATE, &from)
	case from.inode.stat.ID == to.inode.stat.ID: // two links of one file
		err = change.Perform()
	case operation.RenameFlags&platform.RenameExchange != 0:
		err = fs.nodes.moveOperands(change, &from, &to)
		from.addEvent(events, unix.FAN_MOVED_TO, &to)
		to.addEvent(events, unix.FAN_MOVED_TO, &from)
	default:
		if to.link.parent == nil {
			to.node = nil // the name is not in the table, even if another link of the file is
		}
		r.prepareUnlink(&to, true)
		err = fs.nodes.moveOperands(change, &from)
		fs.nodes.finishUnlink(&to, err == nil)
		from.addEvent(events, unix.FAN_MOVED_FROM, &from)
		to.addEvent(events, unix.FAN_MOVED_TO, &from)
	}
	return events, err
}

// findOperand returns the operand at at. Its link has no parent if at is outside the workspace, or in a directory that
// the kernel has not looked up.
func (fs *filesystem) findOperand(at store.PathAt) operand {
	o := operand{at: at}
	o.node, o.inode.stat = fs.findNode(at.Dir, at.Name)
	if !at.Path.IsExternal() {
		o.link.parent, _ = fs.findNode(at.Dir, ".")
		o.link.name = at.Name
	}
	return o
}

// findNode returns the node of name in dir, or nil, and the file's status, which is zero if it does not exist.
func (fs *filesystem) findNode(dir platform.Dir, name string) (*node, platform.Stat) {
	stat, err := fs.statAt(dir, name)
	if err != nil {
		return nil, platform.Stat{}
	}
	fs.nodes.mu.Lock()
	defer fs.nodes.mu.Unlock()
	return fs.nodes.findLocked(&stat), stat
}

// addEvent adds an event about the file of subject to events, if the kernel may know the name of o.
func (o *operand) addEvent(events map[link]uint64, mask uint64, subject *operand) {
	if subject.inode.stat.Kind() == platform.KindDir {
		mask |= unix.FAN_ONDIR
	}
	if o.link.parent != nil {
		events[o.link] |= mask
	}
}

// moveOperands performs change, which moves the files of operands, and removes their old names from the table. A file
// that leaves the mount while it is open is found through its handles from then on.
func (t *nodeTable) moveOperands(change intercept.BackingChange, operands ...*operand) error {
	if err := change.Perform(); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.generation.Add(1)
	for _, o := range operands {
		if o.node == nil {
			continue
		}
		t.removeLinkLocked(o.node, o.link)
		if o.node.isDir() {
			t.dirs.Purge() // the descriptors of its descendants have followed it
		}
	}
	return nil
}

// pollOpenFiles invalidates the attributes of files, and makes the poller check them while they are open.
func (fs *filesystem) pollOpenFiles(files []*node) {
	for _, n := range files {
		fs.nodes.mu.Lock()
		if n.open != nil {
			n.open.isUnwatched, n.open.hasCrossed = true, true
		}
		fs.nodes.mu.Unlock()
		fs.poller.schedulePoll()
		fs.kernel.InvalidateAttrs(n.id)
	}
}
