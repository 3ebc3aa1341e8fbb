package store

import (
	"errors"
	"path/filepath"
	"syscall"

	"stet/engine/format"
	"stet/platform"
)

// PartSuffix marks a file that is incomplete or is being deleted.
const PartSuffix = ".part"

// LargeObjectSize is the size above which the versions of a file are repacked as chunks.
const LargeObjectSize = 8 << 20

// Encoding is how an object stores its bytes. Its value is the last suffix of the object's file name.
type Encoding string

// The encodings.
const (
	EncodingPlain      Encoding = ""
	EncodingChunked    Encoding = ".chunks"
	EncodingCompressed Encoding = ".zst"
)

// encodings is the order in which an object can change its encoding. The new file exists before the old one is
// removed, so a reader that tries them in this order finds one.
var encodings = []Encoding{EncodingPlain, EncodingCompressed, EncodingChunked}

// ObjectDir is the open directory of one transaction's objects in one root.
type ObjectDir struct {
	platform.Dir
	Root *ObjectRoot
	Txn  format.TxnID
}

// OpenObjectDir opens the directory of the transaction id.
func (r *ObjectRoot) OpenObjectDir(id format.TxnID) (ObjectDir, error) {
	dir, err := r.Objects.OpenDir(string(id))
	return ObjectDir{Dir: dir, Root: r, Txn: id}, err
}

// JoinPath returns the absolute path of name in the directory.
func (d ObjectDir) JoinPath(name string) string {
	return filepath.Join(d.Root.Path, ObjectsDir, string(d.Txn), name)
}

// RelativePath returns the directory's path relative to its root.
func (d ObjectDir) RelativePath() string { return ObjectsDir + "/" + string(d.Txn) }

// Find returns the object name in any encoding, or ENOENT.
func (d ObjectDir) Find(name string) (*Object, error) {
	for _, encoding := range encodings {
		st, err := d.Stat(name + string(encoding))
		if !errors.Is(err, syscall.ENOENT) {
			return &Object{Dir: d, Name: name, Encoding: encoding, Stat: st}, err
		}
	}
	return nil, syscall.ENOENT
}

// Discard removes the objects of e, complete or not. They must not be in the hash index.
func (d ObjectDir) Discard(e *format.Entry) (err error) {
	for _, name := range e.ObjectNames() {
		err = errors.Join(err, RemoveAll(d.Dir, name+PartSuffix))
		for _, encoding := range encodings {
			err = errors.Join(err, RemoveAll(d.Dir, name+string(encoding)))
		}
	}
	return err
}

// ObjectDirs is the directories of one transaction's objects, one for each root that has any.
type ObjectDirs []ObjectDir

// OpenObjectDirs opens the directories of the transaction id.
func (s *RootSet) OpenObjectDirs(id format.TxnID) (dirs ObjectDirs) {
	for _, root := range s.List() {
		dir, err := root.OpenObjectDir(id)
		if err == nil {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// Close closes every directory.
func (dirs ObjectDirs) Close() {
	for _, dir := range dirs {
		dir.Close()
	}
}

// Find returns the object name from the first directory that has it, or ENOENT.
func (dirs ObjectDirs) Find(name string) (*Object, error) {
	for _, dir := range dirs {
		object, err := dir.Find(name)
		if !errors.Is(err, syscall.ENOENT) {
			return object, err
		}
	}
	return nil, syscall.ENOENT
}

// Object is a stored file, or a directory of chunks.
type Object struct {
	Dir      ObjectDir
	Name     string // without the suffix of Encoding
	Encoding Encoding
	Stat     platform.Stat // when it was found
}

// FileName returns the object's name in its directory.
func (o *Object) FileName() string { return o.Name + string(o.Encoding) }

// LinkTo hard-links the object as name in dir, which is in the same root. The encoding stays the same.
func (o *Object) LinkTo(dir platform.Dir, name string) error {
	if o.Encoding != EncodingChunked {
		return o.Dir.Link(o.FileName(), dir, name+string(o.Encoding))
	}
	if err := o.LinkChunks(dir, name+PartSuffix); err != nil {
		return err
	}
	return dir.Rename(name+PartSuffix, dir, name+string(EncodingChunked), 0)
}

// LinkChunks creates the directory name in parent, with a hard link to each of the object's chunks.
func (o *Object) LinkChunks(parent platform.Dir, name string) error {
	source, chunks, err := openChunks(o.Dir.Dir, o.FileName())
	if err != nil {
		return err
	}
	defer source.Close()
	destination, err := OpenOrCreateDir(parent, name)
	if err != nil {
		return err
	}
	defer destination.Close()
	for _, chunk := range chunks {
		err := source.Link(chunk, destination, chunk)
		if errors.Is(err, syscall.EMLINK) {
			err = copyChunk(source, destination, chunk)
		}
		if err != nil {
			return err
		}
	}
	// Chunks are deleted only after their directory is renamed, so this proves that the list was complete.
	_, err = o.Dir.Stat(o.FileName())
	return err
}

func copyChunk(source, destination platform.Dir, name string) error {
	f, err := source.OpenReadOnly(name)
	if err != nil {
		return err
	}
	st, err := f.Stat()
	if err == nil {
		err = f.CopyTo(destination, name, st.Size)
	}
	return errors.Join(err, f.Close())
}

// UnshareFile replaces the object name in dir, which is open as f, by a copy of at most maxSize bytes if it is open
// for writing or has another link. It returns the status that f had before the copy.
func UnshareFile(
	f platform.File, dir platform.Dir, name string, maxSize int64,
) (st platform.Stat, isCopied bool, err error) {
	hasWriters := f.ProbeWriters() == platform.Shared // before Stat, so that st includes the last writer's changes
	st, err = f.Stat()
	if err != nil || st.Links <= 1 && !hasWriters {
		return st, false, err
	}
	temporaryName := name + PartSuffix
	_ = dir.Unlink(temporaryName)
	err = f.CopyTo(dir, temporaryName, min(maxSize, st.Size))
	if err == nil {
		err = syncFile(dir, temporaryName)
	}
	if err == nil {
		err = dir.Rename(temporaryName, dir, name, 0)
	}
	if err != nil {
		_ = dir.Unlink(temporaryName)
	}
	return st, err == nil, err
}

// Unshare is [UnshareFile] for an object that is not in the hash index yet, whose other links may be live files.
func (o *Object) Unshare(maxSize int64) error {
	if o.Encoding != EncodingPlain {
		return nil // it is already a copy
	}
	f, err := o.Dir.OpenReadOnly(o.Name)
	if err != nil {
		return nil //nolint:nilerr // A file that cannot be read cannot be copied.
	}
	defer func() { _ = f.Close() }()
	_, isCopied, err := UnshareFile(f, o.Dir.Dir, o.Name, maxSize)
	if !isCopied {
		return err
	}
	o.Stat, err = o.Dir.Stat(o.Name)
	return err
}
