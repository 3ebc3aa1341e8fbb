package store

import (
	"os"
	"path/filepath"
	"sync/atomic"

	"stet/engine/format"
	"stet/platform"
)

// The subdirectories of a workspace's directory in the store.
const (
	ManifestsDir       = "manifests"
	ObjectsDir         = "objects"
	RecoveryMarkersDir = "open"      // a file for each transaction that recovery must examine
	UnfinalizedDir     = "unsettled" // a file for each transaction whose objects are not hashed yet
	HashesDir          = "hashes"
	VersionsDir        = "versions"
	PacksDir           = "packs" // the content of the snapshot
)

// ObjectRoot is an open directory that holds a workspace's objects. The primary root is in the store's home. A
// near root is on another mount, so that a rename can reach it. A staging root is a near root inside the workspace.
type ObjectRoot struct {
	Path      string
	Dir       platform.Dir
	Objects   platform.Dir // ObjectsDir in Dir
	Mount     uint64
	IsStaging bool
	NearPath  format.Path // its element of Workspace.Near; empty for the primary root

	reservedBytes atomic.Int64 // of the copies in progress
}

// newObjectRoot takes ownership of dir, which is open at path.
func newObjectRoot(path string, dir platform.Dir) (*ObjectRoot, error) {
	objects, err := dir.OpenDir(ObjectsDir)
	if err != nil {
		dir.Close()
		return nil, &os.PathError{Op: "open", Path: filepath.Join(path, ObjectsDir), Err: err}
	}
	root := &ObjectRoot{Path: path, Dir: dir, Objects: objects}
	st, err := objects.Stat(".")
	if err != nil {
		root.close()
		return nil, &os.PathError{Op: "stat", Path: filepath.Join(path, ObjectsDir), Err: err}
	}
	root.Mount = st.Mount
	return root, nil
}

func (r *ObjectRoot) close() {
	r.Objects.Close()
	r.Dir.Close()
}

// WithSubdir calls use with the subdirectory at the relative path. It returns nil if that does not exist.
func (r *ObjectRoot) WithSubdir(path string, use func(platform.Dir) error) error {
	dir, err := r.Dir.OpenDescendant(path)
	if err != nil {
		return IgnoreNotExist(err)
	}
	defer dir.Close()
	return use(dir)
}

// ObjectRoots yields the object roots that can be opened. The primary root is last, because objects only move
// towards it. Each root is valid until yield returns.
func (ws *Workspace) ObjectRoots(yield func(*ObjectRoot) bool) {
	if roots := ws.openRoots.Load(); roots != nil {
		for _, root := range roots.List() {
			if !yield(root) {
				return
			}
		}
		return
	}
	visit := func(root *ObjectRoot, err error) bool {
		if err != nil {
			return true
		}
		defer root.close()
		return yield(root)
	}
	for _, nearPath := range ws.listNearPaths() {
		if !visit(ws.openRegisteredRoot(nearPath)) {
			return
		}
	}
	visit(ws.openPrimaryRoot())
}

func (ws *Workspace) openPrimaryRoot() (*ObjectRoot, error) {
	dir, err := platform.OpenDir(ws.Dir())
	if err != nil {
		return nil, err
	}
	return newObjectRoot(ws.Dir(), dir)
}

// StoreDirs returns every directory in which the store keeps the workspace's data.
func (ws *Workspace) StoreDirs() []string {
	dirs := []string{ws.Home}
	for _, nearPath := range ws.listNearPaths() {
		dirs = append(dirs, nearPath.In(ws.Path()))
	}
	return dirs
}
