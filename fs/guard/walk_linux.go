package guard

import (
	"errors"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	maxSymlinks = 40 // the kernel's limit for one path
	procRootIno = 1
)

// walkPath resolves text one component at a time, as the kernel will for the caller. It returns a directory and a name
// that is not a symlink and may not exist, or the file itself and an empty name.
func (c *caller) walkPath(o operand, text string) (dir int, name string, err error) {
	dir, err = c.openStartDirectory(o, text)
	if err != nil {
		return -1, "", err
	}
	for links, more := 0, true; more && err == nil; {
		name, text, more = strings.Cut(text, "/")
		if !isOrdinaryName(name) {
			if name == ".." {
				dir, err = c.openParent(o, dir)
			}
			continue
		}
		var target string
		target, err = c.readlink(dir, name)
		switch notLink := errors.Is(err, unix.EINVAL); {
		case !more && (notLink || errors.Is(err, unix.ENOENT)):
			return dir, name, nil
		case notLink:
			dir, err = c.descend(dir, name, unix.O_NOFOLLOW|unix.O_DIRECTORY)
			continue
		case links == maxSymlinks:
			return -1, "", unix.ELOOP
		}
		links++
		link, isMagic := c.resolveMagicLink(dir, name)
		if isMagic {
			c.call.KernelErrno = true // the caller's /proc may number processes differently
			dir, err = c.descend(dir, link, 0)
			continue
		}
		if err == nil {
			c.noteSymlink(dir, name)
		}
		if err == nil && path.IsAbs(target) {
			dir, err = c.openStartDirectory(o, target)
		}
		if more {
			target += "/" + text
		}
		text, more = target, true
	}
	return dir, "", err
}

// noteSymlink adds a symlink on the call's path to those that must stay as they are while the call is pending.
func (c *caller) noteSymlink(dir int, name string) {
	p, err := c.rejectExempt(locateDescriptor(dir))
	if err != nil {
		return
	}
	p.name = name
	if symlink, err := c.getUserPath(p); err == nil {
		c.call.Symlinks = append(c.call.Symlinks, symlink)
	}
}

// openParent opens ".." of dir, which is dir itself at the caller's root.
func (c *caller) openParent(o operand, dir int) (int, error) {
	current, err := statIdentity(dir, "", 0)
	if err != nil {
		return -1, err
	}
	root, err := statIdentity(unix.AT_FDCWD, c.getDescriptorLink(o.getRoot()), 0)
	if err != nil || current.isSameFile(root) && current.mount == root.mount {
		return dir, err
	}
	return c.descend(dir, "..", 0)
}

// resolveMagicLink reports whether name in dir is a link in /proc whose text is not its target for the caller, and
// returns the path to open instead.
func (c *caller) resolveMagicLink(dir int, name string) (string, bool) {
	var fs unix.Statfs_t
	current, err := statIdentity(dir, "", 0)
	if err != nil || c.mounts.isStet(current.dev) || unix.Fstatfs(dir, &fs) != nil || fs.Type != unix.PROC_SUPER_MAGIC {
		return "", false
	}
	if current.ino != procRootIno {
		return name, true
	}
	return c.getProcPath(""), name == "self" || name == "thread-self"
}

func (c *caller) readlink(dir int, name string) (string, error) {
	var n int
	err := retryOnEINTR(func() (err error) {
		n, err = unix.Readlinkat(dir, name, c.buf[:])
		return err
	})
	if err != nil {
		return "", err
	}
	return string(c.buf[:n]), nil
}
