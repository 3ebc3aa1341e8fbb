package store

import (
	"crypto/sha256"
	"hash"
	"io"

	"stet/engine/format"
	"stet/platform"
)

// ResumableHash keeps the progress of one interrupted hash. The zero value is ready for use.
type ResumableHash struct {
	stat   platform.Stat // of the object
	state  hash.Hash     // of the bytes before offset; nil if there is nothing to resume
	offset int64
}

// VerifyInto is [Content.VerifyInto]. If the previous call was for the same unhashed object and failed, as when w
// cancels it, it continues at that offset, and w receives only the remaining bytes.
func (r *ResumableHash) VerifyInto(content *Content, w io.Writer) (format.Digest, error) {
	file, isPlain := content.PlainFile()
	if !isPlain || content.entry.SHA256 != "" {
		return content.VerifyInto(w)
	}
	stat, err := file.Stat()
	if err != nil {
		return "", content.wrapReadError(err)
	}
	if r.state == nil || stat.ID != r.stat.ID || stat.Ctime != r.stat.Ctime || stat.Size != r.stat.Size {
		*r = ResumableHash{stat: stat, state: sha256.New()}
	}
	size := content.entry.Before.Size
	reader := io.NewSectionReader(file, r.offset, size+1-r.offset)
	if _, err := CopyBuffered(io.MultiWriter(hashWriter{hash: r}, w), reader, content.wrapReadError); err != nil {
		return "", err
	}
	digest, byteCount := DigestOf(r.state), r.offset
	*r = ResumableHash{}
	if byteCount != size {
		return digest, content.newDamagedError()
	}
	return digest, nil
}

// hashWriter advances the state and the offset of hash together.
type hashWriter struct{ hash *ResumableHash }

func (w hashWriter) Write(data []byte) (int, error) {
	w.hash.offset += int64(len(data))
	return w.hash.state.Write(data)
}
