package store

import (
	"errors"
	"fmt"
	"path/filepath"
	"syscall"

	"stet/engine/format"
	"stet/platform"
)

// PathAt is a name in an open directory, with its recorded path.
type PathAt struct {
	Dir  platform.Dir
	Name string
	Path format.Path
}

// Stat returns the status of the file, or nil if there is none.
func (p PathAt) Stat() (*platform.Stat, error) {
	st, err := p.Dir.Stat(p.Name)
	if errors.Is(err, syscall.ENOENT) {
		return nil, nil //nolint:nilnil // A missing file is a valid state.
	}
	if err != nil {
		return nil, err
	}
	return &st, nil
}

// Tree opens recorded paths. It reaches the workspace through the backing
// directory, so it never enters the mount, and it follows no symlink.
type Tree struct {
	Root    string // the workspace's canonical path
	Backing platform.Dir
}

// OpenTree opens a workspace that is not mounted over.
func OpenTree(root string) (*Tree, error) {
	backing, err := platform.OpenDir(root)
	if err != nil {
		return nil, err
	}
	return &Tree{Root: root, Backing: backing}, nil
}

// Close closes the backing directory.
func (t *Tree) Close() { t.Backing.Close() }

// FollowReplacement makes Backing the directory that is now at Root, if that has replaced a removed or empty Backing,
// as after `rm -rf project; git clone URL project`. Root must not be mounted over by this process.
func (t *Tree) FollowReplacement() error {
	previous, previousErr := t.Backing.Stat(".")
	current, currentErr := platform.StatPath(t.Root)
	isReplaced := previousErr == nil && currentErr == nil && current.Kind() == platform.KindDir &&
		current.Mount == previous.Mount && current.ID != previous.ID
	if !isReplaced {
		return nil
	}
	if names, err := t.Backing.Names(); len(names) > 0 || IgnoreNotExist(err) != nil {
		return nil //nolint:nilerr // The workspace was renamed, and its files are still in Backing.
	}
	replacement, err := platform.OpenDir(t.Root)
	if err == nil {
		defer replacement.Close()
		err = t.Backing.Redirect(replacement)
	}
	if err != nil {
		return fmt.Errorf("open the directory that has replaced %s: %w", t.Root, err)
	}
	return nil
}

// Abs returns the absolute form of a recorded path.
func (t *Tree) Abs(p format.Path) string { return p.In(t.Root) }

// Open opens the directory that holds p. The caller closes the result's Dir.
func (t *Tree) Open(p format.Path) (PathAt, error) {
	p, err := t.normalizePath(p)
	if err != nil {
		return PathAt{}, err
	}
	name := p.Base()
	if p.Parent() == p {
		name = "."
	}
	dir, err := t.OpenDir(p.Parent())
	return PathAt{Dir: dir, Name: name, Path: p}, err
}

// OpenDir opens the directory p.
func (t *Tree) OpenDir(p format.Path) (platform.Dir, error) {
	p, err := t.normalizePath(p)
	if err != nil {
		return platform.Dir{}, err
	}
	if !p.IsExternal() {
		return t.Backing.OpenDescendant(string(p))
	}
	volumeRoot := filepath.VolumeName(string(p)) + "/"
	dir, err := platform.OpenDir(volumeRoot)
	if err != nil || string(p) == volumeRoot {
		return dir, err
	}
	defer dir.Close()
	return dir.OpenDescendant(string(p[len(volumeRoot):]))
}

// normalizePath rejects an invalid path, and makes an absolute path inside the workspace relative.
func (t *Tree) normalizePath(p format.Path) (format.Path, error) {
	if !p.IsValid() {
		return p, fmt.Errorf("%q is not a path inside the recorded roots: %w", string(p), syscall.EINVAL)
	}
	if p.IsExternal() {
		return format.PathOf(t.Root, string(p)), nil
	}
	return p, nil
}

// RecordedPath returns the recorded form of a canonical path that the kernel has just reported. Unlike [PathOf], it
// recognizes the workspace after a rename of Root or of one of its ancestors.
func (t *Tree) RecordedPath(abs string) format.Path {
	path := format.PathOf(t.Root, abs)
	if !path.IsExternal() {
		return path
	}
	currentRoot, err := t.Backing.Path()
	if err != nil {
		return path
	}
	return format.PathOf(currentRoot, abs)
}

// Describe returns the complete state of the file at, whose status is st.
func Describe(at PathAt, st *platform.Stat) (*format.State, error) {
	s, err := format.ReadState(st, func() ([]platform.Xattr, error) { return at.Dir.Xattrs(at.Name) })
	if err != nil || s.Kind != platform.KindSymlink {
		return s, err
	}
	target, err := at.Dir.Readlink(at.Name)
	s.Target = format.Text(target)
	return s, err
}

// StatPath returns the status of the file at path, or nil if there is none or it cannot be read.
func (t *Tree) StatPath(path format.Path) *platform.Stat {
	at, err := t.Open(path)
	if err != nil {
		return nil
	}
	defer at.Dir.Close()
	stat, _ := at.Stat()
	return stat
}
