package gofuse

import (
	"errors"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// maxLockRetryInterval bounds the time between a waiter's attempts. An unlock on the backing raises no event.
const maxLockRetryInterval = 64 * time.Millisecond

func (fs *filesystem) GetLk(_ <-chan struct{}, in *fuse.LkIn, out *fuse.LkOut) fuse.Status {
	return toStatus(fs.withHandle(in.Fh, func(h *handle) error {
		fs.locks.mu.Lock()
		defer fs.locks.mu.Unlock()
		f := &h.openFile.locks
		if held := fs.locks.findConflictLocked(f, &recordLock{in.Lk, in.Owner, h}); held != nil {
			out.Lk = held.FileLock
			return nil
		}
		return f.backingLock.findConflict(h, &in.Lk, &out.Lk)
	}))
}

func (fs *filesystem) SetLk(_ <-chan struct{}, in *fuse.LkIn) fuse.Status {
	_, err := fs.tryLock(in, false)
	if errors.Is(err, syscall.EAGAIN) && fs.locks.conn.HasConcurrentRequests() {
		// The holder's close may have returned while its RELEASE is still in progress.
		time.Sleep(time.Millisecond)
		_, err = fs.tryLock(in, false)
	}
	return toStatus(err)
}

func (fs *filesystem) SetLkw(interrupt <-chan struct{}, in *fuse.LkIn) fuse.Status {
	for interval := time.Millisecond; ; interval = min(2*interval, maxLockRetryInterval) {
		unlocked, err := fs.tryLock(in, true)
		if unlocked == nil {
			return toStatus(err)
		}
		fs.locks.conn.EnsureIdleWorker()
		isInterrupted := false
		select {
		case <-unlocked:
		case <-time.After(interval):
		case <-interrupt:
			isInterrupted = true
		}
		isStopped := fs.locks.removeWaiter(in.Owner)
		if isInterrupted || isStopped {
			return fuse.EINTR
		}
	}
}

// Flush reports a close, which releases the record locks of the closing process.
func (fs *filesystem) Flush(_ <-chan struct{}, in *fuse.FlushIn) fuse.Status {
	fs.locks.releaseOwner(fs.handles.get(in.Fh), in.LockOwner)
	return fuse.OK
}

// tryLock makes one attempt at the request in. After a conflict with willWait set, it returns a channel to wait on.
func (fs *filesystem) tryLock(in *fuse.LkIn, willWait bool) (unlocked <-chan struct{}, err error) {
	var staleNode *node
	err = fs.withHandle(in.Fh, func(h *handle) (err error) {
		t, f := fs.locks, &h.openFile.locks
		t.mu.Lock()
		defer t.mu.Unlock()
		f.isUsed.Store(true)
		isFlock := in.LkFlags&fuse.LK_FLOCK != 0
		isFirstLock := isFlock || len(f.records) == 0
		if isFlock {
			err = f.setFlock(h, in.Lk.Typ)
		} else {
			err = t.setRecordLocked(f, recordLock{in.Lk, in.Owner, h}, willWait)
		}
		switch {
		case err == nil:
			t.wakeWaitersLocked()
			if isFirstLock && in.Lk.Typ != syscall.F_UNLCK && t.checkBackingChangedLocked(h) {
				staleNode = h.node
			}
		case willWait && errors.Is(err, syscall.EAGAIN):
			if t.unlocked == nil {
				t.unlocked = make(chan struct{})
			}
			unlocked = t.unlocked
		}
		return err
	})
	if staleNode != nil {
		fs.invalidateNode(staleNode)
	}
	return unlocked, err
}

// checkBackingChangedLocked reports whether the file of h may have changed on the backing since the previous call.
// The new holder of a lock must read what the previous holder wrote. It requires lockTable.mu.
func (t *lockTable) checkBackingChangedLocked(h *handle) bool {
	t.nodes.mu.Lock()
	isUnwatched := h.openFile.isUnwatched
	t.nodes.mu.Unlock()
	if isUnwatched {
		return true
	}
	lock := &h.openFile.locks.backingLock
	previous := lock.changeCount
	lock.changeCount = t.watcher.countChanges() + 1
	return lock.changeCount != previous
}
