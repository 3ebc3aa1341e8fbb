//go:build linux || darwin

package gofuse

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"stet/engine/format"
	"stet/engine/store"
	"stet/fs/desktoptrash"
	"stet/platform"
)

// trashCleanupDelay is how long the emptied trash stays after its last use. A tool may be about to use it again.
const trashCleanupDelay = time.Second

// trashRedirector sends what a trash tool moves into the mount's own trash to the user's trash. Such a tool takes the
// mount for a separate volume: it creates .Trash-UID, writes info/NAME.trashinfo, and renames the item to files/NAME.
type trashRedirector struct {
	fs           *filesystem
	name         string        // .Trash-UID
	useCount     atomic.Uint64 // redirections so far
	needsCleanup atomic.Bool
}

func newTrashRedirector(fs *filesystem) *trashRedirector {
	return &trashRedirector{fs: fs, name: fmt.Sprintf(".Trash-%d", fs.owner.Uid)}
}

// isItem reports whether path names an item in the mount's own trash.
func (t *trashRedirector) isItem(path format.Path) bool {
	dir := path.Parent()
	return dir.Base() == "files" && string(dir.Parent()) == t.name
}

// tryRedirect moves from to the user's trash instead of to item. Unless isHandled, it has moved nothing, and the caller
// must perform the rename as requested. r must have locked from.node exclusively.
func (t *trashRedirector) tryRedirect(
	r *request, caller platform.PID, from *operand, item format.Path,
) (isHandled bool, err error) {
	core, tree := t.fs.core, t.fs.core.Tree()
	toolInfo, err := tree.Open(format.GetTrashInfoPath(item))
	if err != nil {
		return false, err
	}
	defer toolInfo.Dir.Close()
	if _, err := toolInfo.Dir.Stat(toolInfo.Name); err != nil {
		return false, err // an ordinary rename
	}
	desktop, err := desktoptrash.DetectDesktop()
	if err != nil {
		return false, err
	}
	trash, err := desktoptrash.FindTrash(tree, desktop, from.at.Path, from.inode.stat.Mount)
	if err != nil || trash.EncodeInfo == nil || !toTreePath(tree, trash.FilesPath).IsExternal() {
		return false, err
	}
	info, destination, err := t.reserveName(caller, trash, from.at.Path)
	if err != nil {
		return false, err
	}
	defer info.Dir.Close()
	defer destination.Dir.Close()
	defer t.scheduleCleanup()
	r.prepareUnlink(from, false)
	err = core.Rename(caller, from.at, destination, platform.RenameNoReplace)
	t.fs.nodes.finishUnlink(from, err == nil)
	if err != nil {
		return true, errors.Join(err, core.Unlink(caller, info))
	}
	_ = core.Unlink(caller, toolInfo) // the item has moved, so the rename must succeed
	return true, nil
}

func toTreePath(tree *store.Tree, absolutePath format.Path) format.Path {
	return format.PathOf(tree.Root, filepath.FromSlash(string(absolutePath)))
}

// reserveName writes an info file for original under an unused name in trash. It returns that file and the item's
// destination, whose directories the caller must close.
func (t *trashRedirector) reserveName(
	caller platform.PID, trash desktoptrash.Layout, original format.Path,
) (info, destination store.PathAt, err error) {
	tree := t.fs.core.Tree()
	destination.Dir, err = desktoptrash.OpenOrCreateDirectory(tree, trash.FilesPath)
	if err != nil {
		return info, destination, err
	}
	info.Dir, err = desktoptrash.OpenOrCreateDirectory(tree, trash.InfoPath)
	if err != nil {
		destination.Dir.Close()
		return info, destination, err
	}
	content := trash.EncodeInfo(desktoptrash.GetAbsolutePath(tree, original), 0, time.Now())
	for attempt := 1; ; attempt++ {
		itemPath := trash.FilesPath.Join(trash.GenerateName(original.Base(), attempt))
		infoPath := format.GetTrashInfoPath(itemPath)
		destination.Name, destination.Path = itemPath.Base(), toTreePath(tree, itemPath)
		info.Name, info.Path = infoPath.Base(), toTreePath(tree, infoPath)
		if existing, _ := destination.Stat(); existing != nil {
			continue
		}
		err = t.createFile(caller, info, content)
		if !errors.Is(err, syscall.EEXIST) {
			break
		}
	}
	if err != nil {
		destination.Dir.Close()
		info.Dir.Close()
	}
	return info, destination, err
}

func (t *trashRedirector) createFile(caller platform.PID, at store.PathAt, content []byte) error {
	file, _, err := t.fs.core.Create(caller, at, os.O_WRONLY|os.O_EXCL, 0o600, func(platform.File) error { return nil })
	if err != nil {
		return err
	}
	_, err = file.WriteAt(caller, content, 0)
	return errors.Join(err, file.Close())
}

// scheduleCleanup removes the mount's own trash after trashCleanupDelay, unless it is used again before that.
func (t *trashRedirector) scheduleCleanup() {
	t.needsCleanup.Store(true)
	useCount := t.useCount.Add(1)
	time.AfterFunc(trashCleanupDelay, func() {
		t.fs.poller.runAsync(func() {
			if t.useCount.Load() == useCount {
				t.removeIfEmpty()
				t.fs.invalidatePaths([]format.Path{format.Path(t.name)})
			}
		})
	})
}

// removeIfEmpty removes the directories of the mount's own trash, if it was used and contains no files.
func (t *trashRedirector) removeIfEmpty() {
	if !t.needsCleanup.Swap(false) {
		return
	}
	backing := t.fs.core.Tree().Backing
	dir, err := backing.OpenDir(t.name)
	if err != nil {
		return
	}
	defer dir.Close()
	if err := dir.Rmdir("info"); err != nil {
		return
	}
	_ = dir.Rmdir("files")
	_ = backing.Rmdir(t.name)
}
