package gofuse

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"stet/fs/gofuse/transport"
	"stet/platform"
)

// recordLock is a locked byte range. End is inclusive.
type recordLock struct {
	fuse.FileLock
	owner  uint64
	handle *handle
}

// fileLocks are the locks of one file. lockTable.mu guards all fields but isUsed.
type fileLocks struct {
	isUsed      atomic.Bool
	records     []recordLock
	backingLock backingFileLock
	flocks      map[*handle]platform.File // the descriptor that holds each flock
}

// lockTable arbitrates record locks between callers, because the backing would attribute all of them to one owner.
// A backingFileLock represents them to processes that use the backing directly.
type lockTable struct {
	nodes   *nodeTable
	watcher *watcher
	conn    *transport.Conn

	mu        sync.Mutex        // required by the Locked functions in this file
	blockers  map[uint64]uint64 // from a waiting owner to the owner that blocks it
	unlocked  chan struct{}     // closed at the next unlock; nil if nothing waits
	isStopped bool
}

func newLockTable(nodes *nodeTable, watcher *watcher, conn *transport.Conn) *lockTable {
	return &lockTable{nodes: nodes, watcher: watcher, conn: conn, blockers: map[uint64]uint64{}}
}

func (l *recordLock) overlaps(other *fuse.FileLock) bool {
	return l.Start <= other.End && other.Start <= l.End
}

func (l *recordLock) coversWholeFile() bool { return l.Start == 0 && l.End == math.MaxInt64 }

// findConflictLocked returns a lock in f that conflicts with requested, or nil.
func (t *lockTable) findConflictLocked(f *fileLocks, requested *recordLock) *recordLock {
	for {
		i := slices.IndexFunc(f.records, func(l recordLock) bool {
			isExclusive := l.Typ == syscall.F_WRLCK || requested.Typ == syscall.F_WRLCK
			return l.owner != requested.owner && l.overlaps(&requested.FileLock) && isExclusive
		})
		if i < 0 {
			return nil
		}
		held := f.records[i]
		if held.handle.getsFlush || t.mayBeOpenInOwner(&held) {
			return &held
		}
		t.deleteRecordsLocked(f, func(l recordLock) bool { return l.owner == held.owner })
	}
}

// mayBeOpenInOwner reports whether the process that took l may still have the file open. Without FLUSH, the lock would
// otherwise last until its children had closed the file too.
func (t *lockTable) mayBeOpenInOwner(l *recordLock) bool {
	if l.Pid == 0 {
		return true
	}
	t.nodes.mu.Lock()
	inoLine := fmt.Appendf(nil, "\nino:\t%d\n", t.nodes.getVisibleInoLocked(l.handle.node))
	t.nodes.mu.Unlock()
	infoDir := fmt.Sprintf("/proc/%d/fdinfo/", l.Pid)
	entries, err := os.ReadDir(infoDir)
	if err != nil {
		return !errors.Is(err, os.ErrNotExist) || !errors.Is(unix.Kill(int(l.Pid), 0), unix.ESRCH)
	}
	for _, entry := range entries {
		info, err := os.ReadFile(infoDir + entry.Name())
		isInoUnknown := !bytes.Contains(info, []byte("\nino:"))
		if !errors.Is(err, os.ErrNotExist) && (isInoUnknown || bytes.Contains(info, inoLine)) {
			return true
		}
	}
	return false
}

// applyRecord returns a copy of records with the range of requested locked or unlocked.
func applyRecord(records []recordLock, requested recordLock) (result []recordLock) {
	for _, l := range records {
		switch {
		case l.owner != requested.owner:
			result = append(result, l)
		case l.Typ == requested.Typ && l.Start <= requested.End+1 && requested.Start <= l.End+1:
			requested.Start = min(requested.Start, l.Start)
			requested.End = max(requested.End, l.End)
		case !l.overlaps(&requested.FileLock):
			result = append(result, l)
		default:
			if l.Start < requested.Start {
				head := l
				head.End = requested.Start - 1
				result = append(result, head)
			}
			if l.End > requested.End {
				tail := l
				tail.Start = requested.End + 1
				result = append(result, tail)
			}
		}
	}
	if requested.Typ != syscall.F_UNLCK {
		result = append(result, requested)
	}
	return result
}

// setRecordLocked applies requested to f, or returns EAGAIN. With willWait it returns EDEADLK for a cycle of waiters.
func (t *lockTable) setRecordLocked(f *fileLocks, requested recordLock, willWait bool) error {
	if requested.Typ != syscall.F_UNLCK {
		if held := t.findConflictLocked(f, &requested); held != nil {
			if willWait {
				if err := t.addWaiterLocked(requested.owner, held.owner); err != nil {
					return err
				}
			}
			return syscall.EAGAIN
		}
		if err := f.backingLock.ensureOpen(requested.handle); err != nil {
			return err
		}
		t.nodes.mu.Lock()
		requested.handle.node.flags |= flagRecordLocked
		t.nodes.mu.Unlock()
	}
	records := applyRecord(f.records, requested)
	err := f.backingLock.update(records)
	if err == nil {
		f.records = records
	}
	return err
}

func (t *lockTable) deleteRecordsLocked(f *fileLocks, shouldDelete func(recordLock) bool) {
	previousCount := len(f.records)
	f.records = slices.DeleteFunc(f.records, shouldDelete)
	if len(f.records) < previousCount {
		_ = f.backingLock.update(f.records)
		t.wakeWaitersLocked()
	}
}

func (t *lockTable) wakeWaitersLocked() {
	if t.unlocked != nil {
		close(t.unlocked)
		t.unlocked = nil
	}
}

// addWaiterLocked records that owner waits for blocker, or returns EDEADLK if that would form a cycle.
func (t *lockTable) addWaiterLocked(owner, blocker uint64) error {
	current := blocker
	for range len(t.blockers) {
		current = t.blockers[current]
		if current == owner {
			return syscall.EDEADLK
		}
	}
	t.blockers[owner] = blocker
	return nil
}

// removeWaiter records that owner no longer waits, and reports whether the table has stopped.
func (t *lockTable) removeWaiter(owner uint64) (isStopped bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.blockers, owner)
	return t.isStopped
}

// stop makes all waiters fail, so that the mount can end.
func (t *lockTable) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.isStopped = true
	t.wakeWaitersLocked()
}

// releaseOwner releases the record locks that owner holds on the file of h.
func (t *lockTable) releaseOwner(h *handle, owner uint64) {
	if f := &h.openFile.locks; f.isUsed.Load() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.deleteRecordsLocked(f, func(l recordLock) bool { return l.owner == owner })
	}
}

// releaseHandle releases the locks taken through h. isLast means that the file has no other handle.
func (t *lockTable) releaseHandle(h *handle, isLast bool) {
	f := &h.openFile.locks
	if !f.isUsed.Load() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.deleteRecordsLocked(f, func(l recordLock) bool { return l.handle == h })
	_ = f.setFlock(h, syscall.F_UNLCK)
	if isLast {
		f.backingLock.close()
	}
	t.wakeWaitersLocked()
}
