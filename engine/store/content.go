package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"syscall"

	"stet/engine/format"
	"stet/platform"
)

// The reasons why an entry's content cannot be read.
var (
	ErrRemoved = errors.New("is no longer in the store")
	ErrDamaged = errors.New("does not match its record")
)

// Content is the bytes that an entry captured, in any encoding. It is not safe for concurrent use.
type Content struct {
	Dir ObjectDir

	entry      *format.Entry
	readers    []*ObjectReader // one for each of entry.ObjectNames
	isConsumed bool            // readers are not at their start
}

// OpenContent opens what e captured. It returns ErrRemoved if that has expired or was purged, and ENOENT if an
// object is missing.
func (ws *Workspace) OpenContent(e *format.Entry) (*Content, error) {
	if e.Removal != "" {
		return nil, fmt.Errorf("the copy of %s %w: %s", e.Path, ErrRemoved, e.Removal.Explain())
	}
	if e.Method == "" || e.Before == nil || !format.IsValidID(string(e.Txn)) {
		return nil, fmt.Errorf("transaction %s captured no content of %s", e.Txn, e.Path)
	}
	err := error(syscall.ENOENT)
	for root := range ws.ObjectRoots {
		c := &Content{entry: e}
		c.Dir, err = root.OpenObjectDir(e.Txn)
		if err == nil {
			err = c.openReaders()
			if err == nil {
				return c, nil
			}
			c.Close()
		}
		if !errors.Is(err, syscall.ENOENT) {
			return nil, c.wrapReadError(err)
		}
	}
	return nil, fmt.Errorf("the stored copy of %s (object %s/%d) is missing: %w", e.Path, e.Txn, e.Seq, err)
}

// WriteContent is [Content.WriteTo] for the objects of e in the directory.
func (d ObjectDir) WriteContent(e *format.Entry, w io.Writer) (int64, error) {
	c := &Content{Dir: d, entry: e}
	defer c.CloseReaders()
	if err := c.openReaders(); err != nil {
		return 0, c.wrapReadError(err)
	}
	return c.WriteTo(w)
}

func (c *Content) openReaders() error {
	for _, name := range c.entry.ObjectNames() {
		reader, err := openAnyEncoding(c.Dir.Dir, name)
		if err != nil {
			return err
		}
		c.readers = append(c.readers, reader)
	}
	return nil
}

// CloseReaders closes the objects, and leaves Dir open.
func (c *Content) CloseReaders() {
	for _, reader := range c.readers {
		reader.Close()
	}
	c.readers = nil
}

// Close closes the objects and Dir.
func (c *Content) Close() {
	c.CloseReaders()
	c.Dir.Close()
}

// Describe names the captured path and its object, for an error message.
func (c *Content) Describe() string {
	return fmt.Sprintf("the stored copy of %s (%s)", c.entry.Path, c.Dir.JoinPath(c.entry.ObjectNames()[0]))
}

func (c *Content) wrapReadError(err error) error {
	return fmt.Errorf("%s cannot be read: %w", c.Describe(), err)
}

func (c *Content) newDamagedError() error { return fmt.Errorf("%s %w", c.Describe(), ErrDamaged) }

// PlainFile returns the file that holds exactly the content, and false if there is none.
func (c *Content) PlainFile() (platform.File, bool) {
	if len(c.readers) != 1 {
		return platform.File{}, false
	}
	return c.readers[0].File, c.readers[0].Encoding == EncodingPlain
}

// NewReader returns a reader at offset 0, and invalidates the previous one. It reads up to one byte past the
// recorded size, so that the caller can detect an object that is too long.
func (c *Content) NewReader() (io.Reader, error) {
	size := c.entry.Before.Size
	if f, isPlain := c.PlainFile(); isPlain {
		return io.NewSectionReader(f, 0, size+1), nil
	}
	if c.isConsumed {
		c.CloseReaders()
		if err := c.openReaders(); err != nil {
			return nil, c.wrapReadError(err)
		}
	}
	c.isConsumed = true
	if c.entry.Method != format.Delta {
		return io.LimitReader(c.readers[0], size+1), nil
	}
	return &deltaReader{patch: c.readers[0], base: c.readers[1], changed: c.entry.Base.Changed, size: size}, nil
}

// WriteTo writes the content to w. It checks the size, but not the digest.
func (c *Content) WriteTo(w io.Writer) (int64, error) {
	reader, err := c.NewReader()
	if err != nil {
		return 0, err
	}
	byteCount, err := CopyBuffered(w, reader, c.wrapReadError)
	if errors.Is(err, io.ErrUnexpectedEOF) || err == nil && byteCount != c.entry.Before.Size {
		err = c.newDamagedError()
	}
	return byteCount, err
}

// Verify returns the content's digest, and ErrDamaged if the size or the digest differs from the entry's.
func (c *Content) Verify() (format.Digest, error) { return c.VerifyInto(io.Discard) }

// VerifyInto is Verify, and also writes the content to w.
func (c *Content) VerifyInto(w io.Writer) (format.Digest, error) {
	h := sha256.New()
	_, err := c.WriteTo(io.MultiWriter(h, w))
	digest := DigestOf(h)
	if err == nil && c.entry.SHA256 != "" && digest != c.entry.SHA256 {
		err = c.newDamagedError()
	}
	return digest, err
}

// verifyPlainFile is Verify for content that is exactly f. It reads f only if the entry has a digest.
func (c *Content) verifyPlainFile(f platform.File) error {
	if c.entry.SHA256 != "" {
		_, err := c.Verify()
		return err
	}
	st, err := f.Stat()
	if err == nil && (st.Kind() != platform.KindFile || st.Size != c.entry.Before.Size) {
		err = c.newDamagedError()
	}
	return err
}

// Fill writes the content to the empty file destination, by reflink if possible, and preserves holes. It fails if
// Verify would, and the caller must then discard destination.
func (c *Content) Fill(destination platform.File) error {
	size := c.entry.Before.Size
	f, isPlain := c.PlainFile()
	if isPlain && size > BlockSize {
		if err := c.verifyPlainFile(f); err != nil {
			return err
		}
		return destination.CopyFrom(f, size)
	}
	writer := &SparseWriter{File: destination}
	_, err := c.VerifyInto(writer)
	if err != nil {
		return err
	}
	return writer.Finish()
}
