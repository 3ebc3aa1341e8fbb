package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"stet/engine/format"
	"stet/engine/journal"
	"stet/engine/store"
	"stet/fs/desktoptrash"
	"stet/platform"
)

// trashTarget renames target into the desktop's trash. It is recorded like any rename, so undo reverses it.
func (e *executor) trashTarget(ctx context.Context, target store.PathAt) error {
	stat, err := target.Dir.Stat(target.Name)
	if err != nil {
		return fmt.Errorf("stat %s: %w", target.Path, err)
	}
	resultBefore := e.result
	// An error only makes the counts incomplete.
	_ = walkTree(ctx, target, func(_ store.PathAt, stat *platform.Stat) error {
		e.countFile(stat)
		return nil
	}, nil)
	trash, err := desktoptrash.FindTrash(e.host.Writer.Tree, e.request.Desktop, target.Path, stat.Mount)
	if err == nil {
		err = e.moveToTrash(trash, target, &stat, e.result.Bytes-resultBefore.Bytes)
	}
	if runtime.GOOS == "darwin" && errors.Is(err, syscall.EPERM) {
		err = fmt.Errorf("%w; give the terminal Full Disk Access in System Settings", err)
	}
	if err != nil {
		e.result = resultBefore
		return fmt.Errorf("move %s to the trash: %w; without --trash it goes to stet's store", target.Path, err)
	}
	return nil
}

// moveToTrash renames target, which holds byteCount, to an unused name in trash, and writes its info file.
func (e *executor) moveToTrash(
	trash desktoptrash.Layout, target store.PathAt, stat *platform.Stat, byteCount int64,
) error {
	if err := cmp.Or(e.host.CheckReplace(trash.FilesPath), e.host.CheckReplace(trash.InfoPath)); err != nil {
		return fmt.Errorf("write %s: %w", trash.FilesPath, err)
	}
	tree := e.host.Writer.Tree
	filesDir, err := desktoptrash.OpenOrCreateDirectory(tree, trash.FilesPath)
	if err != nil {
		return err
	}
	defer filesDir.Close()
	infoDir, err := desktoptrash.OpenOrCreateDirectory(tree, trash.InfoPath)
	if err != nil {
		return err
	}
	defer infoDir.Close()
	locate := func(dir platform.Dir, absolutePath format.Path) store.PathAt {
		path := format.PathOf(tree.Root, filepath.FromSlash(string(absolutePath)))
		return store.PathAt{Dir: dir, Name: absolutePath.Base(), Path: path}
	}
	for attempt := 1; ; attempt++ {
		itemPath := trash.FilesPath.Join(trash.GenerateName(target.Name, attempt))
		destination := locate(filesDir, itemPath)
		existing, err := destination.Stat()
		if err != nil {
			return err
		}
		if existing != nil {
			continue
		}
		if trash.EncodeInfo == nil {
			return e.renameTarget(target, destination, stat, byteCount)
		}
		infoFile := locate(infoDir, trash.InfoPath.Join(format.GetTrashInfoPath(itemPath).Base()))
		info := trash.EncodeInfo(desktoptrash.GetAbsolutePath(tree, target.Path), byteCount, time.Now())
		intent, err := e.createInfoFile(infoFile, info)
		if errors.Is(err, syscall.EEXIST) {
			continue
		}
		if err != nil {
			return err
		}
		if err := e.renameTarget(target, destination, stat, byteCount); err != nil {
			discardInfoFile(intent, infoFile)
			return err
		}
		intent.CommitAt(infoFile)
		return nil
	}
}

func (e *executor) renameTarget(target, destination store.PathAt, stat *platform.Stat, byteCount int64) error {
	entry := format.Entry{Op: format.OpRename, From: target.Path, Before: format.StateOf(stat), TrashedBytes: byteCount}
	return e.txn.RecordAction(entry, e.host.Process, destination, func() error {
		return target.Dir.Rename(target.Name, destination.Dir, destination.Name, 0)
	})
}

// createInfoFile writes the file that records an item's original path. Its exclusive creation reserves the name.
func (e *executor) createInfoFile(infoFile store.PathAt, content []byte) (*journal.Intent, error) {
	if existing, _ := infoFile.Stat(); existing != nil {
		return nil, syscall.EEXIST
	}
	intent, err := e.txn.Record(format.Entry{Op: format.OpCreate, Path: infoFile.Path}, e.host.Process)
	if err != nil {
		return nil, err
	}
	file, err := infoFile.Dir.Open(infoFile.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		intent.Abort()
		return nil, err
	}
	_, err = file.WriteAt(content, 0)
	if err := errors.Join(err, file.Close()); err != nil {
		discardInfoFile(intent, infoFile)
		return nil, err
	}
	return intent, nil
}

func discardInfoFile(intent *journal.Intent, infoFile store.PathAt) {
	_ = infoFile.Dir.Unlink(infoFile.Name)
	intent.Abort()
}
