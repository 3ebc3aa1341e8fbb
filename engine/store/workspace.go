package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/goccy/go-json"

	"stet/engine/format"
	"stet/platform"
)

// The names in the store's home, and in a workspace's directory.
const (
	workspacesDir = "workspaces"
	pathsDir      = "paths" // a cache: which workspace was last seen at a path
	lockFile      = "lock"
	workspaceFile = "workspace.json"
)

// WorkspaceID identifies a workspace in the store.
type WorkspaceID string

// Workspace is one workspace's part of the store.
type Workspace struct {
	Format   int             `json:"format"`
	Root     format.Text     `json:"path"` // the last known path
	Identity platform.FileID `json:"identity"`
	Near     []format.Path   `json:"near,omitempty"` // each .stet-UID directory that it has used

	ID   WorkspaceID `json:"-"`
	Home string      `json:"-"`

	nearMu          sync.Mutex // guards Near while the roots are open
	isMetadataStale bool       // workspace.json is out of date

	// These are set while this process has the workspace open for writing.
	openRoots atomic.Pointer[RootSet]
	openStats atomic.Pointer[StatsCache]
}

// newWorkspace returns a workspace without an ID, whose workspace.json is still to be written.
func newWorkspace(home, root string, identity platform.FileID) *Workspace {
	return &Workspace{
		Format: format.CurrentVersion, Root: format.Text(root), Identity: identity, Home: home, isMetadataStale: true,
	}
}

// Path returns the path of the workspace's directory.
func (ws *Workspace) Path() string { return string(ws.Root) }

// Dir returns the directory in the store that holds the workspace's manifests, lock and socket.
func (ws *Workspace) Dir() string { return filepath.Join(ws.Home, workspacesDir, string(ws.ID)) }

// LockPath returns the file that the workspace's writer keeps locked.
func (ws *Workspace) LockPath() string { return filepath.Join(ws.Dir(), lockFile) }

// OpenWorkspace opens the workspace id in the store at home.
func OpenWorkspace(home string, id WorkspaceID) (*Workspace, error) {
	ws, err := readWorkspace(home, id)
	if err != nil {
		return nil, err
	}
	return ws, nil
}

// readWorkspace is OpenWorkspace, but also returns the fields that it could read if it fails.
func readWorkspace(home string, id WorkspaceID) (*Workspace, error) {
	ws := &Workspace{ID: id, Home: home}
	if !format.IsValidID(string(id)) {
		return ws, fmt.Errorf("%q is not the ID of a workspace: %w", id, os.ErrNotExist)
	}
	file := filepath.Join(ws.Dir(), workspaceFile)
	data, err := os.ReadFile(file)
	if err != nil {
		return ws, err
	}
	err = json.Unmarshal(data, ws)
	switch {
	case ws.Format > format.CurrentVersion:
		return ws, &format.VersionError{File: file, Format: ws.Format}
	case err != nil || ws.Root == "":
		return ws, fmt.Errorf("%s is damaged; run `stet verify` in that workspace to write it again", file)
	}
	ws.Near = slices.DeleteFunc(ws.Near, func(path format.Path) bool {
		return !path.IsValid() || !path.IsExternal() && path.Parent() != "."
	})
	return ws, nil
}

// save writes workspace.json, atomically.
func (ws *Workspace) save() error {
	data, err := json.Marshal(ws)
	if err != nil {
		return err
	}
	data = append(data, '\n')
	dir, err := platform.OpenDir(ws.Dir())
	if err != nil {
		return err
	}
	defer dir.Close()
	temporaryName := workspaceFile + "." + format.NewID() + PartSuffix
	err = ws.WithReserve(FloorRecovery, func() error { return WriteFile(dir, temporaryName, data) })
	if err == nil {
		err = syncFile(dir, temporaryName)
	}
	if err == nil {
		err = dir.Rename(temporaryName, dir, workspaceFile, 0)
	}
	if err != nil {
		return errors.Join(err, IgnoreNotExist(dir.Unlink(temporaryName)))
	}
	ws.isMetadataStale = false
	hintPath := getHintPath(ws.Home, ws.Path())
	if os.MkdirAll(filepath.Dir(hintPath), 0o700) == nil {
		_ = os.WriteFile(hintPath, []byte(ws.ID), 0o600)
	}
	return dir.Sync()
}

// getHintPath returns the file that holds the ID of the workspace that was last seen at root.
func getHintPath(home, root string) string { return filepath.Join(home, pathsDir, HashPath(root)) }
