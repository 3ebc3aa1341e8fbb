package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

const (
	// basesDir caches a deltaBase for each path, in a file named after the path's hash.
	basesDir = "bases"
	// minDeltaFileSize is the file size from which a copy is compared with the previous one.
	minDeltaFileSize = 256 << 10
	// diffBlockSize is the granularity of that comparison.
	diffBlockSize = 512
)

// deltaBase names the last full copy of a path. It is only a hint: a delta is computed from the object's bytes.
type deltaBase struct {
	Object format.ObjectID `json:"object"`
	// DeltaBytes is the total size of the deltas against Object. Each delta repeats the changes of the earlier
	// ones, so a new full copy is made once they have taken as much space as one.
	DeltaBytes int64 `json:"delta_bytes"`
}

// isDeltaCandidate excludes small files, and sparse ones, whose holes a copy skips and a comparison would read.
func isDeltaCandidate(st *platform.Stat) bool {
	return st.Size >= minDeltaFileSize && (st.Size < cloneFirstSize || store.AllocatedSize(st) >= st.Size/2)
}

// copyChangedBlocks captures source as a delta against the last full copy of its path, or returns nil.
func (t *Txn) copyChangedBlocks(source *copySource) *Intent {
	if !isDeltaCandidate(&source.stat) {
		return nil
	}
	w, path, size := t.writer, source.entry.Path, source.entry.Before.Size
	base, found := w.loadDeltaBase(store.HashPath(string(path)))
	if !found {
		return nil
	}
	changed, err := w.diffAgainstObject(base.Object, source.file, size, min(size/2, size-base.DeltaBytes))
	if err != nil {
		return nil
	}
	intent, err := t.copyDelta(source, format.Base{Object: base.Object, Changed: changed})
	if err != nil {
		return nil
	}
	base.DeltaBytes += intent.entry.ObjectBytes()
	w.saveDeltaBase(path, base)
	return intent
}

var errDeltaTooLarge = errors.New("the changed ranges exceed maxChangedBytes")

// diffAgainstObject returns the ranges in which the first size bytes of f differ from the object id.
func (w *Writer) diffAgainstObject(
	id format.ObjectID, f platform.File, size, maxChangedBytes int64,
) ([]platform.Extent, error) {
	dirs := w.Roots.OpenObjectDirs(id.Txn)
	defer dirs.Close()
	object, err := dirs.Find(id.Seq.ObjectName())
	if err != nil {
		return nil, err
	}
	base, err := store.OpenObject(object.Dir.Dir, object.FileName(), object.Encoding)
	if err != nil {
		return nil, err
	}
	defer base.Close()
	differ := &blockDiffer{base: base, maxChangedBytes: maxChangedBytes}
	readBytes, err := store.CopyBuffered(differ, io.NewSectionReader(f, 0, size), nil)
	if err == nil && readBytes != size {
		err = io.ErrUnexpectedEOF
	}
	return differ.changed, err
}

// blockDiffer is a writer that collects the ranges in which its input differs from base, or lies past its end.
type blockDiffer struct {
	base            io.Reader
	maxChangedBytes int64

	buffer       []byte
	offset       int64
	changed      []platform.Extent
	changedBytes int64
}

func (d *blockDiffer) Write(p []byte) (int, error) {
	if len(d.buffer) < len(p) {
		d.buffer = make([]byte, len(p))
	}
	baseLength, err := store.ReadBuffer(d.base, d.buffer[:len(p)])
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	for start := 0; start < len(p); start += diffBlockSize {
		end := min(start+diffBlockSize, len(p))
		if end > baseLength || !bytes.Equal(p[start:end], d.buffer[start:end]) {
			d.addRange(d.offset+int64(start), int64(end-start))
		}
	}
	d.offset += int64(len(p))
	if d.changedBytes > d.maxChangedBytes || len(d.changed) > maxExtents {
		return 0, errDeltaTooLarge
	}
	return len(p), nil
}

func (d *blockDiffer) addRange(offset, length int64) {
	d.changedBytes += length
	if last := len(d.changed) - 1; last >= 0 && d.changed[last][0]+d.changed[last][1] == offset {
		d.changed[last][1] += length
		return
	}
	d.changed = append(d.changed, platform.Extent{offset, length})
}

// loadDeltaBase reads the file name in basesDir.
func (w *Writer) loadDeltaBase(name string) (base deltaBase, found bool) {
	_ = w.Roots.Primary.WithSubdir(basesDir, func(dir platform.Dir) error {
		data, err := store.ReadFile(dir, name)
		found = err == nil && json.Unmarshal(data, &base) == nil && format.IsValidID(string(base.Object.Txn))
		return nil
	})
	return base, found
}

// saveDeltaBase ignores errors: without the hint, the next copy of path is a full one.
func (w *Writer) saveDeltaBase(path format.Path, base deltaBase) {
	data, err := json.Marshal(base)
	if err != nil {
		return
	}
	dir, err := store.OpenOrCreateDir(w.Roots.Primary.Dir, basesDir)
	if err != nil {
		return
	}
	defer dir.Close()
	_ = store.WriteFile(dir, store.HashPath(string(path)), data)
}

// PruneDeltaBases deletes the hints whose object has left the store.
func (w *Writer) PruneDeltaBases() {
	_ = w.Roots.Primary.WithSubdir(basesDir, func(dir platform.Dir) error {
		names, err := dir.Names()
		for _, name := range names {
			base, found := w.loadDeltaBase(name)
			if !found || !w.HasObject(base.Object) {
				_ = dir.Unlink(name)
			}
		}
		return err
	})
}
