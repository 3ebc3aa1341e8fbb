package store

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"stet/engine/format"
	"stet/platform"
)

// matchLevel ranks how well a workspace matches a directory. The highest one wins.
type matchLevel int

const (
	matchNone matchLevel = iota
	matchPath
	matchIdentity
	matchBoth
)

func (ws *Workspace) matchDirectory(root string, identity platform.FileID) matchLevel {
	isSameFile := identity != platform.FileID{} && format.IsSameFile(ws.Identity, identity)
	switch {
	case isSameFile && ws.Path() == root:
		return matchBoth
	case isSameFile && ws.wasMovedTo(root, identity):
		return matchIdentity
	case ws.Path() == root && (identity == platform.FileID{} || !ws.isSiblingOf(root)):
		return matchPath
	}
	return matchNone
}

// IsHistoryOf reports whether ws may be the history of the directory at root, which has the given identity.
func (ws *Workspace) IsHistoryOf(root string, identity platform.FileID) bool {
	return ws.matchDirectory(root, identity) != matchNone
}

// wasMovedTo reports whether the directory at root is the workspace after a move. It excludes a snapshot, whose
// identity differs only by device, and a later directory that reuses the inode number.
func (ws *Workspace) wasMovedTo(root string, identity platform.FileID) bool {
	if identity.Birth == 0 {
		return filepath.Dir(ws.Path()) == filepath.Dir(root) || filepath.Base(ws.Path()) == filepath.Base(root)
	}
	if ws.Identity.Dev == identity.Dev {
		return true
	}
	st, err := platform.StatPath(ws.Path())
	return errors.Is(err, os.ErrNotExist) || err == nil && !format.IsSameFile(st.ID, identity)
}

// isSiblingOf reports whether the workspace still exists under another name in the parent directory of root.
func (ws *Workspace) isSiblingOf(root string) bool {
	dir, err := platform.OpenDir(filepath.Dir(root))
	if err != nil {
		return false
	}
	defer dir.Close()
	names, _ := dir.Names()
	return ws.Identity.Birth != 0 && slices.ContainsFunc(names, func(name string) bool {
		st, err := dir.Stat(name)
		return err == nil && format.IsSameFile(st.ID, ws.Identity)
	})
}

// updateLocation sets the path and the identity of the workspace, unless identity is zero.
func (ws *Workspace) updateLocation(root string, identity platform.FileID) {
	if identity != (platform.FileID{}) && (ws.Path() != root || ws.Identity != identity) {
		ws.Root, ws.Identity = format.Text(root), identity
		ws.isMetadataStale = true
	}
}
