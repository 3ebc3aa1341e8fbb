package format

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"stet/platform"
)

// windowMargin is how many bytes a readWindow reads before a line, and at least after its start.
const windowMargin = 4096

// readWindow caches a range of a file, so that neighboring lines are read with one system call in either order.
type readWindow struct {
	offset int64
	data   []byte
}

// findLine returns the line that begins at offset, and false unless the window has all of it.
func (w *readWindow) findLine(offset int64) (text []byte, found bool) {
	if offset < w.offset || offset > w.offset+int64(len(w.data)) {
		return nil, false
	}
	text, _, found = bytes.Cut(w.data[offset-w.offset:], []byte{'\n'})
	return text, found
}

// decodeLine decodes the line of f that begins at offset into record.
func (w *readWindow) decodeLine(f platform.File, offset int64, record *Record) error {
	text, found := w.findLine(offset)
	for size := 2 * windowMargin; !found; size *= 2 {
		w.offset = max(offset-windowMargin, 0)
		buffer := slices.Grow(w.data[:0], size)[:size]
		n, err := f.ReadAt(buffer, w.offset)
		w.data = buffer[:n]
		text, found = w.findLine(offset)
		if !found && (n < size || size > MaxLineLength+windowMargin) {
			return errors.Join(io.ErrUnexpectedEOF, err)
		}
	}
	return decodeRecord(bytes.TrimSpace(text), record)
}
