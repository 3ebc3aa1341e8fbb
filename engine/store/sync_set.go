package store

import (
	"errors"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"

	"stet/platform"
	"stet/platform/failpoint"
)

// maxSyncListLength is the most files, or directories, that are synced one by one. Above it, one sync of the
// filesystem is cheaper.
const maxSyncListLength = 64

// maxConcurrentSyncs bounds the syncs in flight. A filesystem commits concurrent ones together.
const maxConcurrentSyncs = 16

const stepSync failpoint.Name = "maintenance.sync"

// SyncList holds the paths in one object root that must become durable. They are relative to the root.
type SyncList struct {
	Files, Dirs    []string
	SyncFilesystem bool // replaces Files and Dirs
}

// AddFile adds the file at relativePath.
func (l *SyncList) AddFile(relativePath string) { l.Files = l.appendPath(l.Files, relativePath) }

// AddDir adds the directory at relativePath.
func (l *SyncList) AddDir(relativePath string) { l.Dirs = l.appendPath(l.Dirs, relativePath) }

func (l *SyncList) appendPath(paths []string, relativePath string) []string {
	if l.SyncFilesystem || slices.Contains(paths, relativePath) {
		return paths
	}
	l.SyncFilesystem = len(paths) >= maxSyncListLength
	return append(paths, relativePath)
}

func (l *SyncList) sync(root *ObjectRoot) error {
	if l.SyncFilesystem {
		return root.Dir.SyncFilesystem()
	}
	var group errgroup.Group
	group.SetLimit(maxConcurrentSyncs)
	for _, file := range l.Files {
		syncInParent := func(parent platform.Dir) error { return syncFile(parent, path.Base(file)) }
		group.Go(func() error { return root.WithSubdir(path.Dir(file), syncInParent) })
	}
	for _, dir := range l.Dirs {
		group.Go(func() error { return root.WithSubdir(dir, platform.Dir.Sync) })
	}
	return group.Wait()
}

// SyncSet holds a SyncList for each object root.
type SyncSet map[*ObjectRoot]*SyncList

// ForRoot returns the list of root, and creates it if it is missing.
func (s SyncSet) ForRoot(root *ObjectRoot) *SyncList {
	if s[root] == nil {
		s[root] = &SyncList{}
	}
	return s[root]
}

// NeedsFilesystemSync reports whether Sync would sync a whole filesystem.
func (s SyncSet) NeedsFilesystemSync() bool {
	for _, list := range s {
		if list.SyncFilesystem {
			return true
		}
	}
	return false
}

// Merge adds the paths of other.
func (s SyncSet) Merge(other SyncSet) {
	for root, source := range other {
		destination := s.ForRoot(root)
		destination.SyncFilesystem = destination.SyncFilesystem || source.SyncFilesystem
		for _, file := range source.Files {
			destination.AddFile(file)
		}
		for _, dir := range source.Dirs {
			destination.AddDir(dir)
		}
	}
}

// Sync makes every path durable. It skips those that no longer exist.
func (s SyncSet) Sync() error {
	return failpoint.Run(stepSync, func() (err error) {
		for root, list := range s {
			err = errors.Join(err, list.sync(root))
		}
		return err
	})
}
