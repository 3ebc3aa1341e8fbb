package snapshot

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"syscall"

	"stet/engine/journal"
	"stet/engine/store"
	"stet/platform"
	"stet/platform/failpoint"
)

// largeFileSize is the size from which a file has a pack of its own, which can be a reflink and can have holes.
const largeFileSize = 256 << 10

type digest = [sha256.Size]byte

// packID names a file of content, which never changes once an index refers to it. It is not 0.
type packID uint64

func (id packID) getName() string { return fmt.Sprintf("%016x", uint64(id)) }

// blob is the content of one file: a range of a pack. It is zero for an empty file.
type blob struct {
	digest       digest
	pack         packID
	offset, size int64
}

func (b *blob) isLarge() bool { return b.size >= largeFileSize }

// pack describes a pack in the store.
type pack struct {
	root                 *store.ObjectRoot
	size, allocatedBytes int64
}

// packSet is the packs of a workspace. Its methods are safe for concurrent use.
type packSet struct {
	writer *journal.Writer

	mu       sync.Mutex // guards the rest
	dirs     map[*store.ObjectRoot]platform.Dir
	packs    map[packID]pack
	blobs    map[digest]blob // nil except from indexBlobs to the end of that scan
	unsynced store.SyncSet
}

// openPackSet lists the packs in every object root.
func openPackSet(writer *journal.Writer) *packSet {
	s := &packSet{
		writer: writer, dirs: map[*store.ObjectRoot]platform.Dir{}, packs: map[packID]pack{}, unsynced: store.SyncSet{},
	}
	for _, root := range writer.Roots.List() {
		dir, err := root.Dir.OpenDir(store.PacksDir)
		if err != nil {
			continue
		}
		s.dirs[root] = dir
		for _, name := range store.ListNames(root.Dir, store.PacksDir) {
			id, parseErr := strconv.ParseUint(name, 16, 64)
			stat, statErr := dir.Stat(name)
			if parseErr == nil && statErr == nil {
				s.packs[packID(id)] = pack{root: root, size: stat.Size, allocatedBytes: store.AllocatedSize(&stat)}
			}
		}
	}
	return s
}

func (s *packSet) close() {
	for _, dir := range s.dirs {
		dir.Close()
	}
}

// getWriteRoot returns the root for new packs. On the workspace's mount they can be reflinks.
func (s *packSet) getWriteRoot() *store.ObjectRoot {
	if near := s.writer.Roots.Near; near != nil && !near.IsStaging {
		return near
	}
	return s.writer.Roots.Primary
}

// allocateName returns the ID and the location of a new pack, which the caller creates and then passes to register.
func (s *packSet) allocateName() (packID, store.PathAt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	root := s.getWriteRoot()
	if _, isOpen := s.dirs[root]; !isOpen {
		dir, err := store.OpenOrCreateDir(root.Dir, store.PacksDir)
		if err != nil {
			return 0, store.PathAt{}, err
		}
		s.dirs[root] = dir
		s.unsynced.ForRoot(root).AddDir(".")
	}
	id := packID(rand.Uint64() | 1)
	return id, store.PathAt{Dir: s.dirs[root], Name: id.getName()}, nil
}

// register counts the new pack id, and schedules its sync.
func (s *packSet) register(id packID) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	root := s.getWriteRoot()
	stat, err := s.dirs[root].Stat(id.getName())
	if err != nil {
		return err
	}
	s.packs[id] = pack{root: root, size: stat.Size, allocatedBytes: store.AllocatedSize(&stat)}
	s.writer.Stats.AddUsage(root, store.AllocatedSize(&stat))
	s.unsynced.ForRoot(root).AddFile(store.PacksDir + "/" + id.getName())
	s.unsynced.ForRoot(root).AddDir(store.PacksDir)
	return nil
}

// sync makes the registered packs durable. No pack may be written meanwhile.
func (s *packSet) sync() error {
	if len(s.unsynced) == 0 {
		return nil
	}
	if err := s.unsynced.Sync(); err != nil {
		return fmt.Errorf("sync the snapshot's packs: %w", err)
	}
	clear(s.unsynced)
	return nil
}

// locate returns the directory and the name of the pack that holds content.
func (s *packSet) locate(content *blob) (store.PathAt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, exists := s.packs[content.pack]
	if !exists || found.size < content.offset+content.size {
		return store.PathAt{}, fmt.Errorf("pack %s is missing or truncated: %w", content.pack.getName(), syscall.ENOENT)
	}
	return store.PathAt{Dir: s.dirs[found.root], Name: content.pack.getName()}, nil
}

func (s *packSet) remove(id packID) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	removed := s.packs[id]
	err := failpoint.Run(stepRelease, func() error { return s.dirs[removed.root].Unlink(id.getName()) })
	if store.IgnoreNotExist(err) != nil {
		return fmt.Errorf("remove pack %s: %w", id.getName(), err)
	}
	delete(s.packs, id)
	s.writer.Stats.AddUsage(removed.root, -removed.allocatedBytes)
	return nil
}

// indexBlobs lets findBlob and addBlob find the content below top that has the size of one of jobs. It must precede
// them.
func (s *packSet) indexBlobs(top *directory, jobs []*copyJob) {
	sizes := map[int64]bool{}
	for _, job := range jobs {
		sizes[job.at.stat.Size] = true
	}
	s.blobs = make(map[digest]blob, len(jobs))
	for at := range walkNodes(top) {
		if at.content.pack != 0 && !at.isMissing && sizes[at.content.size] {
			s.blobs[at.content.digest] = at.content
		}
	}
}

// addBlob returns the stored blob that equals candidate. If there is none, candidate becomes it.
func (s *packSet) addBlob(candidate blob) blob {
	s.mu.Lock()
	defer s.mu.Unlock()
	stored, exists := s.blobs[candidate.digest]
	if exists {
		return stored
	}
	s.blobs[candidate.digest] = candidate
	return candidate
}

func (s *packSet) findBlob(sum digest) (stored blob, exists bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stored, exists = s.blobs[sum]
	return stored, exists
}

func (s *packSet) forgetBlob(sum digest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.blobs, sum)
}

// packReader reads blobs, and keeps the last pack open.
type packReader struct {
	packs  *packSet
	openID packID
	file   platform.File
	buffer []byte
}

func (r *packReader) close() {
	if r.openID != 0 {
		_ = r.file.Close()
		r.openID = 0
	}
}

// open makes r.file the pack of content.
func (r *packReader) open(content *blob) error {
	at, err := r.packs.locate(content)
	if err != nil || r.openID == content.pack {
		return err
	}
	r.close()
	r.file, err = at.Dir.Open(at.Name, os.O_RDONLY, 0)
	if err == nil {
		r.openID = content.pack
	}
	return err
}

// readSmall returns the bytes of content, which is not large. They are valid until the next call.
func (r *packReader) readSmall(content *blob) ([]byte, error) {
	if content.size == 0 {
		return nil, nil
	}
	if err := r.open(content); err != nil {
		return nil, err
	}
	if r.buffer == nil {
		r.buffer = make([]byte, largeFileSize)
	}
	data := r.buffer[:content.size]
	_, err := r.file.ReadAt(data, content.offset)
	return data, err
}

// verify returns [store.ErrDamaged] if the bytes of content do not have its digest.
func (r *packReader) verify(content *blob) error {
	if content.size == 0 {
		return nil
	}
	if err := r.open(content); err != nil {
		return err
	}
	actual, err := hashReader(io.NewSectionReader(r.file, content.offset, content.size))
	if err == nil && actual != content.digest {
		return fmt.Errorf("the content in pack %s %w", content.pack.getName(), store.ErrDamaged)
	}
	return err
}

func hashReader(reader io.Reader) (sum digest, err error) {
	hash := sha256.New()
	_, err = store.CopyBuffered(hash, reader, nil)
	hash.Sum(sum[:0])
	return sum, err
}

// isMissingPack reports whether err means that a pack has left the store.
func isMissingPack(err error) bool { return errors.Is(err, syscall.ENOENT) }
