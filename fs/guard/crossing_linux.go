package guard

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"stet/fs/intercept"
	"stet/platform"
	"stet/platform/pathutil"
)

// errOnMount means that a path is on a stet mount, which records its own changes.
var errOnMount = fmt.Errorf("the path is on a stet mount: %w", errPass)

// isResolved reports whether the location that comes with err is valid.
func isResolved(err error) bool { return err == nil || errors.Is(err, errOnMount) }

// decodeCrossing translates a rename or link with at least one path on a stet mount. Unless the server may perform the
// call, it returns errPass, and the kernel sends the call to the mount or fails it with EXDEV.
func (c *caller) decodeCrossing(kind intercept.CallKind, source, target location) error {
	mounted, other, direction := source, target, intercept.CrossingOut
	if !c.mounts.isStet(source.dev) {
		mounted, other, direction = target, source, intercept.CrossingIn
	}
	if c.mounts.isExempt(other.dev) || !c.isPlainCrossing(source, target) || !c.delegation.isAllowed(c.tid) {
		return errPass
	}
	var sourceErr, targetErr error
	c.call.Path, sourceErr = c.getUserPath(source)
	c.call.To, targetErr = c.getUserPath(target)
	if sourceErr != nil || targetErr != nil || c.mounts.isBackingDifferent(mounted.mount, c.call.Path, c.call.To) {
		return errPass
	}
	isExchange := c.call.Rename&platform.RenameExchange != 0
	if kind == intercept.CallRename && (direction == intercept.CrossingOut && isDirectoryInUse(source, c.call.Path) ||
		direction == intercept.CrossingIn && isExchange && isDirectoryInUse(target, c.call.To)) {
		return errPass
	}
	if kind == intercept.CallLink && !c.prepareLinkCheck(source, target) {
		return errPass
	}
	c.call.Kind, c.call.Crossing = kind, direction
	c.call.Mount, c.call.MountDevice = other.mount, mounted.dev
	if direction == intercept.CrossingIn {
		c.call.Parent = platform.FileID{Dev: source.dev, Ino: source.ino}
	}
	return nil
}

// isPlainCrossing reports whether two names and the rename flags describe the whole call, so that the server's call
// has the same result.
func (c *caller) isPlainCrossing(source, target location) bool {
	isMove := c.call.NeedsDirectory && c.call.Rename&platform.RenameExchange == 0
	hasTrailingSlash := source.hasTrailingSlash || target.hasTrailingSlash
	return source.name != "" && c.call.Rename&unix.RENAME_WHITEOUT == 0 && (isMove || !hasTrailingSlash)
}

// isBackingDifferent reports whether the stet mount with mountID is read-only or a bind mount of a subdirectory, or
// another mount is at or below one of paths. The backing shows neither.
func (m *mountTable) isBackingDifferent(mountID uint64, paths ...string) bool {
	return slices.ContainsFunc(m.current.Load().all, func(mount *mountinfo.Info) bool {
		if uint64(mount.ID) == mountID && (mount.Root != "/" || !strings.HasPrefix(mount.Options, "rw")) {
			return true
		}
		return slices.ContainsFunc(paths, func(path string) bool { return pathutil.IsWithin(mount.Mountpoint, path) })
	})
}

// isDirectoryInUse reports whether a process works in, or has open, the directory at p or one below it. The kernel's
// reference cannot follow a directory out of the mount: getcwd would fail, and ".." would lead to the old parent.
func isDirectoryInUse(p location, path string) bool {
	isDirectory := func(dir int, name string) bool {
		id, err := statIdentity(dir, name, unix.AT_SYMLINK_NOFOLLOW)
		return err == nil && id.mode.Kind() == platform.KindDir
	}
	isDirectoryUse := func(use platform.FileUse) bool {
		return use.Dev == p.dev && isDirectory(unix.AT_FDCWD, use.Path)
	}
	return isDirectory(p.dir, p.name) && slices.ContainsFunc(platform.ListFileUses(path), isDirectoryUse)
}
