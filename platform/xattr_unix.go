//go:build unix

package platform

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"
)

// Xattrs returns the extended attributes that the caller may read.
func (f File) Xattrs() ([]Xattr, error) {
	return readXattrs(
		func(buf []byte) (int, error) { return unix.Flistxattr(f.fd, buf) },
		func(attr string, buf []byte) (int, error) { return unix.Fgetxattr(f.fd, attr, buf) })
}

func readPathXattrs(path string) ([]Xattr, error) {
	return readXattrs(
		func(buf []byte) (int, error) { return unix.Llistxattr(path, buf) },
		func(attr string, buf []byte) (int, error) { return unix.Lgetxattr(path, attr, buf) })
}

func readXattrs(list func([]byte) (int, error), get func(string, []byte) (int, error)) ([]Xattr, error) {
	names, err := readVariableLength(list)
	if errors.Is(err, unix.ENOTSUP) {
		return nil, nil
	}
	if len(names) == 0 {
		return nil, err
	}
	var attrs []Xattr
	for name := range strings.SplitSeq(strings.TrimSuffix(string(names), "\x00"), "\x00") {
		value, err := readVariableLength(func(buf []byte) (int, error) { return get(name, buf) })
		switch {
		case err == nil:
			attrs = append(attrs, Xattr{name, value})
		case !errors.Is(err, errNoXattr) && !errors.Is(err, unix.EACCES):
			return nil, err
		}
	}
	return attrs, nil
}

// readVariableLength queries a value's size and then reads the value. It retries if the value grew in between.
func readVariableLength(read func([]byte) (int, error)) ([]byte, error) {
	for {
		n, err := read(nil)
		if n <= 0 {
			return nil, err
		}
		buf := make([]byte, n)
		n, err = read(buf)
		if !errors.Is(err, unix.ERANGE) {
			return buf[:max(n, 0)], err
		}
	}
}
