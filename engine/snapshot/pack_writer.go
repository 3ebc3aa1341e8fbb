package snapshot

import (
	"errors"
	"fmt"

	"stet/engine/store"
	"stet/platform"
	"stet/platform/failpoint"
)

const (
	// packBufferSize is the amount of content in one write.
	packBufferSize = 1 << 20
	// maxPackSize bounds the bytes that are rewritten to release a part of a pack.
	maxPackSize = 32 << 20
)

// packWriter appends small blobs to new packs. It is not safe for concurrent use.
type packWriter struct {
	packs *packSet

	id          packID // 0 if no pack has been begun
	at          store.PathAt
	file        platform.File // open if writtenSize > 0
	writtenSize int64
	buffer      []byte
}

// add stores data, whose digest is sum, unless equal content is stored. The result is readable after finish.
func (w *packWriter) add(data []byte, sum digest) (stored blob, err error) {
	if w.id == 0 {
		w.id, w.at, err = w.packs.allocateName()
		if err != nil {
			return blob{}, err
		}
	}
	offset := w.writtenSize + int64(len(w.buffer))
	candidate := blob{digest: sum, pack: w.id, offset: offset, size: int64(len(data))}
	stored = w.packs.addBlob(candidate)
	if stored != candidate {
		return stored, nil
	}
	w.buffer = append(w.buffer, data...)
	switch {
	case offset >= maxPackSize:
		err = w.finish()
	case len(w.buffer) >= packBufferSize:
		err = w.flush()
	}
	return stored, err
}

// flush writes the buffer. After a failure the pack is deleted, and no blob that add has returned may be used.
func (w *packWriter) flush() (err error) {
	if len(w.buffer) == 0 {
		return nil
	}
	if w.writtenSize == 0 {
		w.file, err = store.CreateFile(w.at.Dir, w.at.Name)
	}
	if err == nil {
		err = failpoint.Run(stepWritePack, func() error {
			_, err := w.file.WriteAt(w.buffer, w.writtenSize)
			return err
		})
		if err != nil {
			err = errors.Join(err, w.file.Close(), w.at.Dir.Unlink(w.at.Name))
		}
	}
	w.writtenSize += int64(len(w.buffer))
	w.buffer = w.buffer[:0]
	if err != nil {
		w.id, w.writtenSize = 0, 0
		return fmt.Errorf("write pack %s: %w", w.at.Name, err)
	}
	return nil
}

// finish completes and registers the current pack.
func (w *packWriter) finish() error {
	if err := w.flush(); err != nil || w.writtenSize == 0 {
		return err
	}
	err := errors.Join(w.file.Close(), w.packs.register(w.id))
	w.id, w.writtenSize = 0, 0
	return err
}
