package maintenance

import (
	"crypto/sha256"
	"errors"
	"io"
	"syscall"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// Equal content is stored once, as hard links to one file. The hash index of an object root has one more link to
// each file, named after its digest. The link count is the only reference count.

// linkDuplicate links the file that index has for digest and encoding to name in dir, and reports whether it did.
// It removes an indexed file that is damaged or cannot be linked.
func (t *task) linkDuplicate(
	index platform.Dir, digest format.Digest, encoding store.Encoding, dir platform.Dir, name string,
) (bool, error) {
	key := string(digest) + string(encoding)
	actualDigest, err := t.hashFile(index, key, encoding)
	if t.isAborted(err) {
		return false, err
	}
	if errors.Is(err, syscall.ENOENT) {
		return false, nil
	}
	if err == nil && actualDigest == digest {
		if err := index.Link(key, dir, name); err == nil {
			return true, nil
		}
	}
	_ = index.Unlink(key)
	return false, nil
}

// hashFile returns the digest of the decoded content of name in dir.
func (t *task) hashFile(dir platform.Dir, name string, encoding store.Encoding) (format.Digest, error) {
	source, err := store.OpenObject(dir, name, encoding)
	if err != nil {
		return "", err
	}
	defer source.Close()
	hash := sha256.New()
	err = t.copyThrottled(hash, source)
	return store.DigestOf(hash), err
}

func (t *task) copyThrottled(destination io.Writer, source io.Reader) error {
	throttled := io.MultiWriter(destination, throttleWriter{t})
	_, err := store.CopyBuffered(throttled, source, nil)
	return err
}
