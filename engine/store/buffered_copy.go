package store

import (
	"bytes"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"sync"

	"stet/engine/format"
	"stet/platform"
)

// BlockSize is the unit of disk allocation, and so the shortest run of zeros that can be a hole.
const BlockSize = 4096

const copyBufferSize = 256 << 10

var (
	copyBuffers = sync.Pool{New: func() any { return new([copyBufferSize]byte) }}
	zeroBlock   [BlockSize]byte
)

// DigestOf returns the current sum of h, which is a SHA-256.
func DigestOf(h hash.Hash) format.Digest { return format.Digest(hex.EncodeToString(h.Sum(nil))) }

// CopyBuffered copies r to w in full buffers. An error of r passes through wrapReadError, unless that is nil.
func CopyBuffered(w io.Writer, r io.Reader, wrapReadError func(error) error) (byteCount int64, err error) {
	buffer, _ := copyBuffers.Get().(*[copyBufferSize]byte)
	defer copyBuffers.Put(buffer)
	for {
		n, readErr := ReadBuffer(r, buffer[:])
		_, err = w.Write(buffer[:n])
		if err != nil {
			return byteCount, err
		}
		byteCount += int64(n)
		switch {
		case readErr == nil:
		case errors.Is(readErr, io.EOF):
			return byteCount, nil
		case wrapReadError != nil:
			return byteCount, wrapReadError(readErr)
		default:
			return byteCount, readErr
		}
	}
}

// ReadBuffer fills buffer from r, and returns r's error unchanged. io.ReadFull reports both a short last
// read and a truncated zstd stream as io.ErrUnexpectedEOF.
func ReadBuffer(r io.Reader, buffer []byte) (byteCount int, err error) {
	for byteCount < len(buffer) && err == nil {
		var n int
		n, err = r.Read(buffer[byteCount:])
		byteCount += n
	}
	return byteCount, err
}

// SparseWriter writes to an empty File, and leaves a hole for each block of zeros.
type SparseWriter struct {
	File platform.File

	offset  int64 // of the next byte
	dataEnd int64 // the size of File
}

func (w *SparseWriter) Write(p []byte) (int, error) {
	for start := 0; start < len(p); {
		end := start
		for end < len(p) && !bytes.HasPrefix(p[end:], zeroBlock[:]) {
			end = min(end+BlockSize, len(p))
		}
		if end > start {
			_, err := w.File.WriteAt(p[start:end], w.offset+int64(start))
			if err != nil {
				return start, err
			}
			w.dataEnd = w.offset + int64(end)
		}
		start = end + BlockSize
	}
	w.offset += int64(len(p))
	return len(p), nil
}

// Finish extends File over a trailing hole.
func (w *SparseWriter) Finish() error {
	if w.dataEnd == w.offset {
		return nil
	}
	return w.File.Truncate(w.offset)
}
