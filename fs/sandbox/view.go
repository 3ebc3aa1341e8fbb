// Package sandbox decides which of the server's paths a client in another mount namespace can read or write,
// so that the server does nothing for a sandboxed process that the process could not do itself.
//
// It reads only mount tables, since the server must not send requests to its own mount.
// It may import platform.
package sandbox

import (
	"errors"
	"fmt"
	"iter"
	"path"
	"slices"

	"stet/platform"
	"stet/platform/pathutil"
)

// ErrDenied is wrapped by every error of a [View]'s checks.
var ErrDenied = errors.New("the sandbox denies access")

var (
	errHidden     = fmt.Errorf("%w: the path is not visible in it", ErrDenied)
	errReadOnly   = fmt.Errorf("%w: the path is read-only in it", ErrDenied)
	errMountPoint = fmt.Errorf("%w: the path is or contains one of its mount points", ErrDenied)
)

// Workspace describes the server's workspace.
type Workspace struct {
	Root     string
	MountDev uint64 // the device of its FUSE mount, or 0 if it is not mounted
}

// View compares a client's mount table with the server's. Its methods take canonical absolute paths as the
// server sees them, and are safe for concurrent use.
type View struct {
	workspace      Workspace
	server, client *mountTree
}

// NewView returns the view of a process whose mount table is clientMounts.
func NewView(workspace Workspace, serverMounts, clientMounts []platform.MountEntry) *View {
	// The server reaches the workspace underneath its mount.
	backingMounts := slices.DeleteFunc(slices.Clone(serverMounts), func(entry platform.MountEntry) bool {
		return entry.Dev == workspace.MountDev
	})
	return &View{workspace, newMountTree(backingMounts), newMountTree(clientMounts)}
}

// CheckRead fails unless the client can reach the file at serverPath.
func (v *View) CheckRead(serverPath string) error {
	return v.check(serverPath, func(*mount, string) error { return nil })
}

// CheckModify fails unless the client can change the file at serverPath in place.
func (v *View) CheckModify(serverPath string) error {
	return v.check(serverPath, func(m *mount, _ string) error {
		if m.ReadOnly {
			return errReadOnly
		}
		return nil
	})
}

// CheckReplace fails unless the client can create, remove or rename serverPath and everything below it.
func (v *View) CheckReplace(serverPath string) error {
	return v.check(serverPath, func(m *mount, clientPath string) error {
		switch {
		case m.ReadOnly:
			return errReadOnly
		case m.hasMountPointWithin(clientPath):
			return errMountPoint
		}
		return nil
	})
}

// check succeeds if checkMount does for one of the client's paths to the file at serverPath.
func (v *View) check(serverPath string, checkMount func(m *mount, clientPath string) error) error {
	err := errHidden
	for location := range v.locate(serverPath) {
		for m, clientPath := range v.client.findPaths(location) {
			err = checkMount(m, clientPath)
			if err == nil {
				return nil
			}
		}
	}
	return err
}

// locate yields the locations of serverPath: on the workspace's mount, and on the filesystem that stores it.
func (v *View) locate(serverPath string) iter.Seq[fileLocation] {
	return func(yield func(fileLocation) bool) {
		relativePath, inWorkspace := pathutil.Relative(serverPath, v.workspace.Root, false)
		if inWorkspace && !yield(fileLocation{v.workspace.MountDev, path.Join("/", relativePath)}) {
			return
		}
		if m := v.server.resolve(serverPath); m != nil {
			relativePath, _ := pathutil.Relative(serverPath, m.Point, false)
			yield(fileLocation{m.Dev, path.Join(m.Root, relativePath)})
		}
	}
}
