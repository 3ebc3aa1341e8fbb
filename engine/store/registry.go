package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/adrg/xdg"
	"github.com/gofrs/flock"

	"stet/engine/format"
	"stet/platform"
	"stet/platform/pathutil"
)

// ErrNoHistory reports that a directory has never been registered as a workspace.
var ErrNoHistory = errors.New("no history")

// ResolveHome returns the canonical path of the store's directory, which may not exist yet.
func ResolveHome() (string, error) {
	home := os.Getenv("STET_HOME")
	if home == "" {
		xdg.Reload()
		home = filepath.Join(xdg.DataHome, "stet")
	} else if rest, hasTilde := strings.CutPrefix(home, "~/"); hasTilde { // it was set without a shell
		userHome, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		home = filepath.Join(userHome, rest)
	}
	home, err := filepath.Abs(home)
	return pathutil.Canonical(home), err
}

// ListWorkspaces returns every workspace in the store at home. It continues past one that cannot be read.
func ListWorkspaces(home string) ([]*Workspace, error) {
	var workspaces []*Workspace
	err := visitWorkspaces(home, func(ws *Workspace, readErr error) error {
		if readErr == nil {
			workspaces = append(workspaces, ws)
		}
		return readErr
	})
	return workspaces, err
}

// visitWorkspaces calls visit with each result of readWorkspace, and joins its errors.
func visitWorkspaces(home string, visit func(*Workspace, error) error) error {
	entries, err := os.ReadDir(filepath.Join(home, workspacesDir))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		ws, readErr := readWorkspace(home, WorkspaceID(entry.Name()))
		if !errors.Is(readErr, os.ErrNotExist) {
			err = errors.Join(err, visit(ws, readErr))
		}
	}
	return err
}

// FindWorkspace returns the history of exactly the directory at root, or [ErrNoHistory]. It matches by identity first
// and then by path. identity is zero if the directory no longer exists.
func FindWorkspace(home, root string, identity platform.FileID) (*Workspace, error) {
	var best *Workspace
	var bestErr error
	bestMatch := matchNone
	compare := func(ws *Workspace, readErr error) error {
		if match := ws.matchDirectory(root, identity); match > bestMatch {
			best, bestErr, bestMatch = ws, readErr, match
		}
		return nil
	}
	hintedID, err := os.ReadFile(getHintPath(home, root))
	if err == nil {
		ws, err := readHintedWorkspace(home, WorkspaceID(hintedID), root, identity)
		if isNewerFormat(err) {
			return nil, err
		}
		_ = compare(ws, err)
	}
	if bestMatch != matchBoth {
		if err := visitWorkspaces(home, compare); err != nil && best == nil {
			return nil, fmt.Errorf("read the store: %w", err)
		}
	}
	switch {
	case best == nil:
		return nil, fmt.Errorf("%s: %w", root, ErrNoHistory)
	case bestErr != nil:
		return nil, bestErr
	}
	best.updateLocation(root, identity)
	return best, nil
}

// readHintedWorkspace is readWorkspace for the workspace id that was last seen at root. If only its workspace.json is
// damaged, it rebuilds that from root and identity.
func readHintedWorkspace(home string, id WorkspaceID, root string, identity platform.FileID) (*Workspace, error) {
	ws, err := readWorkspace(home, id)
	if err == nil || isNewerFormat(err) || !format.IsValidID(string(id)) {
		return ws, err
	}
	_, statErr := os.Stat(filepath.Join(ws.Dir(), ManifestsDir))
	if statErr != nil {
		return ws, err
	}
	ws = newWorkspace(home, root, identity)
	ws.ID = id
	return ws, nil
}

func isNewerFormat(err error) bool {
	_, isNewer := errors.AsType[*format.VersionError](err)
	return isNewer
}

// RegisterWorkspace is [FindWorkspace], but creates the history if there is none, and saves its current location.
func RegisterWorkspace(home, root string, identity platform.FileID) (*Workspace, error) {
	ws, err := FindWorkspace(home, root, identity)
	if err == nil && !ws.isMetadataStale {
		return ws, nil
	}
	if err := createHome(home); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(home, lockFile))
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer func() { _ = lock.Unlock() }()
	ws, err = FindWorkspace(home, root, identity)
	if errors.Is(err, ErrNoHistory) {
		ws = newWorkspace(home, root, identity)
		err = ws.createDir()
	}
	if err != nil {
		return nil, err
	}
	return ws, ws.save()
}

// createDir assigns ws an unused ID, and creates its directory.
func (ws *Workspace) createDir() error {
	for {
		ws.ID = WorkspaceID(format.NewID())
		if err := os.Mkdir(ws.Dir(), 0o700); !errors.Is(err, os.ErrExist) {
			return err
		}
	}
}

// createHome creates the store at home, and sets its mode to 0700 unless it also holds other files.
func createHome(home string) error {
	if err := os.MkdirAll(filepath.Join(home, workspacesDir), 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(home)
	storeNames := []string{workspacesDir, pathsDir, reserveDir, lockFile}
	isForeign := func(entry os.DirEntry) bool { return !slices.Contains(storeNames, entry.Name()) }
	if err != nil || slices.ContainsFunc(entries, isForeign) {
		return err
	}
	// This fails on another user's volume. The subdirectories are private in any case.
	parent, err := platform.OpenDir(filepath.Dir(home))
	if err == nil {
		_ = parent.Chmod(filepath.Base(home), 0o700)
		parent.Close()
	}
	return nil
}
