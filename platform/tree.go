package platform

import (
	"errors"
	"io/fs"
	"path"
	"strings"
	"syscall"
)

// WalkEntry is a file that [Dir.Walk] visits. Dir is its parent, and is open only during the callback.
type WalkEntry struct {
	Dir  Dir
	Name string
	Path string // slash-separated and relative to the start of the walk, whose own Path is "."
	Stat Stat
}

// Visitor holds the callbacks of [Dir.Walk]. Each may be nil. An error from one ends the walk.
type Visitor struct {
	// Enter is called before a file's children. It may return [fs.SkipDir] to skip them, and Leave for that file.
	Enter func(*WalkEntry) error
	// Leave is called after a file's children.
	Leave func(*WalkEntry) error
	// HandleReadError is called if a file cannot be statted or listed. It returns the error to report, or nil to skip
	// the file. By default the error is reported.
	HandleReadError func(*WalkEntry, error) error
}

// Walk visits name and its descendants depth-first, in directory order. It follows no symlink, and paths may have any
// length. It ignores an error for a descendant that no longer exists.
func (d Dir) Walk(name string, visitor Visitor) error {
	return visitor.visit(&WalkEntry{Dir: d, Name: name, Path: "."})
}

func (v *Visitor) visit(entry *WalkEntry) (err error) {
	entry.Stat, err = entry.Dir.Stat(entry.Name)
	if err != nil {
		return v.reportReadError(entry, err)
	}
	if v.Enter != nil {
		err = v.Enter(entry)
	}
	if errors.Is(err, fs.SkipDir) {
		return nil
	}
	if err == nil && entry.Stat.Kind() == KindDir {
		err = v.visitChildren(entry)
	}
	if err == nil && v.Leave != nil {
		err = v.Leave(entry)
	}
	return err
}

func (v *Visitor) visitChildren(parent *WalkEntry) error {
	dir, err := parent.Dir.OpenDir(parent.Name)
	if err != nil {
		return v.reportReadError(parent, err)
	}
	defer dir.Close()
	names, err := dir.Names()
	if err != nil {
		return v.reportReadError(parent, err)
	}
	for _, name := range names {
		err := v.visit(&WalkEntry{Dir: dir, Name: name, Path: path.Join(parent.Path, name)})
		if err != nil && !dir.isMissing(name) {
			return err
		}
	}
	return nil
}

func (v *Visitor) reportReadError(entry *WalkEntry, err error) error {
	if v.HandleReadError == nil {
		return err
	}
	return v.HandleReadError(entry, err)
}

func (d Dir) isMissing(name string) bool {
	_, err := d.Stat(name)
	return errors.Is(err, syscall.ENOENT)
}

// RenameNoReplace renames name, and fails with EEXIST if newName exists. On a filesystem without [RenameNoReplace],
// such as NFS, the check and the rename are separate system calls.
func (d Dir) RenameNoReplace(name string, newDir Dir, newName string) error {
	err := d.Rename(name, newDir, newName, RenameNoReplace)
	if !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	_, err = newDir.Stat(newName)
	if err == nil {
		return syscall.EEXIST
	}
	if !errors.Is(err, syscall.ENOENT) {
		return err
	}
	return d.Rename(name, newDir, newName, 0)
}

// IsDiskFull reports whether err is ENOSPC or EDQUOT.
func IsDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// openByComponents opens the directory at path below d one component at a time, so path may have any length.
func (d Dir) openByComponents(path string) (Dir, error) {
	name, remainder, hasMore := strings.Cut(path, "/")
	dir, err := d.OpenDir(name)
	for hasMore && err == nil {
		parent := dir
		name, remainder, hasMore = strings.Cut(remainder, "/")
		dir, err = parent.OpenDir(name)
		parent.Close()
	}
	return dir, err
}
