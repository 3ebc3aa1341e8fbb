package platform

import (
	"errors"
	"syscall"
	"time"

	"golang.org/x/sys/windows"
)

// Sync makes the directory's entries durable.
func (d Dir) Sync() error { return d.h.flush() }

var processStartTime = time.Now().Unix()

// SyncFilesystem makes durable what this process has written in the directory, in its
// subdirectories, and in any deeper one that has changed. Only an administrator may flush a volume.
func (d Dir) SyncFilesystem() error {
	const timestampResolution = 2 // seconds, on FAT
	now := time.Now().Unix()
	err := d.syncSince(max(processStartTime, d.h.synced.Load())-timestampResolution, true)
	if err == nil {
		d.h.synced.Store(now)
	}
	return err
}

func (d Dir) syncSince(since int64, isTopLevel bool) error {
	names, err := d.Names()
	for _, name := range names {
		stat, _ := d.Stat(name)
		changed := stat.Mtime[0] >= since
		if stat.Kind() == KindDir && (isTopLevel || changed) {
			if subdirectory, openErr := d.OpenDir(name); openErr == nil {
				err = errors.Join(err, subdirectory.syncSince(since, false))
				subdirectory.Close()
			}
		} else if stat.Kind() == KindFile && changed {
			if f, openErr := d.OpenReadOnly(name); openErr == nil {
				err = errors.Join(err, f.Sync(), f.Close())
			}
		}
	}
	return errors.Join(err, d.Sync())
}

// flush makes a file or directory durable. Windows flushes only what is open for
// writing; what cannot be opened so has no changes from this process.
func (h *handle) flush() error {
	flush := func(h windows.Handle) error { return translateError(windows.FlushFileBuffers(h)) }
	err := h.withHandle(flush)
	if errors.Is(err, syscall.EACCES) {
		err = h.withOpenName("", openOptions{access: windows.FILE_APPEND_DATA}, flush)
	}
	if errors.Is(err, syscall.EACCES) || errors.Is(err, syscall.EISDIR) || errors.Is(err, syscall.EBUSY) ||
		isUnsupported(err) {
		return nil
	}
	return err
}
