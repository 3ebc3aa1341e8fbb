package history

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// Version is a readable version of a file, in the store or on disk. The content of a symlink is its target.
type Version struct {
	Kind platform.Kind
	Mode platform.Mode
	Size int64 // lowering it selects a prefix of the content

	openSource sourceOpener
}

// sourceOpener returns a reader at the first byte of some content, which may be longer than [Version.Size].
type sourceOpener func() (_ io.Reader, closeSource func(), _ error)

// newVersion calls openFile only if state is a regular file.
func newVersion(state *format.State, openFile sourceOpener) *Version {
	if state.Kind == platform.KindFile {
		return &Version{Kind: state.Kind, Mode: state.Mode, Size: state.Size, openSource: openFile}
	}
	openTarget := func() (io.Reader, func(), error) { return strings.NewReader(string(state.Target)), func() {}, nil }
	return &Version{Kind: state.Kind, Mode: state.Mode, Size: int64(len(state.Target)), openSource: openTarget}
}

// OpenCaptured returns the version that entry captured. It fails if the content was removed from the store or does not
// match its hash.
func (r *Reader) OpenCaptured(entry *format.Entry) (*Version, error) {
	if entry.Before == nil {
		return nil, fmt.Errorf("open %s: entry %d of transaction %s has no file state",
			entry.Path, entry.Seq, entry.Txn)
	}
	const maxBufferedBytes = 16 << 10 // up to this size, keeping the content is cheaper than opening it again
	if entry.Before.Kind == platform.KindFile {
		if entry.Before.Size <= maxBufferedBytes {
			var content bytes.Buffer
			if _, err := r.verifyCapture(entry, &content); err != nil {
				return nil, err
			}
			return NewMemoryVersion(entry.Before.Mode, content.Bytes()), nil
		}
		if _, err := r.verifyCapture(entry, io.Discard); err != nil {
			return nil, err
		}
	}
	return newVersion(entry.Before, func() (io.Reader, func(), error) {
		content, err := r.workspace.OpenContent(entry)
		if err != nil {
			return nil, nil, err
		}
		source, err := content.NewReader()
		if err != nil {
			content.Close()
			return nil, nil, err
		}
		return source, content.Close, nil
	}), nil
}

// GetCaptureDigest returns the SHA-256 of the content that entry captured, and computes it if the manifest has none
// yet. It is empty for an entry without content.
func (r *Reader) GetCaptureDigest(entry *format.Entry) (format.Digest, error) {
	if entry.SHA256 != "" || entry.Method == "" || entry.Removal != "" {
		return entry.SHA256, nil
	}
	return r.verifyCapture(entry, io.Discard)
}

// verifyCapture writes the content of entry to destination, and returns its digest.
func (r *Reader) verifyCapture(entry *format.Entry, destination io.Writer) (format.Digest, error) {
	content, err := r.workspace.OpenContent(entry)
	if err != nil {
		return "", err
	}
	defer content.Close()
	return content.VerifyInto(destination)
}

// OpenLive returns the current version of the file at absolutePath, or nil if it does not exist.
func OpenLive(absolutePath string) (*Version, error) {
	info, err := os.Lstat(absolutePath)
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil //nolint:nilnil // A missing file is a valid result.
	}
	if err != nil {
		return nil, err
	}
	if info.Mode()&os.ModeSymlink != 0 {
		target, err := os.Readlink(absolutePath)
		return newVersion(&format.State{Kind: platform.KindSymlink, Target: format.Text(target)}, nil), err
	}
	stat, err := platform.StatPath(absolutePath)
	if err != nil {
		return nil, err
	}
	return newVersion(format.StateOf(&stat), func() (io.Reader, func(), error) {
		file, err := os.Open(absolutePath)
		if err != nil {
			return nil, nil, err
		}
		return file, func() { _ = file.Close() }, nil
	}), nil
}

// OpenSnapshot returns the version that snapshot locates, or nil if the path did not exist. root is the current path
// of the workspace.
func (r *Reader) OpenSnapshot(root string, snapshot PathSnapshot) (version *Version, err error) {
	switch {
	case snapshot.Capture != nil:
		version, err = r.OpenCaptured(snapshot.Capture.Entry)
	case snapshot.LivePath != "":
		version, err = OpenLive(snapshot.LivePath.In(root))
	}
	if version == nil || snapshot.State == nil || version.Kind != platform.KindFile {
		return version, err
	}
	appends := AppendIndex{}
	appends.Add(snapshot.FirstAppend)
	if !appends.IsPrefix(snapshot.State, version, version.Size) {
		return nil, fmt.Errorf("%s: %w", snapshot.Path, ErrNoCopy)
	}
	version.Size, version.Mode = snapshot.State.Size, snapshot.State.Mode
	return version, nil
}

// versionReader reads exactly remainingBytes from source.
type versionReader struct {
	source         io.Reader
	closeSource    func()
	remainingBytes int64
}

func (r *versionReader) Read(buffer []byte) (int, error) {
	if r.remainingBytes <= 0 {
		return 0, io.EOF
	}
	count, err := r.source.Read(buffer[:min(int64(len(buffer)), r.remainingBytes)])
	r.remainingBytes -= int64(count)
	if errors.Is(err, io.EOF) && r.remainingBytes > 0 {
		err = fmt.Errorf("read content: %d bytes are missing: %w", r.remainingBytes, io.ErrUnexpectedEOF)
	}
	return count, err
}

func (r *versionReader) Close() error {
	r.closeSource()
	return nil
}

// Open returns a reader of the content. A read fails if the content has become shorter than Size.
func (v *Version) Open() (io.ReadCloser, error) { return v.openAt(0) }

// openAt seeks to offset if the source allows that, and otherwise reads the preceding bytes.
func (v *Version) openAt(offset int64) (io.ReadCloser, error) {
	source, closeSource, err := v.openSource()
	if err != nil {
		return nil, err
	}
	if seeker, isSeekable := source.(io.Seeker); isSeekable {
		_, err = seeker.Seek(offset, io.SeekStart)
	} else {
		_, err = io.CopyN(io.Discard, source, offset)
	}
	if err != nil {
		closeSource()
		return nil, err
	}
	return &versionReader{source, closeSource, v.Size - offset}, nil
}

// ReadAt implements [io.ReaderAt].
func (v *Version) ReadAt(buffer []byte, offset int64) (int, error) {
	reader, err := v.openAt(offset)
	if err != nil {
		return 0, err
	}
	defer func() { _ = reader.Close() }()
	return io.ReadFull(reader, buffer)
}

// CopyTo writes the content to destination.
func (v *Version) CopyTo(destination io.Writer) error {
	reader, err := v.Open()
	if err != nil {
		return err
	}
	_, err = io.Copy(destination, reader)
	return errors.Join(err, reader.Close())
}

// ReadPrefix returns at most the first maxBytes of the content.
func (v *Version) ReadPrefix(maxBytes int64) ([]byte, error) {
	buffer := make([]byte, min(maxBytes, v.Size))
	count, err := v.ReadAt(buffer, 0)
	return buffer[:count], err
}

// IsBinary reports whether the start of the content has a NUL, which is git's test.
func (v *Version) IsBinary() (bool, error) {
	const inspectedBytes = 8000
	prefix, err := v.ReadPrefix(inspectedBytes)
	return bytes.IndexByte(prefix, 0) >= 0, err
}

// ComputeDigest returns the SHA-256 of the content.
func (v *Version) ComputeDigest() (format.Digest, error) {
	hash := sha256.New()
	err := v.CopyTo(hash)
	return store.DigestOf(hash), err
}

// NewMemoryVersion returns a regular file with mode and content.
func NewMemoryVersion(mode platform.Mode, content []byte) *Version {
	openContent := func() (io.Reader, func(), error) { return bytes.NewReader(content), func() {}, nil }
	return &Version{Kind: platform.KindFile, Mode: mode, Size: int64(len(content)), openSource: openContent}
}
