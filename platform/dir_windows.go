package platform

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"
)

// Dir is an open directory. The name "." refers to the directory itself.
type Dir struct{ h *handle }

var dirAccess = openOptions{access: windows.FILE_TRAVERSE, options: windows.FILE_DIRECTORY_FILE}

// toNTName converts name for NtCreateFile. A name that Windows would parse as a path or a stream becomes an invalid
// name, so it cannot escape the directory.
func toNTName(name string) string {
	switch {
	case name == ".":
		return ""
	case name == "", strings.ContainsAny(name, `\/:`):
		return "?"
	}
	return name
}

// OpenDir opens a directory by path, following symlinks.
func OpenDir(path string) (Dir, error) {
	r := dirAccess
	r.follow = true
	h, err := openPath(path, r)
	if err != nil {
		return Dir{}, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return newDir(h), nil
}

// Close closes the directory.
func (d Dir) Close() {
	openDirs.Delete(d.h)
	_ = d.h.replace(0)
}

// Path returns the directory's current path.
func (d Dir) Path() (string, error) { return d.h.path() }

// ShortPath returns a path to name for calls that take no directory, such as bind.
func (d Dir) ShortPath(name string) string {
	path, err := d.Path()
	if err != nil {
		return ""
	}
	return filepath.Join(path, name)
}

// OpenDir opens a subdirectory.
func (d Dir) OpenDir(name string) (Dir, error) {
	if name == ".." {
		return OpenDir(d.ShortPath(name))
	}
	h, err := d.h.openContent(toNTName(name), dirAccess)
	if errors.Is(err, syscall.ELOOP) {
		err = syscall.ENOTDIR
	}
	if err != nil {
		return Dir{}, err
	}
	return newDir(h), nil
}

// Open opens or creates a file. The flags are those of package os.
func (d Dir) Open(name string, flags int, perm Mode) (File, error) {
	f, err := d.h.openFile(toNTName(name), flags)
	if err == nil && flags&os.O_EXCL != 0 && perm&0o200 == 0 {
		_ = f.Chmod(perm)
	}
	return f, err
}

// OpenReadOnly opens a regular file for reading.
func (d Dir) OpenReadOnly(name string) (File, error) { return d.Open(name, os.O_RDONLY, 0) }

// Stat returns the status of name.
func (d Dir) Stat(name string) (stat Stat, err error) {
	switch name {
	case ".":
		err = d.h.withHandle(newStatCallback(&stat))
	case "..":
		return StatPath(d.ShortPath(name))
	default:
		err = d.h.withOpenName(toNTName(name), openOptions{}, newStatCallback(&stat))
	}
	return stat, err
}

// Names lists the directory, in no order.
func (d Dir) Names() (names []string, err error) {
	const lengthOffset, nameOffset = 60, 104 // in FILE_ID_BOTH_DIR_INFO
	err = d.h.withOpenName("", openOptions{access: windows.FILE_LIST_DIRECTORY, follow: true},
		func(h windows.Handle) error {
			buf := make([]byte, 64<<10)
			for {
				err := windows.GetFileInformationByHandleEx(h, windows.FileIdBothDirectoryInfo,
					&buf[0], uint32(len(buf)))
				if errors.Is(err, windows.ERROR_NO_MORE_FILES) || errors.Is(err, windows.ERROR_FILE_NOT_FOUND) {
					return nil
				}
				if err != nil {
					return translateError(err)
				}
				visitNameRecords(buf, lengthOffset, nameOffset, func(name string, _ []byte) {
					if name != "." && name != ".." {
						names = append(names, name)
					}
				})
			}
		})
	return names, err
}

// ResolveNameCase returns name as it is stored in the directory: in its own case, and in
// full if it is a short name. It returns a missing name unchanged.
func (d Dir) ResolveNameCase(name string) string {
	if toNTName(name) != name || name == ".." || strings.ContainsAny(name, `*?<>"`) {
		return name
	}
	_ = d.h.withHandle(func(h windows.Handle) error {
		dir, err := readFinalPath(h)
		if err != nil {
			return err
		}
		path, err := syscall.UTF16PtrFromString(strings.TrimSuffix(dir, `\`) + `\` + name)
		if err != nil {
			return err
		}
		var found windows.Win32finddata
		search, err := windows.FindFirstFile(path, &found)
		if err != nil {
			return err
		}
		name = syscall.UTF16ToString(found.FileName[:])
		return windows.FindClose(search)
	})
	return name
}

// Mkdir creates a directory, which inherits its ACL.
func (d Dir) Mkdir(name string, _ Mode) error {
	r := dirAccess
	r.disposition = windows.FILE_CREATE
	return d.h.withOpenName(toNTName(name), r, func(windows.Handle) error { return nil })
}

// Mknod creates an empty file. Windows has no other kind of node.
func (d Dir) Mknod(name string, mode Mode, _ uint64) error {
	if mode&ModeType&^ModeFile != 0 {
		return syscall.ENOTSUP
	}
	f, err := d.Open(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	return f.Close()
}

// Chmod makes a file read-only or writable. A directory that only its owner may enter gets an ACL that says so.
func (d Dir) Chmod(name string, perm Mode) error {
	if stat, _ := d.Stat(name); stat.Kind() != KindDir || perm&0o077 != 0 {
		return d.h.chmod(toNTName(name), perm)
	}
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return translateError(err)
	}
	return d.setACL(name, "D:P(A;OICI;FA;;;SY)(A;OICI;FA;;;"+user.User.Sid.String()+")")
}

// Chown does nothing: files have no numeric owner.
func (Dir) Chown(string, uint32, uint32) error { return nil }

// SetTimes sets the access and modification times.
func (d Dir) SetTimes(name string, atime, mtime Time) error {
	return d.h.setTimes(toNTName(name), atime, mtime)
}

// SetFlags sets [Stat.Flags].
func (d Dir) SetFlags(name string, flags uint32) error {
	return d.h.withOpenName(toNTName(name), attributeAccess,
		func(h windows.Handle) error { return changeAttributes(h, userFlags, flags) })
}

// CheckWritable returns the error that a write to name would cause, or nil. For a
// directory that means adding a subdirectory, as users may at the root of a drive.
func (d Dir) CheckWritable(name string) error {
	return d.h.withOpenName(toNTName(name), openOptions{access: windows.FILE_APPEND_DATA},
		func(windows.Handle) error { return nil })
}

// Space returns the total and free size of the directory's filesystem.
func (d Dir) Space() (Space, error) {
	var free, total uint64
	path, err := syscall.UTF16PtrFromString(filepath.VolumeName(d.ShortPath(".")) + `\`)
	if err == nil {
		err = translateError(windows.GetDiskFreeSpaceEx(path, &free, &total, nil))
	}
	return Space{Total: int64(total), Free: int64(free)}, err
}

// Redirect is not supported: a handle cannot be replaced atomically.
func (Dir) Redirect(Dir) error { return errors.ErrUnsupported }
