package platform

import (
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/windows"
)

// Classes of NtSetInformationFile that package windows lacks.
const (
	fileLinkInformation     = 11
	fileRenameInformationEx = 65
)

// nameInformation is FILE_RENAME_INFORMATION and FILE_LINK_INFORMATION.
type nameInformation struct {
	flags  uint32
	root   windows.Handle
	length uint32
	name   [windows.MAX_PATH]uint16
}

// setName renames or links an open file to name in d.
func (d Dir) setName(file windows.Handle, name string, class, flags uint32) error {
	chars, err := syscall.UTF16FromString(toNTName(name))
	if err != nil {
		return err
	}
	info := nameInformation{flags: flags, length: uint32(2*len(chars) - 2)}
	if copy(info.name[:], chars) < len(chars) {
		return syscall.ENAMETOOLONG
	}
	return d.h.withHandle(func(root windows.Handle) error {
		info.root = root
		return setInfo(file, class, &info)
	})
}

// Link creates newName in to as a hard link to name.
func (d Dir) Link(name string, to Dir, newName string) error {
	return d.h.withOpenName(toNTName(name), attributeAccess,
		func(h windows.Handle) error { return to.setName(h, newName, fileLinkInformation, 0) })
}

// Rename moves name to newName in to. It replaces an existing file unless flags has [RenameNoReplace].
func (d Dir) Rename(name string, to Dir, newName string, flags RenameFlags) error {
	if flags&^RenameNoReplace != 0 {
		return syscall.EINVAL
	}
	replace := uint32(windows.FILE_RENAME_REPLACE_IF_EXISTS)
	if flags == RenameNoReplace {
		replace = 0
	}
	return d.h.withOpenName(toNTName(name), openOptions{access: windows.DELETE}, func(h windows.Handle) error {
		rename := func() error {
			err := to.setName(h, newName, fileRenameInformationEx,
				replace|windows.FILE_RENAME_POSIX_SEMANTICS|windows.FILE_RENAME_IGNORE_READONLY_ATTRIBUTE)
			if isUnsupported(err) {
				err = to.renameLegacy(h, newName, replace)
			}
			return err
		}
		stat, err := statHandle(h)
		if err != nil {
			return err
		}
		// Windows would let a directory replace a file.
		if target, err := to.Stat(newName); err == nil && replace != 0 &&
			(stat.Kind() == KindDir) != (target.Kind() == KindDir) {
			return newKindMismatchError(target.Kind())
		}
		if stat.Kind() == KindDir {
			return withDirsClosedBelow(h, to, rename)
		}
		return rename()
	})
}

// renameLegacy supports FAT, where an open or read-only file must be renamed before it can be replaced.
func (d Dir) renameLegacy(file windows.Handle, name string, replace uint32) error {
	err := d.setName(file, name, windows.FileRenameInformation, replace)
	if !errors.Is(err, syscall.EACCES) || replace == 0 {
		return err
	}
	temporaryName := ".stet-" + rand.Text()
	if stat, _ := d.Stat(name); stat.Kind() != KindFile || d.Rename(name, d, temporaryName, RenameNoReplace) != nil {
		return err
	}
	err = d.setName(file, name, windows.FileRenameInformation, 0)
	if err != nil {
		return errors.Join(err, d.Rename(temporaryName, d, name, RenameNoReplace))
	}
	_ = d.Unlink(temporaryName)
	return nil
}

func newKindMismatchError(found Kind) error {
	if found == KindDir {
		return syscall.EISDIR
	}
	return syscall.ENOTDIR
}

// openDirs is the set of the handles of every open Dir.
var openDirs sync.Map

func newDir(h windows.Handle) Dir {
	d := Dir{&handle{h: h}}
	openDirs.Store(d.h, nil)
	return d
}

// dirRenameMutex keeps two renames from locking the same directories in different orders.
var dirRenameMutex sync.Mutex

// withDirsClosedBelow works around the rule that a directory cannot be renamed while
// anything below it is open. It closes this process's Dirs there for the duration of the
// rename, and opens them again wherever the directory then is.
func withDirsClosedBelow(top windows.Handle, excluded Dir, rename func() error) error {
	dirRenameMutex.Lock()
	defer dirRenameMutex.Unlock()
	before, err := readFinalPath(top)
	if err != nil {
		return err
	}
	closed := map[*handle]string{}
	for key := range openDirs.Range {
		dir, _ := key.(*handle)
		dir.mu.Lock()
		if path, _ := readFinalPath(dir.h); dir != excluded.h && strings.HasPrefix(path+`\`, before+`\`) {
			closed[dir] = strings.TrimPrefix(path[len(before):], `\`)
			closeHandle(dir.h)
		} else {
			dir.mu.Unlock()
		}
	}
	err = rename()
	for dir, relativePath := range closed {
		dir.h, _ = ntOpen(top, relativePath, dirAccess)
		dir.mu.Unlock()
	}
	return err
}

// Unlink removes a name that is not a directory. For a junction, it leaves the target.
func (d Dir) Unlink(name string) error { return d.remove(name, false) }

// Rmdir removes an empty directory.
func (d Dir) Rmdir(name string) error { return d.remove(name, true) }

func (d Dir) remove(name string, expectsDir bool) error {
	return d.h.withOpenName(toNTName(name), openOptions{access: windows.DELETE}, func(h windows.Handle) error {
		stat, err := statHandle(h)
		if err != nil {
			return err
		}
		if (stat.Kind() == KindDir) != expectsDir {
			return newKindMismatchError(stat.Kind())
		}
		return removeHandle(h, stat.Flags)
	})
}

func removeHandle(h windows.Handle, attributes uint32) error {
	flags := uint32(windows.FILE_DISPOSITION_DELETE | windows.FILE_DISPOSITION_POSIX_SEMANTICS |
		windows.FILE_DISPOSITION_IGNORE_READONLY_ATTRIBUTE)
	if err := setInfo(h, windows.FileDispositionInformationEx, &flags); !isUnsupported(err) {
		return err
	}
	// FAT has only the older call, which fails for read-only files and waits for the last handle.
	if attributes&windows.FILE_ATTRIBUTE_READONLY != 0 {
		_ = (&handle{h: h}).withOpenName("", attributeAccess,
			func(h windows.Handle) error { return changeAttributes(h, windows.FILE_ATTRIBUTE_READONLY, 0) })
	}
	return setInfo(h, windows.FileDispositionInformation, new(true))
}
