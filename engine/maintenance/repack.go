package maintenance

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
	"stet/platform/failpoint"
)

const (
	// largeObjectSize is the size above which the versions of a file are repacked as chunks.
	largeObjectSize = 8 << 20
	// chunkSize is fixed, because databases and disk images are modified in place.
	chunkSize = 1 << 20
)

// repackVersions registers the large object of entry as a version of its path, and repacks all versions as chunks
// once they are more than one file. A single version stays plain, so that MoveBack can rename it.
func (t *task) repackVersions(dirs store.ObjectDirs, entry *format.Entry) error {
	names := entry.ObjectNames()
	newest, err := dirs.Find(names[len(names)-1])
	if err != nil {
		return store.IgnoreNotExist(err)
	}
	versions, err := registerVersion(entry.Path, newest)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(versions, func(version *store.Object) bool { return version.Stat.ID != newest.Stat.ID }) {
		return nil
	}
	repacked := map[platform.FileID]*store.Object{}
	for _, version := range versions {
		isSmall := version.Encoding == store.EncodingPlain && version.Stat.Size <= largeObjectSize
		if isSmall || version.Encoding == store.EncodingChunked {
			continue
		}
		err := t.repackObject(*version, repacked[version.Stat.ID])
		if errors.Is(err, store.ErrDamaged) {
			continue // Verify reports it.
		}
		if err != nil {
			return err
		}
		repacked[version.Stat.ID] = version
	}
	return nil
}

// registerVersion adds object to the version list of path in its root, and returns the listed objects that still
// exist. Their directories are closed, because a database may have thousands of versions.
func registerVersion(path format.Path, object *store.Object) ([]*store.Object, error) {
	root := object.Dir.Root
	listDir, err := store.OpenOrCreateDir(root.Dir, store.VersionsDir)
	if err != nil {
		return nil, err
	}
	defer listDir.Close()
	listName := store.HashPath(string(path))
	list, _ := store.ReadFile(listDir, listName)
	var versions []*store.Object
	var lines []string
	for _, line := range append(strings.Fields(string(list)), string(object.Dir.Txn)+"/"+object.Name) {
		id, name, _ := strings.Cut(line, "/")
		isValid := format.IsValidID(id) && format.ParseObjectSeq(name) != 0 && !strings.ContainsAny(name, `/\`)
		if !isValid || slices.Contains(lines, line) {
			continue
		}
		if version, err := findObject(root, format.TxnID(id), name); err == nil {
			versions = append(versions, version)
			lines = append(lines, line)
		}
	}
	return versions, store.WriteFile(listDir, listName, []byte(strings.Join(lines, "\n")+"\n"))
}

// findObject returns the object name of the transaction id in root. Its directory is closed.
func findObject(root *store.ObjectRoot, id format.TxnID, name string) (*store.Object, error) {
	dir, err := root.OpenObjectDir(id)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Find(name)
}

// repackObject replaces object by chunks. If duplicate is not nil, it was a link to the same file and has already
// been repacked. The directories of both are closed.
func (t *task) repackObject(object store.Object, duplicate *store.Object) (err error) {
	object.Dir, err = object.Dir.Root.OpenObjectDir(object.Dir.Txn)
	if err != nil {
		return err
	}
	defer object.Dir.Close()
	if err := t.removePartFile(&object); err != nil {
		return err
	}
	var digest format.Digest
	err = failpoint.Run(stepStage, func() (err error) {
		if duplicate != nil {
			return linkChunks(duplicate, &object)
		}
		var size int64
		digest, size, err = t.writeChunks(&object)
		if err != nil {
			return err
		}
		return t.checkAgainstEntry(&object, size, digest)
	})
	if err != nil {
		return errors.Join(err, t.removePartFile(&object))
	}
	return t.replaceObjects([]replacement{{&object, digest, object.Dir, store.EncodingChunked}})
}

// linkChunks links the chunks of the repacked object source into the temporary directory of destination.
func linkChunks(source, destination *store.Object) error {
	dir, err := source.Dir.Root.OpenObjectDir(source.Dir.Txn)
	if err != nil {
		return err
	}
	defer dir.Close()
	chunked := store.Object{Dir: dir, Name: source.Name, Encoding: store.EncodingChunked}
	return chunked.LinkChunks(destination.Dir.Dir, destination.Name+store.PartSuffix)
}

// checkAgainstEntry returns ErrDamaged unless size and digest are what the entry of object recorded. An entry
// records neither for the base of a delta.
func (t *task) checkAgainstEntry(object *store.Object, size int64, digest format.Digest) error {
	if strings.HasSuffix(object.Name, format.BaseSuffix) {
		return nil
	}
	manifest, err := t.workspace.OpenManifest(object.Dir.Txn)
	if err != nil {
		return err
	}
	defer manifest.Close()
	entry, err := manifest.Entry(format.ParseObjectSeq(object.Name))
	if err != nil || entry.Size() != size || entry.SHA256 != "" && entry.SHA256 != digest {
		path := object.Dir.JoinPath(object.FileName())
		return fmt.Errorf("repack %s: size %d, sha256 %s %w", path, size, digest, store.ErrDamaged)
	}
	return nil
}

// writeChunks writes the chunks of object to its temporary directory, and returns their combined digest and size.
func (t *task) writeChunks(object *store.Object) (digest format.Digest, size int64, err error) {
	source, err := store.OpenObject(object.Dir.Dir, object.FileName(), object.Encoding)
	if err != nil {
		return "", 0, err
	}
	defer source.Close()
	dir, err := store.OpenOrCreateDir(object.Dir.Dir, object.Name+store.PartSuffix)
	if err != nil {
		return "", 0, err
	}
	defer dir.Close()
	chunkDir := store.ObjectDir{Dir: dir, Root: object.Dir.Root, Txn: object.Dir.Txn}
	buffer, hash := make([]byte, chunkSize), sha256.New()
	for {
		length, readErr := store.ReadBuffer(source, buffer)
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			path := object.Dir.JoinPath(object.FileName())
			return "", 0, fmt.Errorf("repack %s %w: %w", path, store.ErrDamaged, readErr)
		}
		if length > 0 {
			if err := t.addChunk(chunkDir, chunk{source, size, buffer[:length]}); err != nil {
				return "", 0, err
			}
		}
		hash.Write(buffer[:length])
		size += int64(length)
		if readErr != nil {
			return store.DigestOf(hash), size, nil
		}
	}
}

// chunk is the data that source has at offset.
type chunk struct {
	source *store.ObjectReader
	offset int64
	data   []byte
}

// addChunk links c from the hash index into dir, or writes it if the index has no duplicate.
func (t *task) addChunk(dir store.ObjectDir, c chunk) error {
	index, err := t.remover.OpenHashIndex(dir.Root)
	if err != nil {
		return err
	}
	checksum := sha256.Sum256(c.data)
	digest := hex.EncodeToString(checksum[:])
	name := fmt.Sprintf("%010d-%s", c.offset/chunkSize, digest)
	isLinked, err := t.linkDuplicate(index, format.Digest(digest), store.EncodingPlain, dir.Dir, name)
	if isLinked || err != nil {
		return err
	}
	if err := errors.Join(t.throttle(), dir.Root.CheckFreeSpace(chunkSize)); err != nil {
		return err
	}
	if err := t.writeChunk(dir, name, c); err != nil {
		return err
	}
	_ = dir.Link(name, index, digest) // a failure only prevents deduplication
	return nil
}

// writeChunk writes c to the new file name in dir, and verifies it.
func (t *task) writeChunk(dir store.ObjectDir, name string, c chunk) error {
	file, err := store.CreateFile(dir.Dir, name)
	if err != nil {
		return err
	}
	length := int64(len(c.data))
	extent := platform.Extent{c.offset, length}
	if c.source.Encoding == store.EncodingPlain && c.source.File.FindDataExtent(c.offset, c.offset+length) == extent {
		// A copy in the kernel preserves the blocks that a reflink shares with the live file.
		_, err = file.CopyRange(c.source.File, c.offset, 0, length)
	} else {
		sparse := &store.SparseWriter{File: file}
		_, err = sparse.Write(c.data)
		err = errors.Join(err, sparse.Finish())
	}
	if stat, err := file.Stat(); err == nil {
		t.writer.Stats.AddUsage(dir.Root, store.AllocatedSize(&stat))
	}
	return errors.Join(err, verifyWrite(file, 0, c.data), file.Close())
}
