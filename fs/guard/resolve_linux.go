package guard

import (
	"errors"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"stet/platform"
)

// identity is the part of a file's status that the kernel knows without asking the filesystem.
type identity struct {
	mount, dev, ino uint64
	linkCount       uint32
	mode            platform.Mode
}

func statIdentity(dir int, path string, flags int) (identity, error) {
	const mask = unix.STATX_TYPE | unix.STATX_MODE | unix.STATX_INO | unix.STATX_NLINK | unix.STATX_MNT_ID
	var status unix.Statx_t
	flags |= unix.AT_EMPTY_PATH | unix.AT_STATX_DONT_SYNC | unix.AT_NO_AUTOMOUNT
	err := retryOnEINTR(func() error { return unix.Statx(dir, path, flags, mask, &status) })
	device := unix.Mkdev(status.Dev_major, status.Dev_minor)
	return identity{status.Mnt_id, device, status.Ino, status.Nlink, platform.Mode(status.Mode)}, err
}

// readBirthTime returns [platform.FileID.Birth] of the file that path leads to.
func readBirthTime(path string) int64 {
	var status unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_BTIME, &status) != nil || status.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return status.Btime.Sec*1e9 + int64(status.Btime.Nsec)
}

func (a identity) isSameFile(b identity) bool { return a.dev == b.dev && a.ino == b.ino }

// kindAbsent is the kind of a location at which no file exists.
const kindAbsent platform.Kind = ""

// location is the result of resolving a path: a name in a directory, or a file itself if name is empty.
type location struct {
	identity                // of the directory, or of the file itself
	procLink         string // a link in /proc to that directory or file
	dir              int    // the directory's descriptor; only findEntry sets it
	name             string
	hasTrailingSlash bool          // the name was followed by a slash
	kind             platform.Kind // of the file; only findFile sets it
}

const ownDescriptorsPath = "/proc/self/fd/"

func getOwnDescriptorLink(fd int) string { return ownDescriptorsPath + strconv.Itoa(fd) }

// locateLinkTarget returns the location of the target of link, a link in /proc.
func (c *caller) locateLinkTarget(link string) (location, error) {
	id, err := c.statProcLink(link, 0)
	return location{identity: id, procLink: link, kind: id.mode.Kind()}, err
}

// locateDescriptor returns the location of fd, a descriptor of this process.
func locateDescriptor(fd int) (location, error) {
	id, err := statIdentity(fd, "", 0)
	return location{identity: id, procLink: getOwnDescriptorLink(fd), kind: id.mode.Kind()}, err
}

// rejectExempt returns errPass or errOnMount if p is on an exempt filesystem, and otherwise its arguments.
func (c *caller) rejectExempt(p location, err error) (location, error) {
	if err == nil && c.mounts.isExempt(p.dev) {
		err = errPass
		if c.mounts.isStet(p.dev) {
			err = errOnMount
		}
	}
	return p, err
}

// findEntry finds the directory that holds an operand's last name.
func (c *caller) findEntry(o operand) (location, error) {
	text, err := c.readPath(o.addr)
	if err != nil {
		return location{}, err
	}
	return c.findEntryAt(o, text)
}

func (c *caller) findEntryAt(o operand, text string) (p location, err error) {
	trimmed := strings.TrimRight(text, "/")
	parent, name := path.Split(trimmed)
	if !isOrdinaryName(name) {
		return p, errPass // the kernel neither creates nor removes these
	}
	dir, err := c.openDirectory(o, parent)
	if err != nil {
		return p, err
	}
	p, err = locateDescriptor(dir)
	if err == nil && p.kind != platform.KindDir {
		return p, unix.ENOTDIR
	}
	p.dir, p.name, p.hasTrailingSlash = dir, name, trimmed != text
	return c.rejectExempt(p, err)
}

func isOrdinaryName(name string) bool { return name != "" && name != "." && name != ".." }

// findFile finds the file that o refers to, or where it would be created.
func (c *caller) findFile(o operand, follow bool) (location, error) {
	text, err := c.readPath(o.addr)
	if err != nil {
		return location{}, err
	}
	// These fail in ways that depend on the call.
	c.call.KernelErrno = c.call.KernelErrno || text == "" || strings.HasSuffix(text, "/")
	if text == "" {
		return c.rejectExempt(c.locateLinkTarget(c.getDescriptorLink(o.dir)))
	}
	if parent, name := path.Split(text); isOrdinaryName(name) {
		dir, err := c.openDirectory(o, parent)
		if err != nil {
			return location{}, err
		}
		if p, err := c.statEntry(dir, name); err != nil || p.kind != platform.KindSymlink || !follow {
			return c.rejectExempt(p, err)
		}
	}
	dir, name, err := c.walkPath(o, text)
	if err != nil {
		return location{}, err
	}
	return c.rejectExempt(c.statEntry(dir, name))
}

// statEntry returns the location of name in dir, or that of dir itself if name is empty.
func (c *caller) statEntry(dir int, name string) (location, error) {
	p, err := locateDescriptor(dir)
	if err != nil || name == "" {
		return p, err
	}
	file, err := statIdentity(dir, name, unix.AT_SYMLINK_NOFOLLOW)
	switch {
	case errors.Is(err, unix.ENOENT):
		p.name, p.kind = name, kindAbsent
		return p, nil
	case err != nil || file.mount == p.mount:
		p.name, p.kind = name, file.mode.Kind()
		return p, err
	}
	// The name is a mount point, and the mounted file may have another path.
	fd, err := c.openPath(dir, name, unix.O_NOFOLLOW)
	if err != nil {
		return p, err
	}
	return locateDescriptor(fd)
}

// getRoot returns the directory where an operand's absolute paths start.
func (o operand) getRoot() int {
	if o.isRoot {
		return o.dir
	}
	return atRoot
}

// openStartDirectory opens the directory where a path starts.
func (c *caller) openStartDirectory(o operand, text string) (int, error) {
	start := o.dir
	if path.IsAbs(text) {
		start = o.getRoot()
	}
	dir, err := c.openCallerDirectory(start)
	c.call.KernelErrno = c.call.KernelErrno || err != nil // EBADF, most likely
	return dir, err
}

// openDirectory opens the directory at a path that is empty or ends in a slash.
func (c *caller) openDirectory(o operand, text string) (int, error) {
	start, err := c.openStartDirectory(o, text)
	rest := strings.TrimLeft(text, "/")
	if err != nil || rest == "" || rest == "./" {
		return start, err
	}
	// A path that has no symlink and stays below its start directory resolves identically for every process.
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_BENEATH}
	dir, err := c.trackDescriptor(func() (int, error) { return unix.Openat2(start, rest, &how) })
	if err != nil && !errors.Is(err, unix.ENOENT) {
		dir, _, err = c.walkPath(o, text)
	}
	return dir, err
}
