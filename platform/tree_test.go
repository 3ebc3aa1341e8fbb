package platform_test

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"testing"

	"stet/platform"
)

func TestWalkOrderAndSkipDir(t *testing.T) {
	root := openTempDir(t)
	top := createSubdir(t, root, "top")
	writeFile(t, createSubdir(t, top, "dir"), "file", "")
	writeFile(t, createSubdir(t, top, "skipped"), "file", "")
	requireNoError(t, top.Symlink("link", "dir"))
	var entered, left []string
	requireNoError(t, root.Walk("top", platform.Visitor{
		Enter: func(entry *platform.WalkEntry) error {
			entered = append(entered, entry.Path)
			if entry.Name == "skipped" {
				return fs.SkipDir
			}
			return nil
		},
		Leave: func(entry *platform.WalkEntry) error {
			left = append(left, entry.Path)
			return nil
		},
	}))
	slices.Sort(entered)
	expectEqual(t, "entered paths", strings.Join(entered, " "), ". dir dir/file link skipped")
	left = slices.DeleteFunc(left, func(path string) bool { return path == "link" })
	expectEqual(t, "left paths", strings.Join(left, " "), "dir/file dir .")
}

func TestWalkIgnoresRemovedDescendants(t *testing.T) {
	root := openTempDir(t)
	writeFile(t, root, "a", "")
	writeFile(t, root, "b", "")
	requireNoError(t, root.Walk(".", platform.Visitor{Enter: func(entry *platform.WalkEntry) error {
		if entry.Path == "." {
			return nil
		}
		return errors.Join(root.Unlink("a"), root.Unlink("b"))
	}}))
	err := root.Walk("a", platform.Visitor{})
	expectEqual(t, "a missing start is ENOENT", errors.Is(err, syscall.ENOENT), true)
}

func TestRenameNoReplace(t *testing.T) {
	root := openTempDir(t)
	writeFile(t, root, "a", "1")
	writeFile(t, root, "b", "2")
	err := root.RenameNoReplace("a", root, "b")
	expectEqual(t, "an existing target is EEXIST", errors.Is(err, syscall.EEXIST), true)
	requireNoError(t, root.RenameNoReplace("a", root, "c"))
	expectEqual(t, "content", readFile(root, "c")+readFile(root, "b"), "12")
}
