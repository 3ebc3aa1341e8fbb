package snapshot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"stet/engine/journal"
	"stet/engine/store"
)

// Scanner keeps the snapshot of one workspace. Its methods are safe for concurrent use.
type Scanner struct {
	writer *journal.Writer
	// getAvailableBytes returns how much more the budget lets a snapshot store in a root.
	getAvailableBytes func(*store.ObjectRoot) int64

	semaphore chan struct{}   // holds a token while the index or the packs may change
	lifetime  context.Context //nolint:containedctx // It ends with Close, and interrupts a scan.
	cancel    context.CancelFunc
	watch     watchState

	// mu guards the rest, and the nodes of index. The holder of semaphore needs it only to write.
	mu    sync.RWMutex
	index index
	packs *packSet // nil until the index has been loaded
}

// NewScanner returns the scanner for writer. It reads nothing until it is used. getAvailableBytes returns how much more
// the budget lets a snapshot store in a root.
func NewScanner(writer *journal.Writer, getAvailableBytes func(*store.ObjectRoot) int64) *Scanner {
	s := &Scanner{writer: writer, getAvailableBytes: getAvailableBytes, semaphore: make(chan struct{}, 1)}
	s.lifetime, s.cancel = context.WithCancel(context.Background())
	return s
}

// Close interrupts a scan and waits for it. It must precede the writer's Close.
func (s *Scanner) Close() {
	s.cancel()
	s.semaphore <- struct{}{}
	defer s.release()
	s.unload()
	s.watch.close()
}

// acquire takes the semaphore, unless ctx ends or the scanner is closed first.
func (s *Scanner) acquire(ctx context.Context) error {
	select {
	case s.semaphore <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	if s.lifetime.Err() != nil {
		s.release()
		return fmt.Errorf("use the snapshot of %s: %w", s.writer.Workspace.Path(), os.ErrClosed)
	}
	return nil
}

func (s *Scanner) release() { <-s.semaphore }

// load reads the index and lists the packs, unless that has been done.
func (s *Scanner) load() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.packs != nil {
		return nil
	}
	if s.lifetime.Err() != nil {
		return fmt.Errorf("read the snapshot of %s: %w", s.writer.Workspace.Path(), os.ErrClosed)
	}
	loaded, err := readIndex(s.writer.Workspace)
	if err != nil {
		return err
	}
	s.invalidateUsageAfterKill()
	s.index, s.packs = loaded, openPackSet(s.writer)
	for at := range walkNodes(loaded.top) {
		if at.content.pack != 0 && s.packs.packs[at.content.pack].size < at.content.offset+at.content.size {
			at.isMissing = true
		}
	}
	return nil
}

// unload discards the state in memory, which may differ from the store after an error. The caller holds the semaphore.
func (s *Scanner) unload() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.packs != nil {
		s.packs.close()
	}
	s.index, s.packs = index{}, nil
}

// Scan records how the scanned paths differ from the index, copies their new content and updates the index. A path
// that is scanned for the first time gets no entries. If the workspace has been deleted, each file in it is recorded as
// removed.
//
// If ctx ends first, Scan keeps what it has copied and returns an incomplete coverage, with no error. It does not stop
// while it records.
func (s *Scanner) Scan(ctx context.Context, request Request) (result Result, err error) {
	if s.writer.Tree == nil && (s.writer.Roots.HasMissingRoot || !HasIndex(s.writer.Workspace)) {
		return result, fmt.Errorf("scan %s: %w", s.writer.Workspace.Path(), os.ErrNotExist)
	}
	if err := s.acquire(ctx); err != nil {
		if !errors.Is(err, os.ErrClosed) {
			result.Coverage, err = s.Coverage()
			result.Coverage.IsComplete = false
		}
		return result, err
	}
	defer s.release()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.lifetime, cancel)()
	damageErr := s.loadOrReset()
	if s.packs == nil {
		return result, damageErr
	}
	current := &scan{scanner: s, request: &request, result: &result}
	isFinished, err := current.run(ctx)
	if err != nil {
		s.unload()
		return result, fmt.Errorf("scan %s: %w", s.writer.Workspace.Path(), err)
	}
	result.Coverage = s.index.computeCoverage()
	result.Coverage.IsComplete = result.Coverage.IsComplete && isFinished
	return result, damageErr
}

// loadOrReset is load, but removes a damaged index so that scans can go on. It still returns that error.
func (s *Scanner) loadOrReset() error {
	err := s.load()
	if !errors.Is(err, errIndexDamaged) {
		return err
	}
	err = fmt.Errorf("%w; the changes since the previous scan are not recorded, and a new snapshot replaces it", err)
	return errors.Join(err, os.Remove(getIndexPath(s.writer.Workspace)), s.load())
}

// commit saves next and makes it the current index. It reports whether the file changed.
func (s *Scanner) commit(next index) (isChanged bool, err error) {
	err = s.writer.Workspace.WithReserve(store.FloorCapture, func() error {
		isChanged, err = next.save(s.writer.Roots.Primary.Dir)
		return err
	})
	if err != nil {
		return false, err
	}
	if !isChanged {
		next.since, next.txn = s.index.since, s.index.txn
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.index = next
	return isChanged, nil
}
