//go:build linux || darwin

package gofuse

import (
	"errors"

	"github.com/hanwen/go-fuse/v2/fuse"

	"stet/engine/store"
	"stet/platform"
)

// operand is a name that is about to be removed, renamed or replaced, with its current file.
type operand struct {
	at    store.PathAt
	link  link
	node  *node         // nil if the name does not exist, or the kernel has not looked up its file
	inode unlinkedInode // the state of node if it loses its last name
}

func (r *request) resolveOperand(l link) (operand, error) {
	at, err := r.resolveLink(l)
	if err != nil {
		return operand{}, err
	}
	o := operand{at: at, link: l}
	o.inode.stat, err = r.fs.statAt(at.Dir, l.name)
	if err == nil {
		r.fs.nodes.mu.Lock()
		defer r.fs.nodes.mu.Unlock()
		o.node = r.fs.nodes.findLocked(&o.inode.stat)
	}
	return o, nil
}

// prepareUnlink opens a descriptor that outlives the name of o, if the file is open or has other links, or if
// alwaysOpen is set. r must have locked o.node exclusively.
func (r *request) prepareUnlink(o *operand, alwaysOpen bool) {
	if o.node == nil || o.node.isDir() {
		return
	}
	isOpen := r.pinHandles(o.node)
	if isOpen || alwaysOpen || o.inode.stat.Links > 1 {
		file, err := o.at.Dir.Open(o.at.Name, openPathOnly, 0)
		o.inode.file, o.inode.hasFile = file, err == nil
	}
}

// finishUnlink follows prepareUnlink. It removes the name of o from the table if isUnlinked is set.
func (t *nodeTable) finishUnlink(o *operand, isUnlinked bool) {
	if o.node == nil {
		return
	}
	inode, n := o.inode, o.node
	if inode.hasFile && isUnlinked {
		// A move into the store would have left the link count unchanged.
		stat, err := inode.file.Stat()
		inode.isPrivate = err == nil && stat.Links < inode.stat.Links
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if isUnlinked {
		t.generation.Add(1)
		t.removeLinkLocked(n, o.link)
		inode.stat.Links--
		if n.isDir() || inode.stat.Links == 0 {
			inode.stat.Links = 0
			t.unindexLocked(n)
			t.dirs.Remove(n)
			t.removeAllLinksLocked(n)
		}
	}
	if n.parent == nil && n.lookupCount > 0 {
		t.dropUnlinkedLocked(n)
		t.unlinked[n] = &inode
	} else if inode.hasFile {
		_ = inode.file.Close()
	}
}

// removeEntry removes name by calling remove, and updates the node table.
func (fs *filesystem) removeEntry(
	in *fuse.InHeader, name string, remove func(platform.PID, store.PathAt) error,
) fuse.Status {
	l := link{fs.nodes.get(in.NodeId), name}
	r := fs.beginRequest(l.parent)
	defer r.end()
	o, err := r.resolveOperand(l)
	if err != nil {
		return toStatus(err)
	}
	r.lockExclusively(o.node, nil)
	r.prepareUnlink(&o, false)
	err = remove(getCaller(in), o.at)
	fs.nodes.finishUnlink(&o, err == nil)
	return toStatus(err)
}

func (fs *filesystem) Unlink(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return fs.removeEntry(in, name, fs.core.Unlink)
}

func (fs *filesystem) Rmdir(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return fs.removeEntry(in, name, fs.core.Rmdir)
}

func (fs *filesystem) Rename(_ <-chan struct{}, in *fuse.RenameIn, oldName, newName string) fuse.Status {
	err := fs.renameEntry(in, oldName, newName, false)
	if errors.Is(err, errNeedsDirRenameLock) {
		fs.dirRenameMu.Lock()
		defer fs.dirRenameMu.Unlock()
		err = fs.renameEntry(in, oldName, newName, true)
	}
	return toStatus(err)
}

var errNeedsDirRenameLock = errors.New("renaming a directory requires dirRenameMu")

// renameEntry performs Rename. If an operand is a directory and hasDirRenameLock is not set, it changes nothing and
// returns errNeedsDirRenameLock, because that mutex must be acquired before a request begins.
func (fs *filesystem) renameEntry(in *fuse.RenameIn, oldName, newName string, hasDirRenameLock bool) error {
	oldLink := link{fs.nodes.get(in.NodeId), oldName}
	newLink := link{fs.nodes.get(in.Newdir), newName}
	r := fs.beginRequest(oldLink.parent, newLink.parent)
	defer r.end()
	from, err := r.resolveOperand(oldLink)
	if err != nil {
		return err
	}
	to, err := r.resolveOperand(newLink)
	if err != nil {
		return err
	}
	if !hasDirRenameLock && (from.inode.stat.Kind() == platform.KindDir || to.inode.stat.Kind() == platform.KindDir) {
		return errNeedsDirRenameLock
	}
	r.lockExclusively(from.node, to.node)
	flags := translateRenameFlags(in.Flags)
	isExchange := flags&platform.RenameExchange != 0
	if !isExchange && in.Uid == fs.owner.Uid && fs.trash.isItem(to.at.Path) {
		if isHandled, err := fs.trash.tryRedirect(r, getCaller(&in.InHeader), &from, to.at.Path); isHandled {
			return err
		}
	}
	isReplacement := !isExchange && from.node != to.node
	if isReplacement {
		// A reader may have looked up the replaced file and not opened it yet.
		r.prepareUnlink(&to, true)
	}
	err = fs.core.Rename(getCaller(&in.InHeader), from.at, to.at, flags)
	if isReplacement {
		fs.nodes.finishUnlink(&to, err == nil)
	}
	if err != nil {
		return err
	}
	fs.nodes.mu.Lock()
	defer fs.nodes.mu.Unlock()
	fs.nodes.generation.Add(1)
	fs.nodes.moveLinkLocked(&from, newLink)
	if isExchange {
		fs.nodes.moveLinkLocked(&to, oldLink)
	}
	return nil
}

// moveLinkLocked replaces the name of o with newLink.
func (t *nodeTable) moveLinkLocked(o *operand, newLink link) {
	if n := o.node; n != nil && n.lookupCount+n.childCount > 0 && !newLink.parent.isWithinLocked(n) {
		t.addLinkLocked(n, newLink, n.isDir() || o.inode.stat.Links == 1)
		t.removeLinkLocked(n, o.link)
	}
}
