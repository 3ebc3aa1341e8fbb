package platform

import (
	"golang.org/x/sys/unix"
)

// Xattrs returns the extended attributes of name that the caller may read.
func (d Dir) Xattrs(name string) ([]Xattr, error) {
	if name == "." {
		name = "" // unlike a lookup of ".", this needs no search permission
	}
	return readPathXattrs(d.ShortPath(name))
}

// SetXattr sets one extended attribute.
func (d Dir) SetXattr(name string, x Xattr) error {
	return unix.Lsetxattr(d.ShortPath(name), x.Name, x.Value, 0)
}

// RemoveXattr removes one extended attribute.
func (d Dir) RemoveXattr(name, attr string) error { return unix.Lremovexattr(d.ShortPath(name), attr) }

const errNoXattr = unix.ENODATA
