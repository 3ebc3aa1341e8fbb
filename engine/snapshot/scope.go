package snapshot

import (
	"os"
	"path/filepath"
	"slices"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// scope decides which paths a snapshot includes.
type scope struct {
	tree       *store.Tree
	storePaths []format.Path
	isTooBroad bool // the workspace itself is not scanned
}

func newScope(workspace *store.Workspace, tree *store.Tree) *scope {
	s := &scope{tree: tree, storePaths: listStorePaths(workspace, tree)}
	s.isTooBroad = filepath.Dir(tree.Root) == tree.Root
	if home, err := os.UserHomeDir(); err == nil {
		s.isTooBroad = s.isTooBroad || !format.PathOf(tree.Root, home).IsExternal() || isSameDirectory(tree, home)
	}
	return s
}

func listStorePaths(workspace *store.Workspace, tree *store.Tree) (paths []format.Path) {
	for _, path := range workspace.StoreDirs() {
		paths = append(paths, format.PathOf(tree.Root, path))
	}
	return paths
}

// isSameDirectory reports whether path leads to the workspace, also through symlinks.
func isSameDirectory(tree *store.Tree, path string) bool {
	dir, err := platform.OpenDir(path)
	if err != nil {
		return false
	}
	defer dir.Close()
	other, otherErr := dir.Stat(".")
	root, rootErr := tree.Backing.Stat(".")
	return otherErr == nil && rootErr == nil && other.ID == root.ID
}

// isSkipped reports whether the directory at path is part of the store, or is the workspace inside an extra path.
func (s *scope) isSkipped(path format.Path) bool {
	return slices.Contains(s.storePaths, path) ||
		path.IsExternal() && (string(path) == filepath.ToSlash(s.tree.Root) || store.IsInNearDir(path))
}

// listRoots returns the sorted names of the top directory: "." and each of extraPaths that no other includes.
func (s *scope) listRoots(extraPaths []format.Path) []string {
	var paths []format.Path
	for _, path := range extraPaths {
		path = format.PathOf(s.tree.Root, path.In(s.tree.Root))
		isIncluded := path == "." || !path.IsExternal() && !s.isTooBroad
		if path.IsValid() && !isIncluded && !slices.ContainsFunc(s.storePaths, path.IsWithin) {
			paths = append(paths, path)
		}
	}
	names := []string{"."}
	for _, path := range paths {
		if !slices.ContainsFunc(paths, func(other format.Path) bool { return other != path && path.IsWithin(other) }) {
			names = append(names, string(path))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
