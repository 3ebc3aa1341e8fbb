package workspace

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"stet/fs/frontend"
	"stet/platform"
	"stet/platform/pathutil"
	"stet/policy"
)

// CheckMountable fails if a new mount of the workspace at point would be impossible or unsafe.
func (l *Location) CheckMountable(point string) error {
	_, err := l.InspectMountPoint(point)
	return err
}

// InspectMountPoint is [Location.CheckMountable], and also returns the processes that would be underneath the mount.
func (l *Location) InspectMountPoint(point string) (Processes, error) {
	if err := l.checkMountPoint(point); err != nil {
		return nil, err
	}
	references := platform.ListFileUses(l.Root)
	if writers := selectDatabaseWriters(references); len(writers) > 0 {
		return nil, fmt.Errorf("%s has the database %s open, and sharing it with a mount could corrupt it",
			writers[:1], writers[0].Path)
	}
	return selectProcesses(references, func(platform.FileUse) bool { return true }), nil
}

func (l *Location) checkMountPoint(point string) error {
	if point == l.Root && l.ContainsStore() {
		return fmt.Errorf("%s contains the store, so it is not mounted over", l.Root)
	}
	if pathutil.IsWithin(point, "/proc") || pathutil.IsWithin(point, "/sys") || point == "/dev" {
		return fmt.Errorf("%s belongs to the kernel, so it is not mounted over", point)
	}
	if err := l.checkRepositoryRoot(point); err != nil {
		return err
	}
	if err := frontend.CheckAvailable(); err != nil {
		return err
	}
	table, _ := ReadSystemMounts()
	inner := table.findNewest(func(mount MountInfo) bool {
		return mount.Point != point && pathutil.IsWithin(mount.Point, point)
	})
	if inner != nil {
		return fmt.Errorf("another workspace is mounted inside, at %s", inner.Point)
	}
	return nil
}

// checkRepositoryRoot fails for a mount over a subdirectory of a git repository, because git does not search for its
// repository across a mount point. It ignores a repository that contains the store, which cannot be mounted over.
func (l *Location) checkRepositoryRoot(point string) error {
	repository := Location{Home: l.Home, Root: findGitRoot(point)}
	if point != l.Root || repository.Root == "" || repository.Root == point || repository.ContainsStore() {
		return nil
	}
	return fmt.Errorf("%s is inside the git repository %s, which git could not find from a mount there; "+
		"run `stet mount %s`", point, repository.Root, policy.Quote(repository.Root))
}

// RunMountPoint returns the mount point for a run that mounts the workspace. A view has the same path in every
// run, because agents key their history and memory by directory.
func (l *Location) RunMountPoint() string {
	if platform.CanMountOverDirectory {
		return l.Root
	}
	return getViewPath(l.Root)
}

func getViewPath(root string) string {
	digest := sha256.Sum256([]byte(root))
	name := strings.Trim(filepath.Base(root), pathutil.Separator)
	return filepath.Join(os.TempDir(), fmt.Sprintf("stet-%s-%x", name, digest[:4]))
}
