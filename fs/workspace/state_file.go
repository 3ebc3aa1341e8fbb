package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"stet/engine/store"
)

// StateFile is a small file that commands keep in a workspace's directory in the store. Any command may read it.
type StateFile struct {
	Dir, Name string
	Data      []byte        // nil removes the file
	Touch     bool          // create the file if it is missing and never replace it, as a lock file requires
	MaxAge    time.Duration // if not 0, older files in Dir are removed
}

// Path returns the file's path in the store.
func (f StateFile) Path(ws *store.Workspace) string { return filepath.Join(ws.Dir(), f.Dir, f.Name) }

// Write creates, replaces or removes the file. Inside a run, only the server may call it.
func (f StateFile) Write(ws *store.Workspace) error {
	path := f.Path(ws)
	if f.MaxAge > 0 {
		removeOldFiles(filepath.Dir(path), f.MaxAge)
	}
	if f.Data == nil && !f.Touch {
		return removeIfExists(path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if !f.Touch {
		return ReplaceFile(path, f.Data, 0o600)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

func removeOldFiles(directory string, maxAge time.Duration) {
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && time.Since(info.ModTime()) > maxAge {
			_ = os.Remove(filepath.Join(directory, entry.Name()))
		}
	}
}

// ReplaceFile replaces the content of path atomically.
func ReplaceFile(path string, data []byte, mode os.FileMode) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".stet-*")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	err = errors.Join(err, file.Close(), os.Chmod(file.Name(), mode))
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}
