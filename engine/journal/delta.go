package journal

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"syscall"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
	"stet/platform/failpoint"
)

// maxExtents bounds the changed ranges of a delta. Above it, the whole file is copied.
const maxExtents = 1 << 16

// HasObject reports whether the content id is in the store, and so can be a [format.Base].
func (w *Writer) HasObject(id format.ObjectID) bool {
	dirs := w.Roots.OpenObjectDirs(id.Txn)
	defer dirs.Close()
	_, err := dirs.Find(id.Seq.ObjectName())
	return err == nil
}

// copyDelta captures the ranges base.Changed of source. The delta gets its own hard link to base.Object, so that it
// depends on no other entry.
func (t *Txn) copyDelta(source *copySource, base format.Base) (*Intent, error) {
	e := source.entry
	base.Changed = mergeExtents(base.Changed, e.Before.Size)
	if len(base.Changed) > maxExtents {
		return nil, syscall.E2BIG
	}
	e.Method, e.Base = format.Delta, &base
	dirs := t.writer.Roots.OpenObjectDirs(base.Object.Txn)
	defer dirs.Close()
	baseObject, err := dirs.Find(base.Object.Seq.ObjectName())
	if err != nil {
		return nil, err
	}
	release, err := t.reserveSpace(baseObject.Dir.Root, e.ObjectBytes())
	if err != nil {
		return nil, err
	}
	defer release()
	return t.storeObject(e, source.caller, baseObject.Dir.Root, func(intent *Intent) error {
		dir, baseName := intent.objectDir.Dir, intent.seq.ObjectName()+format.BaseSuffix
		if err := failpoint.Run(stepLink, func() error { return baseObject.LinkTo(dir, baseName) }); err != nil {
			return err
		}
		return intent.publishCopy(func(name string) error { return copyExtents(source.file, dir, name, base.Changed) })
	})
}

// mergeExtents returns extents in ascending order, without overlap, and truncated at size.
func mergeExtents(extents []platform.Extent, size int64) []platform.Extent {
	merged := []platform.Extent{}
	compareOffsets := func(a, b platform.Extent) int { return cmp.Compare(a[0], b[0]) }
	for _, extent := range slices.SortedFunc(slices.Values(extents), compareOffsets) {
		offset, length := extent[0], min(extent[1], size-extent[0])
		last := len(merged) - 1
		switch {
		case length <= 0:
		case last >= 0 && offset <= merged[last][0]+merged[last][1]:
			merged[last][1] = max(merged[last][1], offset+length-merged[last][0])
		default:
			merged = append(merged, platform.Extent{offset, length})
		}
	}
	return merged
}

// copyExtents writes the concatenated extents of source to the new file name in dir.
func copyExtents(source platform.File, dir platform.Dir, name string, extents []platform.Extent) error {
	destination, err := store.CreateFile(dir, name)
	if err != nil {
		return err
	}
	writer := &store.SparseWriter{File: destination}
	for _, extent := range extents {
		_, err = io.CopyN(writer, io.NewSectionReader(source, extent[0], extent[1]), extent[1])
		if err != nil {
			break
		}
	}
	return errors.Join(err, writer.Finish(), destination.Close())
}
