package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"stet/engine/format"
	"stet/platform"
)

// stagingRouteFile holds a /proc path by which other processes reach a staging root that the mount hides.
const stagingRouteFile = "staging"

var errNotPrivate = errors.New("is a link, or not your own directory with mode 0700")

// getNearDirName returns .stet-UID, the directory that holds the user's near roots on one mount.
func getNearDirName() string { return ".stet-" + strconv.Itoa(max(os.Getuid(), 0)) }

// IsInNearDir reports whether path is a .stet-UID directory outside the workspace, or lies in one. A session's
// rules protect only the directories that existed when it began.
func IsInNearDir(path format.Path) bool {
	return path.IsExternal() && strings.Contains(string(path), "/.stet-") &&
		strings.Contains(string(path)+"/", "/"+getNearDirName()+"/")
}

func isPrivateDir(st *platform.Stat) bool {
	uid := os.Getuid() // negative on a system without owners and modes
	return st.Kind() == platform.KindDir && (uid < 0 || int64(st.UID) == int64(uid) && st.Mode&0o777 == 0o700)
}

// createPrivateDir creates name in parent with mode 0700. It fails, and creates nothing, on a filesystem that
// cannot store that mode, such as exFAT.
func createPrivateDir(parent platform.Dir, name string) error {
	return preserveMtime(parent, func() error {
		if err := parent.Mkdir(name, 0o700); err != nil {
			return err
		}
		_ = parent.Chmod(name, 0o700) // overrides the umask
		st, err := parent.Stat(name)
		if err != nil || !isPrivateDir(&st) {
			return errors.Join(errors.ErrUnsupported, err, parent.Rmdir(name))
		}
		return nil
	})
}

// preserveMtime calls modify and then restores the mtime of dir, so that build tools detect no change.
func preserveMtime(dir platform.Dir, modify func() error) error {
	st, statErr := dir.Stat(".")
	err := modify()
	if statErr == nil && (err == nil || errors.Is(err, errors.ErrUnsupported)) {
		_ = dir.SetTimes(".", platform.TimeOmit, st.Mtime)
	}
	return err
}

// openNearRoot opens the workspace's root in the .stet-UID directory nearPath.
func (ws *Workspace) openNearRoot(nearPath format.Path, create bool) (*ObjectRoot, error) {
	parent, err := platform.OpenDir(filepath.Dir(nearPath.In(ws.Path())))
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	return ws.openNearRootAt(parent, nearPath, create)
}

// openNearRootAt is openNearRoot with the parent of nearPath already open.
func (ws *Workspace) openNearRootAt(parent platform.Dir, nearPath format.Path, create bool) (*ObjectRoot, error) {
	name := nearPath.Base()
	if create {
		if err := createPrivateDir(parent, name); err != nil && !errors.Is(err, syscall.EEXIST) {
			return nil, err
		}
	}
	st, err := parent.Stat(name)
	if err != nil {
		return nil, err
	}
	if !isPrivateDir(&st) {
		return nil, fmt.Errorf("stet keeps this filesystem's captures in %s, which %w; move it away or correct it",
			nearPath.In(ws.Path()), errNotPrivate)
	}
	nearDir, err := parent.OpenDir(name)
	if err != nil {
		return nil, err
	}
	defer nearDir.Close()
	if create {
		_ = createSubdirs(nearDir, string(ws.ID))
	}
	dir, err := nearDir.OpenDir(string(ws.ID))
	if err != nil {
		return nil, err
	}
	if create {
		_ = createSubdirs(dir, ObjectsDir, RecoveryMarkersDir)
		_ = WriteFile(dir, ".gitignore", []byte("*\n"))
	}
	return ws.newNearRoot(nearPath, dir)
}

// newNearRoot takes ownership of dir, the workspace's directory in nearPath.
func (ws *Workspace) newNearRoot(nearPath format.Path, dir platform.Dir) (*ObjectRoot, error) {
	root, err := newObjectRoot(filepath.Join(nearPath.In(ws.Path()), string(ws.ID)), dir)
	if err != nil {
		return nil, err
	}
	root.NearPath = nearPath
	return root, nil
}

// openRegisteredRoot opens the root in nearPath, an element of ws.Near, for reading.
func (ws *Workspace) openRegisteredRoot(nearPath format.Path) (*ObjectRoot, error) {
	if nearPath.IsExternal() {
		return ws.openNearRoot(nearPath, false)
	}
	dir, err := ws.openStagingRoute()
	if err != nil {
		return ws.openNearRoot(nearPath, false)
	}
	return ws.newNearRoot(nearPath, dir)
}

func (ws *Workspace) openStagingRoute() (platform.Dir, error) {
	route, err := os.ReadFile(filepath.Join(ws.Dir(), stagingRouteFile))
	if err != nil {
		return platform.Dir{}, err
	}
	return platform.OpenDir(string(route))
}

// RemoveRootDirectory deletes .stet-UID/id in parent, and .stet-UID itself unless another workspace uses it.
func RemoveRootDirectory(parent platform.Dir, id WorkspaceID) {
	nearDir, err := parent.OpenDir(getNearDirName())
	if err != nil {
		return
	}
	_ = RemoveAll(nearDir, string(id))
	nearDir.Close()
	_ = preserveMtime(parent, func() error { return parent.Rmdir(getNearDirName()) })
}

// listNearPaths returns a copy of ws.Near.
func (ws *Workspace) listNearPaths() []format.Path {
	ws.nearMu.Lock()
	defer ws.nearMu.Unlock()
	return slices.Clone(ws.Near)
}

// saveNearPaths sets ws.Near to paths, unless workspace.json cannot be written.
func (ws *Workspace) saveNearPaths(paths []format.Path) error {
	ws.nearMu.Lock()
	defer ws.nearMu.Unlock()
	previous := ws.Near
	ws.Near = paths
	err := ws.save()
	if err != nil {
		ws.Near = previous
	}
	return err
}
