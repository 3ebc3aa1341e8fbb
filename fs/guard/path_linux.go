package guard

import (
	"errors"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"stet/platform"
	"stet/platform/pathutil"
)

// getUserPath returns the absolute path of p in the user's mount namespace.
func (c *caller) getUserPath(p location) (string, error) {
	text, err := c.readLinkTarget(p.procLink)
	switch {
	case errors.Is(err, unix.ENOENT): // the caller has been killed
		return "", errPass
	case err != nil:
		return "", errUnseen
	case !path.IsAbs(text): // a pipe, a socket
		return "", errPass
	case strings.HasSuffix(text, " (deleted)") && isUnlinked(p):
		if p.name != "" { // the path may lead to a new directory by the time that the kernel follows it
			return "", unix.ENOENT
		}
		return "", errPass
	case strings.HasSuffix(text, " (deleted)") || !c.mounts.isUnmoved(p.mount, text):
		text, err = c.findOutsidePath(p, text)
		if err != nil {
			return "", err
		}
	}
	return path.Join(text, p.name), nil
}

// isUnlinked reports whether the file or directory of p has no link left.
func isUnlinked(p location) bool {
	now, err := statIdentity(unix.AT_FDCWD, p.procLink, 0)
	return err != nil || now.linkCount == 0
}

// readLinkTarget returns the path of the target of link, a link in /proc, in the mount namespace that contains it.
func (c *caller) readLinkTarget(link string) (string, error) {
	var components []string
	for dir := -1; ; {
		text, err := c.readProcLink(link)
		if !errors.Is(err, unix.ENAMETOOLONG) {
			for _, name := range slices.Backward(components) {
				text += "/" + name
			}
			return text, err
		}
		// Past PATH_MAX the link cannot be read, but a directory's parent lists its name.
		child, err := statIdentity(unix.AT_FDCWD, link, 0)
		if err == nil && dir < 0 {
			dir, err = c.openPath(unix.AT_FDCWD, link, 0)
		}
		if err == nil {
			dir, err = c.descend(dir, "..", 0)
		}
		if err != nil {
			return "", err
		}
		name, err := findChildName(dir, child)
		if err != nil {
			return "", err
		}
		components, link = append(components, name), getOwnDescriptorLink(dir)
	}
}

// findChildName returns the name of the subdirectory child in the directory parent.
func findChildName(parent int, child identity) (string, error) {
	entries, err := os.ReadDir(getOwnDescriptorLink(parent))
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		if id, err := statIdentity(parent, entry.Name(), unix.AT_SYMLINK_NOFOLLOW); err == nil && id.isSameFile(child) {
			return entry.Name(), nil
		}
	}
	return "", errors.Join(errUnseen, err)
}

// findOutsidePath finds the user's path for a file that the caller reaches through
// a mount that is newer than the run, such as a sandbox's own.
func (c *caller) findOutsidePath(p location, callerPath string) (string, error) {
	var fs unix.Statfs_t
	if unix.Statfs(p.procLink, &fs) == nil && fs.Flags&unix.ST_RDONLY != 0 {
		return "", errPass // the kernel returns EROFS
	}
	// Sandboxes mostly bind a directory to its own path. A bind mount in the
	// user's own namespace is different: its path may be gone when the command exits.
	if id, same := isPathOf(callerPath, p.identity); same && id.mount != p.mount {
		return callerPath, nil
	}
	candidates, shared := c.listAlternatePaths(p, callerPath)
	for _, candidate := range append(candidates, callerPath) {
		if _, same := isPathOf(candidate, p.identity); same {
			return candidate, nil
		}
	}
	if shared {
		return "", errUnseen
	}
	return "", errPass
}

// listAlternatePaths lists the paths under which the user's mounts may show a file,
// and reports whether its filesystem is mounted in the user's namespace.
func (c *caller) listAlternatePaths(p location, callerPath string) (names []string, shared bool) {
	table, err := readMounts(c.getProcPath("mountinfo"))
	if err != nil {
		return nil, true
	}
	known := c.mounts.listAll()
	i := slices.IndexFunc(table, func(m *mountinfo.Info) bool { return uint64(m.ID) == p.mount })
	if i < 0 {
		return nil, slices.ContainsFunc(known, func(m *mountinfo.Info) bool { return getDevice(m) == p.dev })
	}
	// The caller's table gives mount points from its root directory, which a chroot moves.
	root, _ := c.readLinkTarget(c.getProcPath("root"))
	inFilesystem, found := pathutil.Rebase(callerPath, path.Join(root, table[i].Mountpoint), table[i].Root)
	// A sandbox's own tmpfs may have the device number of a filesystem that has been unmounted during the run.
	if table[i].FSType == "tmpfs" {
		known = c.mounts.current.Load().all
	}
	for _, m := range known {
		if getDevice(m) != getDevice(table[i]) {
			continue
		}
		shared = true
		if name, isVisible := pathutil.Rebase(inFilesystem, m.Root, m.Mountpoint); found && isVisible {
			names = append(names, name)
		}
	}
	return names, shared
}

// isPathOf reports whether text, a path of any length, names file in this process's namespace without passing a
// symlink.
func isPathOf(text string, file identity) (identity, bool) {
	dir, err := platform.OpenDir("/")
	if err != nil {
		return identity{}, false
	}
	defer dir.Close()
	parent, name := path.Split(text)
	if parent != "/" {
		dir, err = dir.OpenDescendant(strings.Trim(parent, "/"))
		if err != nil {
			return identity{}, false
		}
		defer dir.Close()
	}
	id, err := statIdentity(dir.Fd(), name, unix.AT_SYMLINK_NOFOLLOW)
	return id, err == nil && id.isSameFile(file)
}
