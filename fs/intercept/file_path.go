package intercept

import (
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
	"stet/platform/pathutil"
)

// resolvePath returns the path under which to record a change to the handle's file, whose status is status. The path
// that was opened may have been removed, or renamed in the backing directory.
func (h *Handle) resolvePath(status *platform.Stat) format.Path {
	interceptor := h.interceptor
	path := interceptor.handles.getPath(h)
	if interceptor.isPathOf(path, status.ID) {
		return path
	}
	if abs, err := h.file.Path(); err == nil && interceptor.isPathOf(interceptor.Tree().RecordedPath(abs), status.ID) {
		path = interceptor.Tree().RecordedPath(abs)
	} else if link := interceptor.findLink(status.ID); link != "" {
		path = link
	}
	interceptor.handles.setPath(h, path)
	return path
}

// isPathOf reports whether path is a name of the file.
func (i *Interceptor) isPathOf(path format.Path, id platform.FileID) bool {
	at, err := i.Tree().Open(path)
	if err != nil {
		return false
	}
	defer at.Dir.Close()
	status, err := at.Dir.Stat(at.Name)
	return err == nil && status.ID == id
}

// findPath searches a directory and all below it for a name of the file. It returns "" if there is none.
func (i *Interceptor) findPath(top format.Path, id platform.FileID) format.Path {
	dir, err := i.Tree().OpenDir(top)
	if err != nil {
		return ""
	}
	names, _ := dir.Names()
	var subdirectories []format.Path
	for _, name := range names {
		switch status, err := dir.Stat(name); {
		case err != nil || string(top.Join(name)) == i.HiddenName():
		case status.ID == id:
			dir.Close()
			return top.Join(name)
		case status.Kind() == platform.KindDir && status.ID.Dev == id.Dev:
			subdirectories = append(subdirectories, top.Join(name))
		}
	}
	dir.Close()
	for _, path := range subdirectories {
		if name := i.findPath(path, id); name != "" {
			return name
		}
	}
	return ""
}

// outsidePathLog has the latest paths outside the workspace at or below which a file of the workspace may have another
// link. The zero value is ready for use.
type outsidePathLog struct {
	mutex sync.Mutex
	paths [1024]format.Path // a ring
	count int
}

func (l *outsidePathLog) add(path format.Path) {
	if !path.IsExternal() {
		return
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.paths[l.count%len(l.paths)] = path
	l.count++
}

// addMoved adds the new path of the file with the given status, if it is a directory or has several links.
func (l *outsidePathLog) addMoved(path format.Path, status *platform.Stat) {
	if status.Links > 1 || status.Kind() == platform.KindDir {
		l.add(path)
	}
}

// list returns the paths, newest first.
func (l *outsidePathLog) list() (paths []format.Path) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for age := 1; age <= min(l.count, len(l.paths)); age++ {
		paths = append(paths, l.paths[(l.count-age)%len(l.paths)])
	}
	return paths
}

// findLink returns a name of the file in the workspace, else one that a recent link or rename gave it outside, or "".
func (i *Interceptor) findLink(id platform.FileID) format.Path {
	if name := i.findPath(".", id); name != "" {
		return name
	}
	root, _ := i.Tree().Backing.Path()
	for _, path := range i.outsidePaths.list() {
		if pathutil.IsWithin(root, string(path)) {
			continue // a search would enter the mount
		}
		if i.isPathOf(path, id) {
			return path
		}
		if name := i.findPath(path, id); name != "" && !i.isInStore(string(name)) {
			return name
		}
	}
	return ""
}

// OpenRemainingLink returns a name of the file id, whose known name was removed. The caller closes the result's Dir.
func (i *Interceptor) OpenRemainingLink(id platform.FileID) (at store.PathAt, isFound bool) {
	at, err := i.Tree().Open(i.findLink(id)) // "" is invalid
	return at, err == nil
}

// OpenMovedFile returns the current name of f, which was moved while it was open, unless it is now a stored object or
// has lost that name. The caller closes the result's Dir.
func (i *Interceptor) OpenMovedFile(f platform.File, id platform.FileID) (at store.PathAt, isFound bool) {
	absolute, err := f.Path()
	path := i.Tree().RecordedPath(absolute)
	if err != nil || i.isInStore(absolute) || !i.isPathOf(path, id) {
		return at, false
	}
	at, err = i.Tree().Open(path)
	return at, err == nil
}

func (i *Interceptor) isInStore(absolute string) bool {
	return slices.ContainsFunc(i.writer.Workspace.StoreDirs(), func(dir string) bool {
		return format.Path(filepath.ToSlash(absolute)).IsWithin(format.Path(filepath.ToSlash(dir)))
	})
}

// DetachFromStore must precede any change through the descriptor of a file that was
// unlinked while open. If the file is now a stored object, f becomes a private copy of it.
func (i *Interceptor) DetachFromStore(f platform.File) error {
	status, err := f.Stat()
	if err != nil || status.Links == 0 || status.Kind() != platform.KindFile {
		return err
	}
	path, err := f.Path()
	if err != nil {
		return err
	}
	// The descriptor of an object captured by link still shows its old path, so the workspace is searched too.
	if !i.isInStore(path) && i.findLink(status.ID) != "" {
		return nil
	}
	src, err := f.ReopenReadOnly()
	if err != nil {
		return err
	}
	defer func() { _ = src.Close() }()
	privateCopy, at, err := i.writer.CreateScratchFile()
	if err != nil {
		return err
	}
	err = at.Dir.Unlink(at.Name)
	if err == nil {
		err = privateCopy.CopyFrom(src, status.Size)
	}
	if err != nil {
		_ = privateCopy.Close()
		return fmt.Errorf("copy the unlinked file %q (%d bytes): %w", path, status.Size, err)
	}
	_ = privateCopy.Chmod(status.Mode & platform.ModePerm)
	_ = privateCopy.SetTimes(status.Atime, status.Mtime)
	return f.ReplaceDescriptor(privateCopy)
}
