package workspace

import (
	"path/filepath"
	"slices"

	"stet/engine/store"
	"stet/platform"
	"stet/platform/pathutil"
	"stet/policy/config"
)

// Resolver finds the workspaces other than a command's own, for a command that is given paths in them.
type Resolver struct {
	own         *Location
	mounts      MountTable
	histories   []*store.Workspace
	byRoot      map[string]*Location
	byDirectory map[string][]*Location
}

// NewResolver reads the mount table and the store's list of workspaces.
func (l *Location) NewResolver() (*Resolver, error) {
	mounts, err := readMountTable(l.Home)
	if err != nil {
		return nil, err
	}
	histories, _ := store.ListWorkspaces(l.Home) // an unreadable workspace is still found by its files
	return &Resolver{l, mounts, histories, map[string]*Location{}, map[string][]*Location{}}, nil
}

// HasHistory reports whether a canonical directory with identity id may be the root of a workspace with a history.
func (r *Resolver) HasHistory(directory string, id platform.FileID) bool {
	return hasHistory(r.histories, directory, id)
}

// FindEnclosing returns the other workspaces that contain a canonical directory, the nearest first. A workspace's root
// has a mount, a history, a configuration file, or a repository that is not nested in another.
func (r *Resolver) FindEnclosing(directory string) ([]*Location, error) {
	if locations, isCached := r.byDirectory[directory]; isCached {
		return locations, nil
	}
	roots := slices.Collect(listCandidateRoots(directory, r.own.Home))
	outermostRepository := ""
	for _, root := range roots {
		if isRepository(root) {
			outermostRepository = root
		}
	}
	roots = slices.DeleteFunc(roots, func(root string) bool {
		stat, _ := platform.StatPath(root)
		return root != outermostRepository && !r.isMountPoint(root) && !r.HasHistory(root, stat.ID) &&
			!pathutil.Exists(filepath.Join(root, config.WorkspaceFile))
	})
	locations, err := r.LocateRoots(roots)
	if err == nil {
		r.byDirectory[directory] = locations
	}
	return locations, err
}

// LocateRoots returns the workspaces at roots, except the command's own.
func (r *Resolver) LocateRoots(roots []string) (locations []*Location, err error) {
	for _, root := range roots {
		if root == r.own.Root || r.own.Mount != nil && root == r.own.Mount.Point {
			continue
		}
		location := r.byRoot[root]
		if location == nil && r.isMountPoint(root) {
			location, err = LocateMount(root)
		} else if location == nil {
			location = &Location{Home: r.own.Home, Dir: root}
			err = location.setRoot(root, r.mounts)
		}
		if err != nil {
			return nil, err
		}
		r.byRoot[root] = location
		locations = append(locations, location)
	}
	return locations, nil
}

func (r *Resolver) isMountPoint(directory string) bool {
	return slices.ContainsFunc(r.mounts, func(mount MountInfo) bool { return mount.Point == directory })
}
