package sandbox

import (
	"iter"
	"path"
	"slices"

	"stet/platform"
	"stet/platform/pathutil"
)

// fileLocation identifies a path in every mount namespace: a filesystem, and the path from its root.
type fileLocation struct {
	dev  uint64
	path string
}

type mount struct {
	platform.MountEntry
	children []*mount
}

// mountTree is the mount table of one process.
type mountTree struct {
	roots []*mount // the mounts whose parents are outside the process's root directory
	byDev map[uint64][]*mount
}

func newMountTree(entries []platform.MountEntry) *mountTree {
	tree := &mountTree{byDev: map[uint64][]*mount{}}
	byID := map[int]*mount{}
	for _, entry := range entries {
		byID[entry.ID] = &mount{MountEntry: entry}
	}
	for _, entry := range entries {
		m := byID[entry.ID]
		tree.byDev[m.Dev] = append(tree.byDev[m.Dev], m)
		if parent := byID[m.ParentID]; parent != nil && parent != m {
			parent.children = append(parent.children, m)
		} else {
			tree.roots = append(tree.roots, m)
		}
	}
	return tree
}

// resolve returns the mount on which the kernel's lookup of absolutePath ends, or nil.
func (t *mountTree) resolve(absolutePath string) *mount {
	var current *mount
	for candidates := t.roots; ; candidates = current.children {
		var next *mount
		for _, m := range candidates {
			// The lookup reaches the shortest mount point first, which hides the longer ones.
			if pathutil.IsWithin(absolutePath, m.Point) && (next == nil || len(m.Point) <= len(next.Point)) {
				next = m
			}
		}
		if next == nil {
			return current
		}
		current = next
	}
}

// findPaths yields each path that leads to location, with the mount that it is on.
func (t *mountTree) findPaths(location fileLocation) iter.Seq2[*mount, string] {
	return func(yield func(*mount, string) bool) {
		for _, m := range t.byDev[location.dev] {
			relativePath, isInside := pathutil.Relative(location.path, m.Root, false)
			if !isInside {
				continue
			}
			absolutePath := path.Join(m.Point, relativePath)
			if t.resolve(absolutePath) == m && !yield(m, absolutePath) {
				return
			}
		}
	}
}

// hasMountPointWithin reports whether m or a mount on it is attached at or below absolutePath.
func (m *mount) hasMountPointWithin(absolutePath string) bool {
	return m.Point == absolutePath ||
		slices.ContainsFunc(m.children, func(child *mount) bool { return pathutil.IsWithin(child.Point, absolutePath) })
}
