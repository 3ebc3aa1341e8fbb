//go:build unix && cgofuse

package cgofuse

import (
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"stet/fs/intercept"
	"stet/platform"
)

func buildHostOptions(options intercept.MountOptions) ([]string, error) {
	syscall.Umask(0) // the caller's umask is already applied
	all := []string{
		"fsname=" + options.Source, "default_permissions", "use_ino",
		"entry_timeout=0", "negative_timeout=0", "attr_timeout=0",
		// Otherwise libfuse would rename a file that is removed while open, and stop serving it without a path.
		"hard_remove", "nopath",
	}
	if AllowOther() {
		all = append(all, "allow_other")
	}
	return append(all, getSystemOptions()...), nil
}

// AllowOther reports whether a mount by this user admits other users.
func AllowOther() bool { return os.Geteuid() == 0 }

// Clear removes a mount whose server has died.
func Clear(point string) error { return platform.Unmount(point, true) }

// listHostPoints returns the forms of point to try, in order.
func listHostPoints(point string) []string { return []string{point} }

func (m *mount) isMounted() bool {
	table, _ := platform.Mounts()
	return slices.ContainsFunc(table, func(e platform.MountEntry) bool {
		// macOS reports the mount point in its on-disk case.
		return e.Point == m.point || runtime.GOOS == "darwin" && strings.EqualFold(e.Point, m.point)
	})
}

func (m *mount) Unmount(force bool) error {
	err := platform.Unmount(m.point, force)
	if err == nil && !force {
		return m.waitForHostExit()
	}
	return err
}
