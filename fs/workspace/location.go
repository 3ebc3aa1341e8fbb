package workspace

import (
	"errors"
	"fmt"

	"stet/engine/store"
	"stet/platform"
	"stet/platform/pathutil"
)

// Location is a directory and the workspace that contains it.
type Location struct {
	Home      string           // the store
	Dir       string           // the requested directory, canonical
	Root      string           // the workspace, canonical
	Workspace *store.Workspace // nil if it has no history yet
	Mount     *MountInfo       // nil if it is not mounted
	IsMissing bool             // Root no longer exists
}

// Register creates the workspace's history if it has none.
func (l *Location) Register() error {
	if l.Mount != nil || l.IsMissing {
		return nil
	}
	stat, err := platform.StatPath(l.Root)
	// Another command may have mounted Root since it was located, and a mount's file ID is not the workspace's.
	table, _ := ReadSystemMounts()
	mount := table.findNewest(func(mount MountInfo) bool { return mount.Point == l.Root })
	if mount != nil {
		l.Mount = mount
		l.Workspace, err = mount.OpenWorkspace()
		return err
	}
	if err != nil {
		return err
	}
	l.Workspace, err = store.RegisterWorkspace(l.Home, l.Root, stat.ID)
	if err != nil {
		return fmt.Errorf("cannot write the store at %s: %w; set STET_HOME to a directory of your own", l.Home, err)
	}
	return nil
}

// History returns the workspace's history, or an error that wraps [engine.ErrNoHistory].
func (l *Location) History() (*store.Workspace, error) {
	if l.Workspace == nil {
		return nil, fmt.Errorf("%s has %w: stet has not covered it yet; "+
			"`stet status --everywhere` lists the workspaces that have one", l.Root, store.ErrNoHistory)
	}
	return l.Workspace, nil
}

// setRoot sets Root, and the history and the mount of that directory if it has them.
func (l *Location) setRoot(root string, table MountTable) error {
	stat, statErr := platform.StatPath(root)
	l.Root = root
	l.IsMissing = statErr != nil || stat.Kind() != platform.KindDir
	ws, err := store.FindWorkspace(l.Home, root, stat.ID)
	if errors.Is(err, store.ErrNoHistory) {
		return nil
	}
	if err != nil {
		return err
	}
	l.Workspace = ws
	l.Mount = table.Find(ws)
	return nil
}

// ContainsStore reports whether the store is inside the workspace.
func (l *Location) ContainsStore() bool {
	return pathutil.IsWithin(l.Home, l.Root) || pathutil.IsWithin(pathutil.Canonical(l.Home), l.Root)
}

// CheckOutsideStore fails if the workspace is inside the store.
func (l *Location) CheckOutsideStore() error {
	if pathutil.IsWithin(l.Root, pathutil.Canonical(l.Home)) {
		return fmt.Errorf("%s is inside the store; go to a project's directory, or point STET_HOME elsewhere", l.Root)
	}
	return nil
}
