//go:build linux || darwin

package gofuse

import (
	"errors"
	"os"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"stet/engine/store"
	"stet/fs/intercept"
	"stet/platform"
)

// The values of cachedDir.defaultACL.
const (
	aclUnknown = iota
	aclAbsent
	aclPresent
)

// applyUmask returns the mode of a new file in d. A default ACL overrides umask.
func (d *cachedDir) applyUmask(mode, umask uint32) platform.Mode {
	if mode&umask == 0 {
		return platform.Mode(mode)
	}
	state := d.defaultACL.Load()
	if state == aclUnknown {
		state = aclAbsent
		if hasDefaultACL(d.dir) {
			state = aclPresent
		}
		d.defaultACL.Store(state)
	}
	if state == aclPresent {
		return platform.Mode(mode)
	}
	return platform.Mode(mode &^ umask)
}

// chownToCaller makes caller the owner of the new file t, if the server is permitted to.
func (fs *filesystem) chownToCaller(t *target, caller fuse.Owner, mode platform.Mode) error {
	if caller == fs.owner {
		return nil
	}
	parentStat, err := t.dir.Stat(".")
	if err != nil {
		return err
	}
	if parentStat.Mode&modeSetGID != 0 {
		caller.Gid = platform.NoOwner
	}
	err = t.chown(caller.Uid, caller.Gid)
	if errors.Is(err, syscall.EPERM) || errors.Is(err, syscall.EINVAL) {
		return nil
	}
	if err == nil && mode&(modeSetUID|modeSetGID) != 0 && mode.Kind() != platform.KindDir {
		err = t.chmod(mode & platform.ModePerm) // chown has cleared the set-ID bits
	}
	return err
}

// createEntry calls create to make name, records it, and writes its entry to out.
func (fs *filesystem) createEntry(
	in *fuse.InHeader, name string, mode, umask uint32, out *fuse.EntryOut,
	create func(platform.Dir, platform.Mode) error,
) fuse.Status {
	l := link{fs.nodes.get(in.NodeId), name}
	r := fs.beginRequest(l.parent)
	defer r.end()
	at, err := r.resolveLink(l)
	if err != nil {
		return toStatus(err)
	}
	maskedMode := r.dirs[0].applyUmask(mode, umask)
	stat, err := fs.core.MakeNode(getCaller(in), at, func() error {
		if err := create(at.Dir, maskedMode); err != nil {
			return err
		}
		return fs.chownToCaller(&target{link: l, dir: at.Dir}, in.Owner, maskedMode)
	})
	if err == nil {
		_, err = fs.addCreatedNode(at.Dir, l, &stat, out)
	}
	return toStatus(err)
}

func (fs *filesystem) addCreatedNode(dir platform.Dir, l link, stat *platform.Stat, out *fuse.EntryOut) (*node, error) {
	fs.core.RemapInode(stat)
	fs.nodes.mu.Lock()
	defer fs.nodes.mu.Unlock()
	return fs.nodes.addLookupLocked(dir, l, stat, out)
}

func (fs *filesystem) Create(_ <-chan struct{}, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	l := link{fs.nodes.get(in.NodeId), name}
	flags := int(in.Flags) & backingOpenFlags
	r := fs.beginRequest(l.parent)
	defer r.end()
	at, err := r.resolveLink(l)
	if err != nil {
		return toStatus(err)
	}
	perm := r.dirs[0].applyUmask(in.Mode, getCreateUmask(in)) & platform.ModePerm
	setOwner := func(file platform.File) error {
		return fs.chownToCaller(&target{dir: at.Dir, file: file, hasFile: true}, in.Owner, perm)
	}
	writer, stat, err := fs.core.Create(getCaller(&in.InHeader), at, flags|os.O_EXCL, perm, setOwner)
	switch status := toStatus(err); {
	case status == fuse.Status(syscall.EEXIST) && flags&os.O_EXCL == 0:
		// The name has appeared on the backing. It may be a symlink or deny the caller, so the kernel must look it up.
		return fuse.Status(syscall.ESTALE)
	case !status.Ok():
		return status
	}
	return fs.finishCreate(at.Dir, l, writer, &stat, in, out)
}

// finishCreate writes the node and the handle of a new file to out. l.name is empty for O_TMPFILE.
func (fs *filesystem) finishCreate(
	dir platform.Dir, l link, writer *intercept.Handle, stat *platform.Stat, in *fuse.CreateIn, out *fuse.CreateOut,
) fuse.Status {
	n, err := fs.addCreatedNode(dir, l, stat, &out.EntryOut)
	if err != nil {
		_ = writer.Close()
		return toStatus(err)
	}
	h := fs.handles.add(n, getCaller(&in.InHeader), int(in.Flags)&backingOpenFlags)
	h.isPinned.Store(l.name == "")
	fs.handles.activate(h, writer.File(), writer)
	fs.configureHandle(h, stat, in.Flags, &out.OpenOut)
	return fuse.OK
}

func (fs *filesystem) Mkdir(_ <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	create := func(dir platform.Dir, mode platform.Mode) error { return dir.Mkdir(name, mode&platform.ModePerm) }
	return fs.createEntry(&in.InHeader, name, in.Mode|syscall.S_IFDIR, in.Umask, out, create)
}

func (fs *filesystem) Mknod(_ <-chan struct{}, in *fuse.MknodIn, name string, out *fuse.EntryOut) fuse.Status {
	create := func(dir platform.Dir, mode platform.Mode) error { return dir.Mknod(name, mode, uint64(in.Rdev)) }
	return fs.createEntry(&in.InHeader, name, in.Mode, getMknodUmask(in), out, create)
}

func (fs *filesystem) Symlink(
	_ <-chan struct{}, in *fuse.InHeader, content, name string, out *fuse.EntryOut,
) fuse.Status {
	create := func(dir platform.Dir, _ platform.Mode) error { return dir.Symlink(name, content) }
	return fs.createEntry(in, name, 0, 0, out, create)
}

func (fs *filesystem) Link(_ <-chan struct{}, in *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	n := fs.nodes.get(in.Oldnodeid)
	l := link{fs.nodes.get(in.NodeId), name}
	r := fs.beginRequest(n, l.parent)
	defer r.end()
	source, err := r.resolve(n)
	if err != nil {
		return toStatus(err)
	}
	if source.unlinked != nil {
		return fuse.ENOENT // a stored object must never be linked to a live name
	}
	to, err := r.resolveLink(l)
	if err != nil {
		return toStatus(err)
	}
	var from *store.PathAt
	if source.hasName() {
		from = new(source.getPathAt(fs.nodes))
	}
	stat, err := fs.core.Link(getCaller(&in.InHeader), from, to, func() error {
		if from == nil {
			return linkFile(source.file, to)
		}
		return from.Dir.Link(from.Name, to.Dir, name)
	})
	if err == nil {
		_, err = fs.addCreatedNode(to.Dir, l, &stat, out)
	}
	return toStatus(err)
}
