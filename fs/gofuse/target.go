//go:build linux || darwin

package gofuse

import (
	"errors"
	"syscall"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// errHiddenName is the result of creating or removing the name that the mount hides.
const errHiddenName = syscall.EPERM

// target is the backing file of a node, reached by a name or else by a descriptor.
type target struct {
	stat      platform.Stat
	link      link         // parent is nil if the file was not reached by name
	dir       platform.Dir // the directory of link
	foundPath format.Path  // if set, link.name in dir is a name that is not in the node table
	file      platform.File
	hasFile   bool
	unlinked  *unlinkedInode // if set, changes apply to its stat and never to the file, which may be a stored object
}

func (t *target) hasName() bool { return t.link.parent != nil || t.foundPath != "" }

func (t *target) getPathAt(nodes *nodeTable) store.PathAt {
	if t.foundPath != "" {
		return store.PathAt{Dir: t.dir, Name: t.link.name, Path: t.foundPath}
	}
	return store.PathAt{Dir: t.dir, Name: t.link.name, Path: nodes.buildPath(t.link)}
}

func (t *target) open(flags int) (platform.File, error) {
	switch {
	case t.hasName():
		return t.dir.Open(t.link.name, flags, 0)
	case t.hasFile:
		return t.file.Reopen(flags)
	}
	return platform.File{}, syscall.ESTALE
}

// resolve finds the backing file of n, whose path r has locked.
func (r *request) resolve(n *node) (target, error) {
	t, nameErr := r.resolveByName(n)
	if nameErr == nil {
		return t, nil
	}
	nodes := r.fs.nodes
	t = target{}
	nodes.mu.Lock()
	inode := nodes.unlinked[n]
	if inode != nil {
		t = target{stat: inode.stat, file: inode.file, hasFile: inode.hasFile}
		if !inode.isPrivate {
			t.unlinked = inode
		}
	}
	nodes.mu.Unlock()
	var h *handle
	switch {
	case t.unlinked != nil:
		return t, nil
	case n == nodes.root:
		t.file, t.hasFile = r.fs.rootFile, true
	case inode == nil:
		h = r.borrowHandle(n, false)
		if h == nil {
			return t, nameErr
		}
		t.file, t.hasFile = h.file, true
	}
	var err error
	t.stat, err = r.fs.statFile(t.file)
	if h != nil && r.findMovedName(h, &t) {
		return t, err
	}
	if h != nil && h.writer == nil && t.stat.Links > 0 && !errors.Is(nameErr, syscall.EACCES) {
		t.unlinked = &unlinkedInode{stat: t.stat} // an undo may have moved the file into the store
	}
	return t, err
}

// findMovedName gives t, the file of h, its name outside the mount, and reports whether it has one.
func (r *request) findMovedName(h *handle, t *target) bool {
	r.fs.nodes.mu.Lock()
	hasCrossed := h.openFile.hasCrossed
	r.fs.nodes.mu.Unlock()
	if !hasCrossed {
		return false
	}
	at, isFound := r.fs.core.OpenMovedFile(h.file, t.stat.ID)
	if isFound {
		r.setName(t, at)
	}
	return isFound
}

// setName makes t reach its file by at, a name that is not in the node table. at.Dir is closed when r ends.
func (r *request) setName(t *target, at store.PathAt) {
	r.dirs = append(r.dirs, &cachedDir{dir: at.Dir, refCount: 1})
	*t = target{stat: t.stat, link: link{name: at.Name}, dir: at.Dir, foundPath: at.Path}
}

// resolveForPathCall is resolve for a system call that takes a path. If the path led to a file that is still open but
// has lost its name on the backing, it returns ESTALE so that the kernel repeats the lookup. The retry reaches n again
// only through a descriptor's path in /proc.
func (r *request) resolveForPathCall(n *node) (target, error) {
	t, err := r.resolve(n)
	if err != nil || r.borrowedHandle == nil || t.hasName() {
		return t, err
	}
	r.fs.nodes.mu.Lock()
	defer r.fs.nodes.mu.Unlock()
	isRetry := n.hasFlagLocked(flagReportedStale)
	n.flags ^= flagReportedStale
	if !isRetry || t.stat.Links > 0 {
		return t, syscall.ESTALE
	}
	return t, nil
}

// resolveByName tries each name of n, and removes those that fail while another is left.
func (r *request) resolveByName(n *node) (t target, err error) {
	nodes := r.fs.nodes
	for {
		nodes.mu.Lock()
		t.link = n.link
		hasAliases := len(nodes.aliases[n]) > 0
		nodes.mu.Unlock()
		if !t.hasName() {
			return t, syscall.ESTALE
		}
		var parent *cachedDir
		parent, err = r.openDir(t.link.parent)
		if err == nil {
			t.dir = parent.dir
			t.stat, err = r.fs.verifyName(n, parent.dir, t.link.name)
		}
		if err == nil || !hasAliases {
			return t, err
		}
		nodes.mu.Lock()
		nodes.removeLinkLocked(n, t.link)
		nodes.mu.Unlock()
	}
}

// changeMetadata calls change on the file of n, records it for caller, and returns the resulting status.
func (r *request) changeMetadata(caller platform.PID, n *node, change func(*target) error) (platform.Stat, error) {
	fs := r.fs
	if h := r.borrowHandle(n, true); h != nil {
		t := target{file: h.file, hasFile: true}
		stat, err := h.writer.SetAttributes(caller, func() error { return change(&t) })
		fs.core.RemapInode(&stat)
		return stat, err
	}
	t, err := r.resolve(n)
	if err != nil {
		return t.stat, err
	}
	applyChange := func() error { return change(&t) }
	if !t.hasName() && t.unlinked == nil && !n.isDir() && t.stat.Links > 0 {
		if at, isFound := fs.core.OpenRemainingLink(t.stat.ID); isFound {
			r.setName(&t, at)
		}
	}
	switch {
	case t.hasName():
		t.stat, err = fs.core.SetAttributes(caller, t.getPathAt(fs.nodes), applyChange)
		fs.core.RemapInode(&t.stat)
	case n == fs.nodes.root:
		root := store.PathAt{Dir: fs.core.Tree().Backing, Name: ".", Path: "."}
		t.stat, err = fs.core.SetAttributes(caller, root, applyChange)
		if errors.Is(err, syscall.EACCES) {
			err = applyChange() // chmod must work on a root directory that cannot be searched
			t.stat, _ = t.file.Stat()
		}
	case t.unlinked != nil:
		err = applyChange()
		fs.nodes.mu.Lock()
		t.unlinked.stat = t.stat
		fs.nodes.mu.Unlock()
	default:
		err = applyChange()
		if err == nil {
			t.stat, err = fs.statFile(t.file)
		}
	}
	return t.stat, err
}

func (t *target) chmod(perm platform.Mode) error {
	switch {
	case t.unlinked != nil:
		t.stat.Mode = t.stat.Mode&platform.ModeType | perm
		return nil
	case t.hasFile:
		return t.file.Chmod(perm)
	}
	return t.dir.Chmod(t.link.name, perm)
}

func (t *target) chown(uid, gid uint32) error {
	switch {
	case t.unlinked != nil:
		setUnlessOmitted(&t.stat.UID, uid, platform.NoOwner)
		setUnlessOmitted(&t.stat.GID, gid, platform.NoOwner)
		return nil
	case t.hasFile:
		return t.file.Chown(uid, gid)
	}
	return t.dir.Chown(t.link.name, uid, gid)
}

func (t *target) setTimes(atime, mtime platform.Time) error {
	switch {
	case t.unlinked != nil:
		setUnlessOmitted(&t.stat.Atime, resolveNow(atime), platform.TimeOmit)
		setUnlessOmitted(&t.stat.Mtime, resolveNow(mtime), platform.TimeOmit)
		return nil
	case t.hasFile:
		return t.file.SetTimes(atime, mtime)
	}
	return t.dir.SetTimes(t.link.name, atime, mtime)
}

func setUnlessOmitted[T comparable](field *T, value, omitted T) {
	if value != omitted {
		*field = value
	}
}
