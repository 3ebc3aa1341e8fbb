package store

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"stet/engine/format"
	"stet/platform"
)

// RootSet is the object roots of a workspace, open for writing. It grows when a file on a further mount is captured.
// Its methods are safe for concurrent use.
type RootSet struct {
	Primary *ObjectRoot
	Near    *ObjectRoot // on the workspace's mount; nil if Primary is, or if none could be created
	Staging *ObjectRoot // inside the workspace, or nil
	// HasMissingRoot reports that a root in Workspace.Near could not be opened.
	HasMissingRoot bool

	workspace *Workspace
	tree      *Tree
	roots     atomic.Pointer[[]*ObjectRoot] // copy on write

	creationMu     sync.Mutex // serializes the creation of roots, and guards unusableMounts
	unusableMounts []uint64   // on which a root could not be created
}

// OpenRoots opens the workspace's object roots for writing, and creates the one that tree needs. tree is nil if the
// workspace no longer exists. The caller holds the lock at [Workspace.LockPath] until it has closed the set.
// Meanwhile, reads through ws use these roots.
func (ws *Workspace) OpenRoots(tree *Tree) (*RootSet, error) {
	err := ws.createLayout()
	if err != nil {
		return nil, err
	}
	s := &RootSet{workspace: ws, tree: tree}
	s.Primary, err = ws.openPrimaryRoot()
	if err != nil {
		return nil, err
	}
	s.add(s.Primary)
	if err := s.openNearRoots(); err != nil {
		s.Close()
		return nil, err
	}
	ws.openRoots.Store(s)
	return s, nil
}

func (ws *Workspace) createLayout() error {
	dir, err := platform.OpenDir(ws.Dir())
	if err != nil {
		return err
	}
	defer dir.Close()
	return ws.WithReserve(FloorRecovery, func() error {
		return createSubdirs(dir, ManifestsDir, ObjectsDir, RecoveryMarkersDir, UnfinalizedDir)
	})
}

// openNearRoots adds the root that the workspace's mount needs, and those that the workspace used before.
func (s *RootSet) openNearRoots() error {
	ws := s.workspace
	latest, err := OpenWorkspace(ws.Home, ws.ID)
	if err == nil {
		ws.Near = latest.Near // another writer may have changed it since ws was read
	}
	var requiredPath format.Path
	if s.tree != nil {
		st, err := s.tree.Backing.Stat(".")
		if err != nil {
			return err
		}
		ws.updateLocation(s.tree.Root, st.ID)
		if ws.isMetadataStale {
			_ = ws.save() // the next lookup finds the workspace as this one did
		}
		if st.Mount != s.Primary.Mount {
			requiredPath = s.findNearPath(s.tree.Backing, s.tree.Root, st.Mount)
		}
	}
	for _, nearPath := range ws.Near {
		if nearPath == requiredPath {
			continue
		}
		root, err := s.openRoot(nearPath, false)
		if err != nil {
			s.HasMissingRoot = s.HasMissingRoot || nearPath.IsExternal() || s.tree == nil
			continue
		}
		s.add(root)
	}
	if requiredPath == "" {
		return nil
	}
	return s.openWorkspaceMountRoot(requiredPath)
}

// openWorkspaceMountRoot opens or creates the root in nearPath, and sets s.Near.
func (s *RootSet) openWorkspaceMountRoot(nearPath format.Path) error {
	root, err := s.openRoot(nearPath, true)
	if errors.Is(err, errNotPrivate) {
		return err
	}
	if err != nil {
		s.HasMissingRoot = s.HasMissingRoot || slices.Contains(s.workspace.Near, nearPath)
		return nil //nolint:nilerr // Captures are then copied to the primary root.
	}
	if s.register(root) == nil {
		s.Near = root
	} else {
		s.add(root) // so that Close closes it
	}
	return nil
}

// openRoot opens the root in nearPath. For a staging root, it sets s.Staging and writes stagingRouteFile.
func (s *RootSet) openRoot(nearPath format.Path, create bool) (*ObjectRoot, error) {
	if nearPath.IsExternal() {
		return s.workspace.openNearRoot(nearPath, create)
	}
	if s.tree == nil {
		return nil, syscall.ENOENT
	}
	root, err := s.workspace.openNearRootAt(s.tree.Backing, nearPath, create)
	if err != nil {
		return nil, err
	}
	root.IsStaging = true
	s.Staging = root
	// The route ends with the workspace's ID, so that it does not resolve once the PID is reused.
	route := root.Dir.ShortPath("../" + string(s.workspace.ID))
	route = strings.Replace(route, "/proc/self/", "/proc/"+strconv.Itoa(os.Getpid())+"/", 1)
	_ = WriteFile(s.Primary.Dir, stagingRouteFile, []byte(route))
	return root, nil
}

// List returns the roots, with Primary last. The caller must not modify the slice.
func (s *RootSet) List() []*ObjectRoot {
	if roots := s.roots.Load(); roots != nil {
		return *roots
	}
	return nil
}

// add must not be called concurrently.
func (s *RootSet) add(root *ObjectRoot) {
	roots := append([]*ObjectRoot{root}, s.List()...)
	s.roots.Store(&roots)
}

// register lists root in workspace.json, where readers find it, and then adds it to the set.
func (s *RootSet) register(root *ObjectRoot) error {
	paths := s.workspace.listNearPaths()
	if !slices.Contains(paths, root.NearPath) {
		if err := s.workspace.saveNearPaths(append(paths, root.NearPath)); err != nil {
			return err
		}
	}
	s.add(root)
	return nil
}

// StagingName returns the name of the staging root's .stet-UID directory in the workspace, or "" if there is none.
func (s *RootSet) StagingName() string {
	if s.Staging == nil {
		return ""
	}
	return getNearDirName()
}

// RemoveEmpty deletes the roots outside the workspace's mount that hold no object.
func (s *RootSet) RemoveEmpty() {
	for _, root := range s.List() {
		if root == s.Near || !root.NearPath.IsExternal() || len(ListNames(root.Dir, RecoveryMarkersDir)) > 0 {
			continue
		}
		for _, name := range ListNames(root.Dir, ObjectsDir) {
			_ = root.Objects.Rmdir(name) // fails unless it is empty
		}
		if len(ListNames(root.Dir, PacksDir)) > 0 || root.Dir.Rmdir(ObjectsDir) != nil {
			continue
		}
		parent, err := platform.OpenDir(filepath.Dir(root.NearPath.In("")))
		if err == nil {
			RemoveRootDirectory(parent, s.workspace.ID)
			parent.Close()
		}
		isRemoved := func(path format.Path) bool { return path == root.NearPath }
		_ = s.workspace.saveNearPaths(slices.DeleteFunc(s.workspace.listNearPaths(), isRemoved))
	}
}

// Close closes every root.
func (s *RootSet) Close() {
	s.workspace.openRoots.Store(nil)
	if s.Staging != nil {
		_ = s.Primary.Dir.Unlink(stagingRouteFile)
	}
	for _, root := range s.List() {
		root.close()
	}
}
