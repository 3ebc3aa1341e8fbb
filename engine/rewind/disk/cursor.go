package disk

import (
	"errors"
	"syscall"

	"stet/engine/format"
	"stet/engine/rewind/permission"
	"stet/engine/store"
	"stet/platform"
)

// Cursor accesses files through Tree. It keeps the last directory open, because the next file is usually in it. It is
// not safe for concurrent use.
type Cursor struct {
	Tree            *store.Tree
	IsWorkspaceGone bool // the workspace's directory does not exist
	// Grants, unless nil, makes accessible each directory for which MayGrant returns true.
	Grants   *permission.Grants
	MayGrant func(format.Path) bool

	path       format.Path
	dir        platform.Dir
	err        error
	IsWritable bool
}

// Close closes the open directory. Call it also after a directory has been created, removed or renamed.
func (c *Cursor) Close() {
	if c.path != "" && c.err == nil {
		c.dir.Close()
	}
	c.path, c.IsWritable = "", false
}

// openDirectory returns the directory at path, which stays open until the cursor's next call.
func (c *Cursor) openDirectory(path format.Path) (platform.Dir, error) {
	if path != c.path {
		c.Close()
		c.path, c.err = path, syscall.ENOENT
		if !c.IsWorkspaceGone || !format.PathOf(c.Tree.Root, c.Tree.Abs(path)).IsWithin(".") {
			c.dir, c.err = c.openWithGrants(path)
		}
	}
	return c.dir, c.err
}

func (c *Cursor) openWithGrants(path format.Path) (platform.Dir, error) {
	dir, err := c.Tree.OpenDir(path)
	if c.Grants == nil || !permission.IsEnforced() {
		return dir, err
	}
	if errors.Is(err, syscall.EACCES) {
		if path == "." && c.MayGrant(path) {
			c.Grants.Grant(c.Tree.Backing, permission.ReadSearch)
		} else if path.Parent() != path {
			parent, err := c.openWithGrants(format.PathOf(c.Tree.Root, c.Tree.Abs(path.Parent())))
			if err != nil {
				return parent, err
			}
			parent.Close()
		}
		dir, err = c.Tree.OpenDir(path)
	}
	if err == nil && c.MayGrant(path) {
		c.Grants.Grant(dir, permission.ReadSearch)
	}
	return dir, err
}

// Clone returns a cursor on the same tree, for another goroutine or a second open directory.
func (c *Cursor) Clone() Cursor {
	return Cursor{Tree: c.Tree, IsWorkspaceGone: c.IsWorkspaceGone, Grants: c.Grants, MayGrant: c.MayGrant}
}

// Resolve returns the parent directory and the name of path, which are valid until the cursor's next call.
func (c *Cursor) Resolve(path format.Path) (store.PathAt, error) {
	at := store.PathAt{Name: path.Base(), Path: path}
	if path.Parent() == path {
		at.Name = "."
	}
	var err error
	at.Dir, err = c.openDirectory(path.Parent())
	return at, err
}

// Stat returns the status of path, or nil if no file is reachable there without following a symlink.
func (c *Cursor) Stat(path format.Path) (*platform.Stat, error) {
	at, err := c.Resolve(path)
	if errors.Is(err, syscall.ENOENT) || IsNotDirectory(err) {
		return nil, nil //nolint:nilnil // A nil status means that the file does not exist.
	}
	if err != nil {
		return nil, err
	}
	stat, err := at.Stat()
	if c.Grants != nil {
		c.Grants.Mask(stat)
	}
	return stat, err
}

// ReadNames returns the names in the directory at path, in no order.
func (c *Cursor) ReadNames(path format.Path) ([]string, error) {
	dir, err := c.openDirectory(path)
	if err != nil {
		return nil, err
	}
	return dir.Names()
}

// IsNotDirectory reports whether err says that a path's ancestor is a file or a symlink.
func IsNotDirectory(err error) bool {
	return errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP)
}

// IsDirectory reports whether stat, which may be nil, describes a directory.
func IsDirectory(stat *platform.Stat) bool { return stat != nil && stat.Kind() == platform.KindDir }

// Walk calls visit for each file below dir on the same mount. It stops, and returns false, when visit returns false.
func (c *Cursor) Walk(dir format.Path, visit func(format.Path, *platform.Stat) bool) bool {
	return c.WalkExcept(dir, func(format.Path) bool { return false }, visit)
}

// WalkExcept is Walk, but neither stats nor enters a path for which isExcluded returns true.
func (c *Cursor) WalkExcept(
	dir format.Path, isExcluded func(format.Path) bool, visit func(format.Path, *platform.Stat) bool,
) bool {
	top, _ := c.Stat(dir)
	if !IsDirectory(top) {
		return true
	}
	names, _ := c.ReadNames(dir)
	var below []format.Path
	for _, name := range names {
		path := dir.Join(name)
		if isExcluded(path) {
			continue
		}
		if stat, _ := c.Stat(path); stat != nil && !IsTemporaryName(name) {
			if !visit(path, stat) {
				return false
			}
			if IsDirectory(stat) && stat.Mount == top.Mount {
				below = append(below, path)
			}
		}
	}
	for _, path := range below {
		if !c.WalkExcept(path, isExcluded, visit) {
			return false
		}
	}
	return true
}

// HasNonDirectoryAncestor reports whether the last path was unreachable because an ancestor is a file or a symlink.
func (c *Cursor) HasNonDirectoryAncestor() bool { return IsNotDirectory(c.err) }
