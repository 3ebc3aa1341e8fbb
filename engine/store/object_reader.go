package store

import (
	"errors"
	"io"
	"slices"
	"syscall"

	"github.com/klauspost/compress/zstd"

	"stet/engine/format"
	"stet/platform"
)

// maxDecoderWindow bounds the memory that a damaged zstd header can claim.
const maxDecoderWindow = 64 << 20

// ObjectReader reads the decoded bytes of an object, from its start.
type ObjectReader struct {
	io.Reader
	Encoding Encoding
	File     platform.File // not set for EncodingChunked

	chunks  *chunkReader
	decoder *zstd.Decoder
}

// openAnyEncoding opens the object name in dir.
func openAnyEncoding(dir platform.Dir, name string) (reader *ObjectReader, err error) {
	for _, encoding := range encodings {
		reader, err = OpenObject(dir, name+string(encoding), encoding)
		if !errors.Is(err, syscall.ENOENT) {
			break
		}
	}
	return reader, err
}

// OpenObject opens fileName in dir, which has the given encoding.
func OpenObject(dir platform.Dir, fileName string, encoding Encoding) (*ObjectReader, error) {
	if encoding == EncodingChunked {
		chunkDir, names, err := openChunks(dir, fileName)
		if err != nil {
			return nil, err
		}
		chunks := &chunkReader{dir: chunkDir, names: names}
		return &ObjectReader{Reader: chunks, Encoding: encoding, chunks: chunks}, nil
	}
	f, err := dir.OpenReadOnly(fileName)
	if err != nil {
		return nil, err
	}
	reader := &ObjectReader{Reader: format.NewFileReader(f), Encoding: encoding, File: f}
	if encoding != EncodingCompressed {
		return reader, nil
	}
	decoder, err := zstd.NewReader(
		reader.Reader, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxDecoderWindow))
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	reader.Reader, reader.decoder = decoder, decoder
	return reader, nil
}

// Close closes the object.
func (r *ObjectReader) Close() {
	if r.Encoding == EncodingChunked {
		r.chunks.dir.Close()
		return
	}
	if r.decoder != nil {
		r.decoder.Close()
	}
	_ = r.File.Close()
}

// openChunks opens the chunked object name in parent, and returns the names of its chunks in order.
func openChunks(parent platform.Dir, name string) (platform.Dir, []string, error) {
	dir, err := parent.OpenDir(name)
	if err != nil {
		return dir, nil, err
	}
	names, err := dir.Names()
	if err != nil {
		dir.Close()
	}
	slices.Sort(names)
	return dir, names, err
}

// chunkReader reads the concatenation of files in dir.
type chunkReader struct {
	dir    platform.Dir
	names  []string // not completely read yet
	offset int64    // in names[0]
}

func (r *chunkReader) Read(p []byte) (int, error) {
	if len(r.names) == 0 {
		return 0, io.EOF
	}
	f, err := r.dir.OpenReadOnly(r.names[0])
	if err != nil {
		return 0, err
	}
	defer func() { _ = f.Close() }()
	n, err := f.ReadAt(p, r.offset)
	r.offset += int64(n)
	if errors.Is(err, io.EOF) {
		r.names, r.offset = r.names[1:], 0
		return n, nil
	}
	return n, err
}

// deltaReader reads base with the ranges in changed replaced by consecutive bytes of patch.
type deltaReader struct {
	base, patch  io.Reader
	changed      []platform.Extent // ascending, without overlap
	offset, size int64
}

func (r *deltaReader) Read(p []byte) (int, error) {
	for len(r.changed) > 0 && r.changed[0][0]+r.changed[0][1] <= r.offset {
		r.changed = r.changed[1:]
	}
	if r.offset >= r.size {
		return 0, io.EOF
	}
	source, end := r.base, r.size
	if len(r.changed) > 0 {
		end = r.changed[0][0]
		if end <= r.offset {
			source, end = r.patch, end+r.changed[0][1]
		}
	}
	n, err := io.ReadFull(source, p[:min(int64(len(p)), end-r.offset)])
	r.offset += int64(n)
	if err != nil || source != r.patch {
		return n, err
	}
	_, err = io.CopyN(io.Discard, r.base, int64(n))
	if errors.Is(err, io.EOF) { // base may end inside a changed range
		return n, nil
	}
	return n, err
}
