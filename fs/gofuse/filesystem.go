//go:build linux || darwin

package gofuse

import (
	"errors"
	"os"
	"sync"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"stet/fs/intercept"
	"stet/platform"
)

// notifier controls the kernel's caches. Package transport documents the methods.
type notifier interface {
	InvalidateAttrs(nodeID uint32)
	InvalidateContent(nodeID uint32, offset, length int64)
	InvalidateEntry(parentID uint32, name string)
	SupportsExpireOnly() bool
	StoreContent(nodeID uint32, content []byte) bool
}

// filesystem implements the request handlers. Its mutable state is in its components.
type filesystem struct {
	fuse.RawFileSystem // answers ENOSYS

	core       *intercept.Interceptor
	kernel     notifier
	rootFile   platform.File // the backing, reachable whatever its mode
	owner      fuse.Owner    // the server's user and group
	allowOther bool          // other users may enter, and the kernel checks permissions

	nodes   *nodeTable
	handles *handleTable
	locks   *lockTable
	watcher *watcher
	poller  *poller
	trash   *trashRedirector

	// dirRenameMu is held for writing while a directory is renamed, and for reading while a change through a handle
	// is recorded, so that no entry has a path from before an earlier rename. A request orders the changes by name.
	// A reader must not wait for the kernel to write back pages, because that needs the mutex again.
	dirRenameMu sync.RWMutex
}

// newFilesystem returns a filesystem whose locks field the caller must set.
func newFilesystem(core *intercept.Interceptor, kernel notifier, allowOther bool) (*filesystem, error) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return nil, err
	}
	descriptorLimit := int(min(limit.Cur, 1<<20))
	dirs, err := newDirCache(min(max(descriptorLimit/8, 1), 256))
	if err != nil {
		return nil, err
	}
	backing := core.Tree().Backing
	rootFile, err := backing.Open(".", openPathOnly, 0)
	if err != nil {
		return nil, err
	}
	rootStat, err := rootFile.Stat()
	if err != nil {
		return nil, errors.Join(err, rootFile.Close())
	}
	fs := &filesystem{
		RawFileSystem: fuse.NewDefaultRawFileSystem(),
		core:          core,
		kernel:        kernel,
		rootFile:      rootFile,
		owner:         fuse.Owner{Uid: uint32(os.Geteuid()), Gid: uint32(os.Getegid())},
		allowOther:    allowOther,
		nodes:         newNodeTable(&rootStat, detectVolumeTraits(backing, "."), dirs),
	}
	fs.handles = newHandleTable(fs.nodes, descriptorLimit/2)
	fs.poller = &poller{fs: fs}
	fs.trash = newTrashRedirector(fs)
	fs.watcher = newWatcher(fs)
	fs.nodes.onDirForgotten = fs.watcher.removeLocked
	return fs, nil
}

// close releases all resources. No request may be in progress or arrive later.
func (fs *filesystem) close() {
	fs.watcher.stop()
	fs.poller.stop()
	fs.trash.removeIfEmpty()
	for _, h := range fs.handles.listAll() {
		fs.releaseHandle(h)
	}
	fs.nodes.close()
	_ = fs.rootFile.Close()
}

func (*filesystem) String() string { return "stet" }

func (fs *filesystem) StatFs(_ <-chan struct{}, in *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	n := fs.nodes.get(in.NodeId)
	r := fs.beginRequest(n)
	defer r.end()
	file := fs.rootFile
	if n.volumeIndex != 0 {
		if t, err := r.resolve(n); err == nil {
			file, err = t.open(openPathOnly)
			if err != nil {
				return toStatus(err)
			}
			defer func() { _ = file.Close() }()
		}
	}
	var stat syscall.Statfs_t
	err := syscall.Fstatfs(file.Fd(), &stat)
	out.FromStatfsT(&stat)
	return toStatus(err)
}

// statAt returns the status of name in dir as the mount shows it.
func (fs *filesystem) statAt(dir platform.Dir, name string) (platform.Stat, error) {
	stat, err := dir.Stat(name)
	if err == nil {
		fs.core.RemapInode(&stat)
	}
	return stat, err
}

// statFile returns the status of file as the mount shows it.
func (fs *filesystem) statFile(file platform.File) (platform.Stat, error) {
	stat, err := file.Stat()
	if err == nil {
		fs.core.RemapInode(&stat)
	}
	return stat, err
}

// isHidden reports whether l is the name in the root directory that the mount must not show.
func (fs *filesystem) isHidden(l link) bool {
	return l.parent == fs.nodes.root && l.name == fs.core.HiddenName()
}

// propagatePanic ends the server, because a handler that panicked may have left locks held and a capture incomplete.
func propagatePanic(cause any) fuse.Status { panic(cause) }

func getCaller(in *fuse.InHeader) platform.PID { return platform.PID(in.Pid) }

// toStatus converts err to a reply status. It never returns ENOSYS, which disables the operation for the whole mount.
func toStatus(err error) fuse.Status {
	if err == nil {
		return fuse.OK
	}
	errno, ok := errors.AsType[syscall.Errno](err)
	switch {
	case !ok:
		return fuse.EIO
	case errno == syscall.ENOSYS:
		return fuse.ENOTSUP
	}
	return fuse.Status(errno)
}
