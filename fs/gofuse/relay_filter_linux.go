package gofuse

import (
	"errors"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"stet/fs/gofuse/relay"
	"stet/platform"
)

// relayHandleID is the handle of a file that the relay opens. Real IDs start at 1.
const relayHandleID = 0

// relayFilter acknowledges the relay process's requests without changing the backing or recording anything, and passes
// all others to the filesystem. It must override every modifying request that package relay causes.
type relayFilter struct {
	fuse.RawFileSystem

	fs     *filesystem
	events *eventRelay
}

func (f *relayFilter) isFromRelay(in *fuse.InHeader) bool {
	return f.events.client.IsRelayThread(in.Pid)
}

func (f *relayFilter) GetXAttr(
	cancel <-chan struct{}, in *fuse.InHeader, attr string, dest []byte,
) (uint32, fuse.Status) {
	if f.isFromRelay(in) && attr == relay.TokenXattr {
		return uint32(copy(dest, f.events.token)), fuse.OK
	}
	return f.fs.GetXAttr(cancel, in, attr, dest)
}

// Lookup shows the relay the state before the change, without which the kernel would reject its call.
// Those replies are never cached, so no other process sees them.
func (f *relayFilter) Lookup(cancel <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	if !f.isFromRelay(in) {
		return f.fs.Lookup(cancel, in, name, out)
	}
	event := f.events.current.Load()
	if event == nil || event.link != (link{f.fs.nodes.get(in.NodeId), name}) {
		return f.fs.Lookup(cancel, in, name, out)
	}
	stat, err := f.fs.statLink(event.link)
	switch {
	case event.mask&unix.IN_DELETE != 0 && errors.Is(err, syscall.ENOENT):
		f.addPlaceholder(event.fileType, out)
		return fuse.OK
	case event.mask&unix.IN_CREATE != 0 && err == nil && !event.isCreated.Load() &&
		!f.mayHaveKernelEntry(event.link, &stat):
		return fuse.ENOENT
	}
	return f.fs.Lookup(cancel, in, name, out)
}

// mayHaveKernelEntry reports whether the kernel may have looked up the file with status stat as l. Denying that such an
// entry exists would detach any mounts on it, such as a sandbox's.
func (f *relayFilter) mayHaveKernelEntry(l link, stat *platform.Stat) bool {
	nodes := f.fs.nodes
	nodes.mu.Lock()
	defer nodes.mu.Unlock()
	n := nodes.findLocked(stat)
	return n != nil && nodes.hasLinkLocked(n, l) && !n.hasFlagLocked(flagRenamedOnBacking)
}

// addPlaceholder writes to out a new node of fileType that has no file, for the relay to remove.
func (f *relayFilter) addPlaceholder(fileType uint32, out *fuse.EntryOut) {
	stat := platform.Stat{Mode: platform.Mode(fileType), Links: 1, UID: f.fs.owner.Uid, GID: f.fs.owner.Gid}
	n := &node{fileType: getFileType(&stat), lookupCount: 1}
	nodes := f.fs.nodes
	nodes.mu.Lock()
	defer nodes.mu.Unlock()
	n.id = nodes.byID.add(n)
	nodes.unlinked[n] = &unlinkedInode{stat: stat}
	nodes.fillAttrLocked(n, &stat, &out.Attr)
	out.NodeId = uint64(n.id)
}

// acknowledgeCreate replies with the existing file at name.
func (f *relayFilter) acknowledgeCreate(in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	if event := f.events.current.Load(); event != nil {
		event.isCreated.Store(true)
	}
	status := f.fs.Lookup(nil, in, name, out)
	if status.Ok() && out.NodeId == 0 {
		return fuse.ENOENT
	}
	return status
}

// acknowledgeRemove succeeds if name does not exist.
func (f *relayFilter) acknowledgeRemove(in *fuse.InHeader, name string) fuse.Status {
	if _, err := f.fs.statLink(link{f.fs.nodes.get(in.NodeId), name}); errors.Is(err, syscall.ENOENT) {
		return fuse.OK
	}
	return fuse.EBUSY
}

func (f *relayFilter) Mknod(cancel <-chan struct{}, in *fuse.MknodIn, name string, out *fuse.EntryOut) fuse.Status {
	if f.isFromRelay(&in.InHeader) {
		return f.acknowledgeCreate(&in.InHeader, name, out)
	}
	return f.fs.Mknod(cancel, in, name, out)
}

func (f *relayFilter) Mkdir(cancel <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	if f.isFromRelay(&in.InHeader) {
		return f.acknowledgeCreate(&in.InHeader, name, out)
	}
	return f.fs.Mkdir(cancel, in, name, out)
}

func (f *relayFilter) Symlink(
	cancel <-chan struct{}, in *fuse.InHeader, content, name string, out *fuse.EntryOut,
) fuse.Status {
	if f.isFromRelay(in) {
		return f.acknowledgeCreate(in, name, out)
	}
	return f.fs.Symlink(cancel, in, content, name, out)
}

func (f *relayFilter) Unlink(cancel <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	if f.isFromRelay(in) {
		return f.acknowledgeRemove(in, name)
	}
	return f.fs.Unlink(cancel, in, name)
}

func (f *relayFilter) Rmdir(cancel <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	if f.isFromRelay(in) {
		return f.acknowledgeRemove(in, name)
	}
	return f.fs.Rmdir(cancel, in, name)
}

func (f *relayFilter) SetAttr(cancel <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	if f.isFromRelay(&in.InHeader) {
		_, err := f.fs.statNode(f.fs.nodes.get(in.NodeId), out)
		return toStatus(err)
	}
	return f.fs.SetAttr(cancel, in, out)
}

func (f *relayFilter) Open(cancel <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	if f.isFromRelay(&in.InHeader) {
		*out = fuse.OpenOut{Fh: relayHandleID, OpenFlags: fuse.FOPEN_KEEP_CACHE | fuse.FOPEN_NOFLUSH}
		return fuse.OK
	}
	return f.fs.Open(cancel, in, out)
}

func (f *relayFilter) Flush(cancel <-chan struct{}, in *fuse.FlushIn) fuse.Status {
	if in.Fh == relayHandleID {
		return fuse.OK
	}
	return f.fs.Flush(cancel, in)
}

func (f *relayFilter) Release(cancel <-chan struct{}, in *fuse.ReleaseIn) {
	if in.Fh != relayHandleID {
		f.fs.Release(cancel, in)
	}
}
