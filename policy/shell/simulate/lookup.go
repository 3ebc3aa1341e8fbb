package simulate

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"stet/platform/pathutil"
	"stet/policy/shell"
)

// maxSymlinks is the number of symlinks that one lookup may follow, as in Linux.
const maxSymlinks = 40

// getBackingPaths returns the real paths whose content is at path, the most recently transferred first.
func (o *overlay) getBackingPaths(path string) (paths []string) {
	for _, origin := range slices.Backward(o.getOrigins(path)) {
		if !origin.IsUnknown {
			paths = append(paths, origin.Path)
		}
	}
	return append(paths, path)
}

// readLink returns the target of a symlink, or "" for anything else.
func (o *overlay) readLink(path string) string {
	if n := o.nodes[path]; n != nil && n.linkTarget != "" {
		return n.linkTarget
	}
	for _, origin := range slices.Backward(o.getOrigins(path)) {
		if origin.Effect == shell.Move && !origin.IsUnknown {
			path = origin.Path
			break
		}
	}
	target, _ := os.Readlink(path)
	return target
}

// resolveName is [policy.Resolve] with the symlinks that the command creates or moves.
func (o *overlay) resolveName(directory, name string) string {
	if len(o.nodes) == 0 || directory == "" && !filepath.IsAbs(name) {
		return pathutil.Resolve(directory, name)
	}
	return o.walkName(directory, name, false, new(0))
}

// canonicalize is like resolveName for an absolute name, but also follows a final symlink.
func (o *overlay) canonicalize(name string) string {
	if len(o.nodes) == 0 {
		return pathutil.Canonical(name)
	}
	return o.walkName("", name, true, new(0))
}

func (o *overlay) walkName(directory, name string, followsLast bool, symlinkCount *int) string {
	if !filepath.IsAbs(name) {
		name = directory + string(filepath.Separator) + name
	}
	volume := filepath.VolumeName(name)
	components := strings.FieldsFunc(filepath.ToSlash(name[len(volume):]), func(r rune) bool { return r == '/' })
	path := volume + string(filepath.Separator)
	for index, component := range components {
		path = filepath.Join(path, component)
		if index == len(components)-1 && !followsLast || *symlinkCount > maxSymlinks {
			continue
		}
		if target := o.readLink(path); target != "" {
			*symlinkCount++
			path = o.walkName(filepath.Dir(path), target, true, symlinkCount)
		}
	}
	return path
}

func (o *overlay) hasPath(path string) bool {
	return o.nodes[path] != nil || slices.ContainsFunc(o.getBackingPaths(path), existsOnDisk)
}

// isRealDirectory reports whether path is a directory, and not a symlink to one.
func (o *overlay) isRealDirectory(path string) bool {
	if n := o.nodes[path]; n != nil && n.isDirectory {
		return true
	}
	return slices.ContainsFunc(o.getBackingPaths(path), func(backingPath string) bool {
		info, err := os.Lstat(backingPath)
		return err == nil && info.IsDir()
	})
}

func (o *overlay) readDirectory(name string) ([]fs.DirEntry, error) {
	if len(o.nodes) == 0 {
		return os.ReadDir(name)
	}
	directory := o.canonicalize(name)
	entriesByName := map[string]fs.DirEntry{}
	var err error
	for _, backingPath := range o.getBackingPaths(directory) {
		var entries []fs.DirEntry
		entries, err = os.ReadDir(backingPath)
		for _, entry := range entries {
			entriesByName[entry.Name()] = entry
		}
	}
	if n := o.nodes[directory]; n != nil {
		for _, child := range n.children {
			entriesByName[child] = overlayEntry{o, filepath.Join(directory, child)}
		}
	}
	if o.isRealDirectory(directory) {
		err = nil
	} else if o.hasPath(directory) {
		return nil, syscall.ENOTDIR
	}
	entries := make([]fs.DirEntry, 0, len(entriesByName))
	for _, name := range slices.Sorted(maps.Keys(entriesByName)) {
		entries = append(entries, entriesByName[name])
	}
	return entries, err
}

// overlayEntry is a directory entry that the command adds.
type overlayEntry struct {
	overlay *overlay
	path    string
}

func (e overlayEntry) Name() string               { return filepath.Base(e.path) }
func (e overlayEntry) IsDir() bool                { return e.Type().IsDir() }
func (e overlayEntry) Info() (fs.FileInfo, error) { return nil, fs.ErrNotExist }

func (e overlayEntry) Type() fs.FileMode {
	switch {
	case e.overlay.readLink(e.path) != "":
		return fs.ModeSymlink
	case e.overlay.isRealDirectory(e.path):
		return fs.ModeDir
	}
	return 0
}

func existsOnDisk(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
