package desktoptrash

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"syscall"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

const stickyBit = 0o1000

// FindTrash returns the home trash if it is on mount, or else the trash at the root of the filesystem of path.
func FindTrash(tree *store.Tree, d Desktop, path format.Path, mount uint64) (Layout, error) {
	if d.HomeTrash != "" {
		stat, err := statNearestDirectory(tree, d.HomeTrash)
		if err == nil && stat.Mount == mount {
			return d.getLayout(d.HomeTrash, ""), nil
		}
	}
	mountPoint := GetAbsolutePath(tree, path).Parent()
	for mountPoint.Parent() != mountPoint {
		stat, err := statDirectory(tree, mountPoint.Parent())
		if err != nil || stat.Mount != mount {
			break
		}
		mountPoint = mountPoint.Parent()
	}
	sharedStat, _ := statDirectory(tree, mountPoint.Join(".Trash"))
	directory := d.getVolumeTrash(mountPoint, sharedStat.Mode&stickyBit != 0)
	stat, err := statDirectory(tree, directory)
	if err == nil && d.OS != osWindows && strconv.Itoa(int(stat.UID)) != d.User {
		return Layout{}, fmt.Errorf("%s belongs to another user (uid %d)", directory, stat.UID)
	}
	return d.getLayout(directory, mountPoint), nil
}

func statDirectory(tree *store.Tree, path format.Path) (platform.Stat, error) {
	dir, err := tree.OpenDir(path)
	if err != nil {
		return platform.Stat{}, err
	}
	defer dir.Close()
	return dir.Stat(".")
}

// statNearestDirectory returns the status of path, or of its nearest ancestor that exists.
func statNearestDirectory(tree *store.Tree, path format.Path) (platform.Stat, error) {
	stat, err := statDirectory(tree, path)
	if errors.Is(err, syscall.ENOENT) && path.Parent() != path {
		return statNearestDirectory(tree, path.Parent())
	}
	return stat, err
}

// GetAbsolutePath returns path, which may be relative to tree, as an absolute path with forward slashes.
func GetAbsolutePath(tree *store.Tree, path format.Path) format.Path {
	return format.Path(filepath.ToSlash(tree.Abs(path)))
}

// OpenOrCreateDirectory opens path, after creating it and its missing ancestors with mode 0700.
func OpenOrCreateDirectory(tree *store.Tree, path format.Path) (platform.Dir, error) {
	dir, err := tree.OpenDir(path)
	if !errors.Is(err, syscall.ENOENT) || path.Parent() == path {
		return dir, err
	}
	parent, err := OpenOrCreateDirectory(tree, path.Parent())
	if err != nil {
		return parent, err
	}
	defer parent.Close()
	if err := parent.Mkdir(path.Base(), 0o700); err != nil && !errors.Is(err, syscall.EEXIST) {
		return parent, fmt.Errorf("mkdir %s: %w", path, err)
	}
	return parent.OpenDir(path.Base())
}
