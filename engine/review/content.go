package review

import (
	"bytes"
	"fmt"
	"strings"
	"sync"

	"github.com/aymanbagabas/go-udiff"

	"stet/engine/history"
	"stet/platform"
)

// These bound what a review reads to compare or to count lines. Past them it does without.
const (
	maxComparedFiles        = 2000
	maxCountedFiles         = 100 // in one call
	maxCountedFilesInReview = 1000
	maxReadBytes            = 256 << 10
)

// contentSource opens the two versions of a change.
type contentSource struct {
	reader   *history.Reader
	root     string
	getIndex func() *history.ContentIndex
}

// newContentSource returns a source that follows files through entries. Closing its reader releases what it keeps open.
func (r *Reviewer) newContentSource(entries []*history.Change) *contentSource {
	reader := history.NewCachingReader(r.workspace)
	return &contentSource{reader: reader, root: r.root, getIndex: sync.OnceValue(func() *history.ContentIndex {
		return reader.NewLoadedContentIndex(entries)
	})}
}

// openBefore returns the version before change, or nil if the path did not exist.
func (s *contentSource) openBefore(change *Change) (*history.Version, error) {
	f := change.before
	if f == nil {
		return nil, nil //nolint:nilnil // A missing file is a valid result.
	}
	var version *history.Version
	var err error
	switch {
	case f.capture != nil:
		version, err = s.reader.OpenCaptured(f.capture.Entry)
	case f.kind == platform.KindFile && f.first.Before != nil:
		return s.getIndex().OpenBefore(f.first.Entry, history.NewLiveOpener(s.root))
	default:
		return s.openFinal(f)
	}
	if state := f.first.Before; err == nil && state != nil && version.Kind == platform.KindFile {
		version.Size, version.Mode = min(version.Size, state.Size), state.Mode
	}
	return version, err
}

// openAfter returns the version after change, or nil if the path did not exist.
func (s *contentSource) openAfter(change *Change) (*history.Version, error) {
	if change.after == nil {
		return nil, nil //nolint:nilnil // A missing file is a valid result.
	}
	return s.openFinal(change.after)
}

func (s *contentSource) openFinal(f *file) (*history.Version, error) {
	entry := *f.last.Entry
	entry.Path = f.path // a parent directory may have been renamed since
	if entry.After != nil && entry.After.Kind == platform.KindFile {
		return s.getIndex().OpenAfter(&entry, history.NewLiveOpener(s.root))
	}
	// Only a capture records the target of a symlink, which cannot change.
	if capture := s.getIndex().FindCapture(entry.After); capture != nil {
		return s.reader.OpenCaptured(capture)
	}
	version, err := history.OpenLive(f.path.In(s.root))
	if err == nil && (version == nil || entry.After != nil && version.Kind != entry.After.Kind) {
		err = fmt.Errorf("%s: %w", f.path, history.ErrNoCopy)
	}
	return version, err
}

// readSmallVersions returns the content before and after change, and false unless both are readable and small.
func (s *contentSource) readSmallVersions(change *Change) (contents [2][]byte, isRead bool) {
	if change.IsDirectory() || change.before != nil && change.before.first.Size() > maxReadBytes ||
		change.after != nil && change.after.getSize() > maxReadBytes {
		return contents, false
	}
	for index, open := range []func(*Change) (*history.Version, error){s.openBefore, s.openAfter} {
		version, err := open(change)
		if err == nil && version != nil {
			contents[index], err = version.ReadPrefix(maxReadBytes)
		}
		if err != nil {
			return contents, false
		}
	}
	return contents, true
}

// dropUnchanged omits the files that were rewritten with the content that they had.
func (s *contentSource) dropUnchanged(changes Changes) Changes {
	defer s.reader.Close()
	comparedCount := 0
	return changes.Filter(func(change *Change) bool {
		if change.Status != Modified || change.IsOnlyCopy() || change.CacheDirectory != "" ||
			!change.hasEqualSizeAndMode() || comparedCount == maxComparedFiles {
			return true
		}
		comparedCount++
		contents, isRead := s.readSmallVersions(change)
		return !isRead || !bytes.Equal(contents[0], contents[1])
	})
}

// LineCounts is the size of a patch.
type LineCounts struct{ Added, Removed int }

// CountLines counts the lines that changes, which are of this review, add to and remove from text files. It returns
// false if there are too many, or one is large or cannot be read.
func (r *Review) CountLines(changes Changes) (counts LineCounts, isKnown bool) {
	if len(changes) > maxCountedFiles || r.countedFileCount > maxCountedFilesInReview {
		return counts, false
	}
	r.countedFileCount += len(changes)
	defer r.content.reader.Close()
	for _, change := range changes {
		if change.IsDirectory() {
			continue
		}
		contents, isRead := r.content.readSmallVersions(change)
		if !isRead {
			return counts, false
		}
		if isBinary(contents[0]) || isBinary(contents[1]) {
			continue
		}
		before := string(contents[0])
		for _, edit := range udiff.Lines(before, string(contents[1])) {
			counts.Added += countLines(edit.New)
			counts.Removed += countLines(before[edit.Start:edit.End])
		}
	}
	return counts, true
}

func isBinary(content []byte) bool { return bytes.IndexByte(content, 0) >= 0 }

func countLines(text string) (count int) {
	for range strings.Lines(text) {
		count++
	}
	return count
}
