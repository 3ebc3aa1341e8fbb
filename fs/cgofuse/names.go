//go:build windows || cgofuse

package cgofuse

import (
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/winfsp/cgofuse/fuse"

	"stet/engine/store"
	"stet/platform"
)

// createEntry records a new name, which apply creates.
func (f *filesystem) createEntry(path string, apply func(store.PathAt) error) int {
	return toResult(f.withPath(path, func(at store.PathAt) error {
		return discardStat(f.core.MakeNode(f.getCaller(), at, func() error {
			if err := apply(at); err != nil {
				return err
			}
			return f.chownToCaller(at)
		}))
	}))
}

// chownToCaller makes the caller the owner of the new file at, if the server is root.
func (f *filesystem) chownToCaller(at store.PathAt) error {
	uid, gid, _ := f.getContext()
	if os.Geteuid() != 0 || f.isWinFsp || uid == 0 && int(gid) == os.Getegid() {
		return nil
	}
	const setgid = 0o2000
	if parent, err := at.Dir.Stat("."); err == nil && parent.Mode&setgid != 0 {
		gid = platform.NoOwner
	}
	return at.Dir.Chown(at.Name, uid, gid)
}

func (f *filesystem) Mkdir(path string, mode uint32) int {
	return f.createEntry(path, func(at store.PathAt) error {
		return at.Dir.Mkdir(at.Name, platform.Mode(mode)&platform.ModePerm)
	})
}

func (f *filesystem) Mknod(path string, mode uint32, dev uint64) int {
	return f.createEntry(path, func(at store.PathAt) error { return at.Dir.Mknod(at.Name, platform.Mode(mode), dev) })
}

func (f *filesystem) Symlink(target, link string) int {
	link, _ = f.resolveSubject(link)
	if f.isWinFsp && path.IsAbs(target) { // relative to the root of the mount
		target = filepath.Join(f.core.Tree().Root, target)
	}
	return f.createEntry(link, func(at store.PathAt) error { return at.Dir.Symlink(at.Name, target) })
}

func (f *filesystem) Readlink(path string) (result int, target string) {
	err := f.withPath(path, func(at store.PathAt) (err error) {
		target, err = at.Dir.Readlink(at.Name)
		if err == nil && f.isWinFsp {
			target, err = f.translateLinkTarget(target)
		}
		return err
	})
	return toResult(err), target
}

// translateLinkTarget converts the target of a symlink or junction for WinFsp.
// It returns EACCES for a target outside the mount, which WinFsp cannot represent.
func (f *filesystem) translateLinkTarget(target string) (string, error) {
	target = filepath.Clean(strings.TrimPrefix(target, `\??\`))
	if filepath.VolumeName(target) == "" && !os.IsPathSeparator(target[0]) {
		return filepath.ToSlash(target), nil
	}
	inside, err := filepath.Rel(f.core.Tree().Root, target)
	if err != nil || !filepath.IsLocal(inside) {
		return "", syscall.EACCES
	}
	return path.Join("/", filepath.ToSlash(inside)), nil
}

func (f *filesystem) Link(from, to string) int {
	return toResult(f.withPaths(from, to, func(from, to store.PathAt) error {
		createLink := func() error { return from.Dir.Link(from.Name, to.Dir, to.Name) }
		return discardStat(f.core.Link(f.getCaller(), &from, to, createLink))
	}))
}

func (f *filesystem) Rename(from, to string) int {
	f.renameMu.Lock()
	defer f.renameMu.Unlock()
	from, caller := f.resolveSubject(from)
	err := f.withPaths(from, to, func(from, to store.PathAt) error { return f.core.Rename(caller, from, to, 0) })
	if err == nil {
		f.handles.applyRename(from, to)
	}
	return toResult(err)
}

// Access is where a delete on Windows can still fail: WinFsp discards the result
// of Unlink and Rmdir. Other access is checked against the mode before a call arrives.
func (f *filesystem) Access(path string, mask uint32) int {
	if mask&fuse.DELETE_OK == 0 {
		return 0
	}
	caller := f.getCaller()
	if caller == 0 { // otherwise this is an open for delete-on-close, which has no handle yet
		path, caller = f.resolveSubject(path)
	}
	return toResult(f.withPath(path, func(at store.PathAt) error {
		removal, err := f.core.PlanRemoval(caller, at)
		if err == nil {
			f.handles.addRemoval(path, removal)
		}
		return err
	}))
}

func (f *filesystem) Unlink(path string) int { return f.remove(path, false, f.core.Unlink) }

func (f *filesystem) Rmdir(path string) int { return f.remove(path, true, f.core.Rmdir) }

func (f *filesystem) remove(path string, isDir bool, removeDirectly func(platform.PID, store.PathAt) error) int {
	path, caller := f.resolveSubject(path)
	return toResult(f.withPath(path, func(at store.PathAt) error {
		if removal := f.handles.takeRemoval(path); removal != nil {
			return removal.Execute(at, isDir)
		}
		return removeDirectly(caller, at)
	}))
}

// Getpath returns name in its on-disk case.
func (f *filesystem) Getpath(name string, _ uint64) (result int, diskPath string) {
	err := f.withPath(name, func(at store.PathAt) error {
		diskPath = path.Join("/", string(at.Path.Parent()), at.Dir.ResolveNameCase(at.Name))
		return nil
	})
	return toResult(err), diskPath
}

func (f *filesystem) Opendir(path string) (result int, fh uint64) {
	err := f.withPath(path, func(at store.PathAt) error {
		dir, err := at.Dir.OpenDir(at.Name)
		if err == nil {
			fh = f.handles.add(&handle{dir: dir, opener: f.getCaller(), openedPath: path})
		}
		return err
	})
	return toResult(err), fh
}

func (f *filesystem) Readdir(_ string, fill func(string, *fuse.Stat_t, int64) bool, _ int64, fh uint64) int {
	h := f.handles.get(fh)
	names, err := h.dir.Names()
	if err != nil {
		return toResult(err)
	}
	var self fuse.Stat_t
	if stat, err := h.dir.Stat("."); err == nil {
		f.fillStat(&stat, &self)
	}
	more := fill(".", &self, 0) && fill("..", &self, 0)
	for _, name := range names {
		if !more {
			break
		}
		if name == f.core.HiddenName() && h.openedPath == "/" {
			continue
		}
		if stat, err := h.dir.Stat(name); err == nil {
			var shown fuse.Stat_t
			f.fillStat(&stat, &shown)
			more = fill(name, &shown, 0)
		} else if toResult(err) != -fuse.ENOENT {
			more = fill(name, nil, 0)
		}
	}
	return 0
}

func (f *filesystem) Fsyncdir(_ string, _ bool, fh uint64) int {
	if err := f.core.Sync(); err != nil {
		return toResult(err)
	}
	return toResult(f.handles.get(fh).dir.Sync())
}

func (f *filesystem) Releasedir(path string, fh uint64) int { return f.Release(path, fh) }
