package maintenance

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
	"stet/platform/failpoint"
)

// drainTransaction moves the objects of the transaction id from the staging root to the primary root. It lists the
// directory instead of the manifest, so that it also moves objects without a record.
func (t *task) drainTransaction(id format.TxnID) error {
	staging, primary := t.writer.Roots.Staging, t.writer.Roots.Primary
	if staging == nil {
		return nil
	}
	source, err := staging.OpenObjectDir(id)
	if err != nil {
		return store.IgnoreNotExist(err)
	}
	defer source.Close()
	var names []string
	var wasOpen bool
	t.writer.WithLock(id, func(isOpen bool) {
		wasOpen = isOpen
		names, err = source.Names()
	})
	if err != nil || wasOpen {
		return err
	}
	dir, err := store.OpenOrCreateDir(primary.Objects, string(id))
	if err != nil {
		return err
	}
	defer dir.Close()
	err = t.moveObjects(source, store.ObjectDir{Dir: dir, Root: primary, Txn: id}, names)
	t.writer.WithLock(id, func(isOpen bool) {
		if !isOpen {
			_ = staging.Objects.Rmdir(string(id)) // fails unless it is empty
		}
	})
	return err
}

// moveObjects moves names from source to destination. It continues past an object that cannot be copied.
func (t *task) moveObjects(source, destination store.ObjectDir, names []string) error {
	var batch []replacement
	var lastErr error
	for _, name := range names {
		if strings.HasSuffix(name, store.PartSuffix) {
			_ = store.RemoveAll(source.Dir, name)
			continue
		}
		object, err := source.Find(name)
		if err == nil {
			err = t.copyToPrimaryRoot(object, destination)
		}
		if err != nil {
			lastErr = err
			if t.isAborted(err) {
				break
			}
			continue
		}
		batch = append(batch, replacement{old: object, dir: destination})
		// The file's other names are linked to the copy, which needs its final name for that.
		if len(batch) >= batchSize || object.Stat.Links > 1 {
			if err := t.replaceObjects(batch); err != nil {
				return err
			}
			batch = nil
		}
	}
	return errors.Join(t.replaceObjects(batch), lastErr)
}

// copyToPrimaryRoot writes a verified copy of object to its temporary name in destination.
func (t *task) copyToPrimaryRoot(object *store.Object, destination store.ObjectDir) error {
	partName := object.Name + store.PartSuffix
	if err := errors.Join(t.throttle(), store.RemoveAll(destination.Dir, partName)); err != nil {
		return err
	}
	source, err := object.Dir.OpenReadOnly(object.Name)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	if path, found := t.drainedPaths[object.Stat.ID]; found {
		err := destination.Root.WithSubdir(string(path.Parent()), func(dir platform.Dir) error {
			return dir.Link(path.Base(), destination.Dir, partName)
		})
		if err == nil && store.HasSameBytes(destination.Dir, partName, source, object.Stat.Size) {
			return nil
		}
		_ = destination.Unlink(partName)
	}
	if err := destination.Root.CheckFreeSpace(store.AllocatedSize(&object.Stat)); err != nil {
		return err
	}
	err = failpoint.Run(stepStage, func() error {
		return t.copySparseFile(source, object.Stat.Size, destination.Dir, partName)
	})
	if err != nil {
		return errors.Join(err, store.IgnoreNotExist(destination.Unlink(partName)))
	}
	if stat, err := destination.Stat(partName); err == nil {
		t.writer.Stats.AddUsage(destination.Root, store.AllocatedSize(&stat))
	}
	if object.Stat.Links > 1 {
		t.drainedPaths[object.Stat.ID] = format.Path(destination.RelativePath() + "/" + object.Name)
	}
	return nil
}

// copySparseFile copies size bytes of source to the new file name in dir. It preserves holes and verifies each write.
func (t *task) copySparseFile(source platform.File, size int64, dir platform.Dir, name string) (err error) {
	destination, err := store.CreateFile(dir, name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, destination.Close()) }()
	buffer := make([]byte, min(size, chunkSize))
	for offset := int64(0); offset < size; {
		extent := source.FindDataExtent(offset, size)
		start, data := extent[0], buffer[:min(extent[1], chunkSize)]
		if _, err := source.ReadAt(data, start); err != nil {
			return err
		}
		if _, err := destination.WriteAt(data, start); err != nil {
			return err
		}
		if err := errors.Join(verifyWrite(destination, start, data), t.throttle()); err != nil {
			return err
		}
		offset = start + int64(len(data))
	}
	return destination.Truncate(size)
}

// verifyWrite fails unless file has the bytes expected at offset.
func verifyWrite(file platform.File, offset int64, expected []byte) error {
	actual := make([]byte, len(expected))
	if _, err := file.ReadAt(actual, offset); err != nil {
		return fmt.Errorf("verify copy: read %d bytes at offset %d: %w", len(expected), offset, err)
	}
	if !bytes.Equal(actual, expected) {
		return fmt.Errorf("verify copy: read-back mismatch at offset %d, length %d", offset, len(expected))
	}
	return nil
}

// removeStagingRoot drains the staging root, if there is one, and removes it from the workspace once it is empty.
func (t *task) removeStagingRoot() error {
	staging := t.writer.Roots.Staging
	if staging == nil {
		return nil
	}
	var errs []error
	for _, name := range store.ListNames(staging.Dir, store.ObjectsDir) {
		err := t.drainTransaction(format.TxnID(name))
		if !isOutOfSpace(err) {
			errs = append(errs, err)
		}
	}
	if err := staging.Dir.Rmdir(store.ObjectsDir); err == nil {
		store.RemoveRootDirectory(t.writer.Tree.Backing, t.workspace.ID)
	}
	return errors.Join(errs...)
}
