package onlycopy

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"stet/engine/format"
	"stet/platform"
)

const (
	// maxComparedBytes bounds what one search reads of the live files.
	maxComparedBytes = 256 << 20
	// Files of minPrefixedSize or more are hashed only if their first prefixLength bytes are equal.
	minPrefixedSize = 64 << 10
	prefixLength    = 512
)

// copySearch looks for live files with the content of candidates.
type copySearch struct {
	root           string
	bySize         map[int64][]*Candidate         // the candidates that have not been hashed
	byDigest       map[format.Digest][]*Candidate // those that have, until a copy is found
	remainingCount map[int64]int                  // of both, by size
	prefixes       map[int64]map[string]bool      // of both, by size; see mayMatchPrefix
	isCompared     map[format.Path]bool
	comparedBytes  int64
}

// markLiveCopies sets InWorkspace on the only copies whose content a live file has.
func (c *Classifier) markLiveCopies(ctx context.Context, candidates []*Candidate) {
	search := copySearch{
		root: c.root, bySize: map[int64][]*Candidate{}, byDigest: map[format.Digest][]*Candidate{},
		remainingCount: map[int64]int{}, prefixes: map[int64]map[string]bool{}, isCompared: map[format.Path]bool{},
	}
	var paths []format.Path
	exists := map[format.Path]bool{} // by directory, so that a deleted tree costs no call for each file
	for _, candidate := range candidates {
		if candidate.Class != OnlyCopy {
			continue
		}
		search.bySize[candidate.Size] = append(search.bySize[candidate.Size], candidate)
		search.remainingCount[candidate.Size]++
		parent := getParent(candidate.Path)
		if _, isCached := exists[parent]; !isCached {
			_, err := os.Lstat(parent.In(c.root))
			exists[parent] = err == nil
		}
		if exists[parent] {
			paths = append(paths, candidate.Path)
		}
	}
	isDone := func() bool { return len(search.remainingCount) == 0 || ctx.Err() != nil }
	for _, path := range append(paths, c.Hints...) {
		if isDone() {
			return
		}
		search.compareFile(ctx, path)
	}
	fileCount := 0
	_ = filepath.WalkDir(c.root, func(absolutePath string, entry fs.DirEntry, err error) error {
		fileCount++
		path := format.PathOf(c.root, absolutePath)
		switch {
		case isDone() || fileCount > c.MaxSearchedFiles:
			return fs.SkipAll
		case err != nil || path == ".":
		case !entry.IsDir():
			search.compareFile(ctx, path)
		// A copy in one of these may be deleted at any time, and stet's own object is no other copy.
		case entry.Name() == ".git" || strings.HasPrefix(entry.Name(), ".stet-") || absolutePath == c.StoreDirectory ||
			c.caches.Find(path.Join("*")) != "":
			return fs.SkipDir
		}
		return nil //nolint:nilerr // An unreadable directory offers no other copy.
	})
}

// compareFile marks the candidates that have the content of the file at path. A symlink matches only at its own path.
func (s *copySearch) compareFile(ctx context.Context, path format.Path) {
	if s.isCompared[path] {
		return
	}
	s.isCompared[path] = true
	absolutePath := path.In(s.root)
	info, err := os.Lstat(absolutePath)
	if err != nil || s.remainingCount[info.Size()] == 0 || s.comparedBytes > maxComparedBytes {
		return
	}
	size, kind := info.Size(), platform.KindFile
	open := func() (io.ReadCloser, error) { return os.Open(absolutePath) }
	if info.Mode()&os.ModeSymlink != 0 {
		kind = platform.KindSymlink
		target, err := os.Readlink(absolutePath)
		open = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(target)), err }
	} else if !info.Mode().IsRegular() {
		return
	}
	if size >= minPrefixedSize && !s.mayMatchPrefix(size, readPrefix(open, prefixLength)) {
		return
	}
	s.comparedBytes += size
	digest := format.Digest(hashContent(open, size, sha256.New()))
	s.hashCandidates(ctx, size)
	var unmatched []*Candidate
	for _, candidate := range s.byDigest[digest] {
		if candidate.Kind != kind || kind == platform.KindSymlink && candidate.Path != path {
			unmatched = append(unmatched, candidate)
			continue
		}
		candidate.Class = InWorkspace
		s.remainingCount[size]--
	}
	s.byDigest[digest] = unmatched
	if s.remainingCount[size] == 0 {
		delete(s.remainingCount, size)
	}
}

// mayMatchPrefix reports whether a candidate of the given size begins with prefix. The first call for a size must
// precede hashCandidates.
func (s *copySearch) mayMatchPrefix(size int64, prefix string) bool {
	if s.prefixes[size] == nil {
		s.prefixes[size] = map[string]bool{}
		for _, candidate := range s.bySize[size] {
			s.prefixes[size][readPrefix(candidate.Open, prefixLength)] = true
		}
	}
	return s.prefixes[size][prefix]
}

// hashCandidates moves the candidates of one size from bySize to byDigest.
func (s *copySearch) hashCandidates(ctx context.Context, size int64) {
	candidates := s.bySize[size]
	delete(s.bySize, size)
	runParallel(ctx, len(candidates), func(index int) {
		if candidate := candidates[index]; candidate.Digest == "" {
			candidate.Digest = format.Digest(hashContent(candidate.Open, size, sha256.New()))
		}
	})
	for _, candidate := range candidates {
		if candidate.Digest != "" {
			s.byDigest[candidate.Digest] = append(s.byDigest[candidate.Digest], candidate)
		}
	}
}

// hashContent adds the content that open returns to digest, and returns the sum in hexadecimal. It returns "" unless
// the content has exactly size bytes.
func hashContent(open func() (io.ReadCloser, error), size int64, digest hash.Hash) string {
	reader, err := open()
	if err != nil {
		return ""
	}
	defer func() { _ = reader.Close() }()
	byteCount, err := io.Copy(digest, io.LimitReader(reader, size+1))
	if err != nil || byteCount != size {
		return ""
	}
	return hex.EncodeToString(digest.Sum(nil))
}

// runParallel calls action for each index below count, on all processors, until ctx ends.
func runParallel(ctx context.Context, count int, action func(index int)) {
	var next atomic.Int64
	var group sync.WaitGroup
	for range min(count, runtime.GOMAXPROCS(0)) {
		group.Go(func() {
			for index := int(next.Add(1)) - 1; index < count && ctx.Err() == nil; index = int(next.Add(1)) - 1 {
				action(index)
			}
		})
	}
	group.Wait()
}
