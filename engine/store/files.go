package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"syscall"

	"stet/engine/format"
	"stet/platform"
)

// CreateFile creates name in dir with mode 0600. It fails if the file exists.
func CreateFile(dir platform.Dir, name string) (platform.File, error) {
	return dir.Open(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
}

// WriteFile creates or truncates name in dir, with mode 0600, and writes data.
func WriteFile(dir platform.Dir, name string, data []byte) error {
	f, err := dir.Open(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(data, 0)
	return errors.Join(err, f.Close())
}

// ReadFile returns the content of name in dir.
func ReadFile(dir platform.Dir, name string) ([]byte, error) {
	f, err := dir.OpenReadOnly(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return io.ReadAll(format.NewFileReader(f))
}

// syncFile makes name in dir durable. It returns nil if the file no longer exists.
func syncFile(dir platform.Dir, name string) error {
	f, err := dir.OpenReadOnly(name)
	if err != nil {
		return IgnoreNotExist(err)
	}
	return errors.Join(f.Sync(), f.Close())
}

// HasSameBytes reports whether name in dir has exactly the content of f. sizeHint only sizes the buffers.
func HasSameBytes(dir platform.Dir, name string, f platform.File, sizeHint int64) bool {
	stored, err := dir.OpenReadOnly(name)
	if err != nil {
		return false
	}
	defer func() { _ = stored.Close() }()
	bufferSize := min(sizeHint+1, copyBufferSize)
	storedBuffer, otherBuffer := make([]byte, bufferSize), make([]byte, bufferSize)
	for offset := int64(0); ; {
		storedLength, storedErr := stored.ReadAt(storedBuffer, offset)
		otherLength, otherErr := f.ReadAt(otherBuffer, offset)
		for _, err := range []error{storedErr, otherErr} {
			if err != nil && !errors.Is(err, io.EOF) {
				return false
			}
		}
		isEqual := bytes.Equal(storedBuffer[:storedLength], otherBuffer[:otherLength])
		if !isEqual || storedLength == 0 {
			return isEqual
		}
		offset += int64(storedLength)
	}
}

// OpenOrCreateDir opens the subdirectory name of parent, and creates it with mode 0700 if it is missing.
func OpenOrCreateDir(parent platform.Dir, name string) (platform.Dir, error) {
	dir, err := parent.OpenDir(name)
	if !errors.Is(err, syscall.ENOENT) {
		return dir, err
	}
	if err := createSubdirs(parent, name); err != nil {
		return dir, err
	}
	return parent.OpenDir(name)
}

// createSubdirs creates each of names that is missing in parent, with mode 0700.
func createSubdirs(parent platform.Dir, names ...string) error {
	for _, name := range names {
		if err := parent.Mkdir(name, 0o700); err != nil && !errors.Is(err, syscall.EEXIST) {
			return err
		}
	}
	return nil
}

// ListNames returns the names in the subdirectory name of parent, or nil if it cannot be read.
func ListNames(parent platform.Dir, name string) []string {
	dir, err := parent.OpenDir(name)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Names()
	return names
}

// RemoveAll removes name in parent, recursively if it is a directory. It returns nil if name does not exist.
func RemoveAll(parent platform.Dir, name string) error {
	unlinkErr := IgnoreNotExist(parent.Unlink(name))
	if unlinkErr == nil {
		return nil
	}
	dir, err := parent.OpenDir(name)
	if err != nil {
		return unlinkErr
	}
	_ = parent.Chmod(name, 0o700)
	children, err := dir.Names()
	for _, child := range children {
		err = errors.Join(err, RemoveAll(dir, child))
	}
	dir.Close()
	return errors.Join(err, parent.Rmdir(name))
}

// IgnoreNotExist returns nil for ENOENT, and otherwise err.
func IgnoreNotExist(err error) error {
	if errors.Is(err, syscall.ENOENT) {
		return nil
	}
	return err
}

// AllocatedSize returns the disk space of a file in bytes: whole blocks, without holes.
func AllocatedSize(st *platform.Stat) int64 { return st.Blocks * 512 }

// HashPath returns a file name of fixed length that identifies path.
func HashPath(path string) string {
	sum := sha256.Sum256([]byte(path))
	return hex.EncodeToString(sum[:16])
}

// ReplaceCacheFile atomically replaces the file at path. It takes no lock and does not sync, so the readers of the
// file must verify a checksum.
func ReplaceCacheFile(path string, data []byte) error {
	temporaryPath := path + PartSuffix
	err := os.WriteFile(temporaryPath, data, 0o600)
	if err == nil {
		err = os.Rename(temporaryPath, path)
	}
	if err != nil {
		_ = os.Remove(temporaryPath)
	}
	return err
}
