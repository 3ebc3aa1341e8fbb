package store

import (
	"errors"
	"strings"

	"stet/engine/format"
	"stet/platform"
	"stet/platform/failpoint"
)

const stepRelease failpoint.Name = "maintenance.release"

// ObjectRemover deletes objects, and keeps the hash indexes and the usage counters consistent with that.
//
// Equal content is stored once, as hard links of one file. A root's hash index, HashesDir, has one more link of each
// such file, named after its digest. The link count is the only reference count.
//
// An ObjectRemover is not safe for concurrent use.
type ObjectRemover struct {
	FreedBytes int64
	// HasOrphans reports that a hash index may hold the last link of a file.
	HasOrphans bool

	roots       *RootSet
	stats       *StatsCache
	hashIndexes map[*ObjectRoot]platform.Dir
}

// NewObjectRemover returns a remover for the objects in roots.
func NewObjectRemover(roots *RootSet, stats *StatsCache) *ObjectRemover {
	return &ObjectRemover{roots: roots, stats: stats, hashIndexes: map[*ObjectRoot]platform.Dir{}}
}

// OpenHashIndex returns the hash index of root, which stays open until CloseHashIndexes or PruneHashIndexes.
func (r *ObjectRemover) OpenHashIndex(root *ObjectRoot) (platform.Dir, error) {
	if index, isOpen := r.hashIndexes[root]; isOpen {
		return index, nil
	}
	index, err := OpenOrCreateDir(root.Dir, HashesDir)
	if err == nil {
		r.hashIndexes[root] = index
	}
	return index, err
}

// CloseHashIndexes closes the directories that OpenHashIndex returned.
func (r *ObjectRemover) CloseHashIndexes() {
	for _, index := range r.hashIndexes {
		index.Close()
	}
	clear(r.hashIndexes)
}

// RemoveFromHashIndex unlinks digest from the hash index if that is the object's only other link, and reports
// whether it did.
func (o *Object) RemoveFromHashIndex(digest format.Digest) (isRemoved bool) {
	if o.Stat.Links != 2 || digest == "" {
		return false
	}
	_ = o.Dir.Root.WithSubdir(HashesDir, func(index platform.Dir) error {
		key := string(digest) + string(o.Encoding)
		st, err := index.Stat(key)
		isRemoved = err == nil && st.ID == o.Stat.ID && index.Unlink(key) == nil
		return nil
	})
	return isRemoved
}

// PrepareUnlink must precede an unlink of object, or a rename over it. It ensures that the hash index does not
// retain the last link, and updates the usage. digest is empty if it is unknown.
func (r *ObjectRemover) PrepareUnlink(object *Object, digest format.Digest) {
	switch {
	case object.Stat.Links <= 1 || object.RemoveFromHashIndex(digest):
		r.countFreed(object.Dir.Root, &object.Stat)
	case object.Stat.Links == 2:
		r.HasOrphans = true
	}
}

// countFreed subtracts the file st, which loses its last link, from the usage of root.
func (r *ObjectRemover) countFreed(root *ObjectRoot, st *platform.Stat) {
	r.FreedBytes += AllocatedSize(st)
	r.stats.AddUsage(root, -AllocatedSize(st))
}

// RemoveFile removes name+encoding in dir: a file or a directory of chunks. digest is empty if it is unknown.
func (r *ObjectRemover) RemoveFile(dir ObjectDir, name string, encoding Encoding, digest format.Digest) error {
	fileName := name + string(encoding)
	st, err := dir.Stat(fileName)
	if err != nil {
		return IgnoreNotExist(err)
	}
	if st.Kind() == platform.KindDir {
		return r.removeChunks(dir, fileName)
	}
	r.PrepareUnlink(&Object{Dir: dir, Name: name, Encoding: encoding, Stat: st}, digest)
	return failpoint.Run(stepRelease, func() error { return dir.Unlink(fileName) })
}

func (r *ObjectRemover) removeChunks(parent ObjectDir, name string) error {
	// The rename keeps a reader from mistaking the remaining chunks for the whole object.
	if !strings.HasSuffix(name, PartSuffix) && parent.Rename(name, parent.Dir, name+PartSuffix, 0) == nil {
		name += PartSuffix
	}
	_ = parent.Chmod(name, 0o700)
	dir, chunks, err := openChunks(parent.Dir, name)
	if err != nil {
		return err
	}
	chunkDir := ObjectDir{Dir: dir, Root: parent.Root, Txn: parent.Txn}
	for _, chunk := range chunks {
		_, digest, _ := strings.Cut(chunk, "-")
		err = errors.Join(err, r.RemoveFile(chunkDir, chunk, EncodingPlain, format.Digest(digest)))
	}
	dir.Close()
	return errors.Join(err, parent.Rmdir(name))
}

// RemoveEntry removes the objects of e from dirs, in every encoding, complete or not.
func (r *ObjectRemover) RemoveEntry(dirs ObjectDirs, e *format.Entry) (err error) {
	for _, dir := range dirs {
		for _, name := range e.ObjectNames() {
			for _, encoding := range encodings {
				err = errors.Join(err, r.RemoveFile(dir, name, encoding, e.SHA256))
			}
			err = errors.Join(err, r.RemoveFile(dir, name, PartSuffix, e.SHA256))
		}
	}
	return err
}

// RemoveDirs removes dirs with all that they contain.
func (r *ObjectRemover) RemoveDirs(dirs ObjectDirs) (err error) {
	for _, dir := range dirs {
		names, listErr := dir.Names()
		err = errors.Join(err, listErr)
		for _, name := range names {
			err = errors.Join(err, r.RemoveFile(dir, name, EncodingPlain, ""))
		}
		err = errors.Join(err, IgnoreNotExist(dir.Root.Objects.Rmdir(string(dir.Txn))))
	}
	return err
}

// PruneHashIndexes removes the files that only a hash index links, if HasOrphans is set, and the empty indexes.
func (r *ObjectRemover) PruneHashIndexes() {
	r.CloseHashIndexes()
	for _, root := range r.roots.List() {
		if r.HasOrphans {
			r.removeOrphans(root)
		}
		_ = root.Dir.Rmdir(HashesDir) // an emptied directory keeps its size
	}
	r.HasOrphans = false
}

func (r *ObjectRemover) removeOrphans(root *ObjectRoot) {
	_ = root.WithSubdir(HashesDir, func(index platform.Dir) error {
		names, err := index.Names()
		for _, name := range names {
			st, err := index.Stat(name)
			if err == nil && st.Links == 1 && index.Unlink(name) == nil {
				r.countFreed(root, &st)
			}
		}
		return err
	})
}
