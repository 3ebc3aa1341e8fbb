package lease

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"stet/engine/format"
	"stet/engine/store"
	"stet/fs/client"
	"stet/fs/workspace"
	"stet/platform"
)

const (
	lockPollInterval = 2 * time.Millisecond
	// livenessLockTimeout outlasts a call of Read, but not a command whose lease was released while it ran.
	livenessLockTimeout = time.Second
)

// Request holds the parameters for acquiring or releasing the lock.
type Request struct {
	Owner, Purpose string
	Force          bool // reclaim an expired or damaged lease
}

func (r Request) newLease() *Lease {
	return &Lease{Owner: format.Text(r.Owner), Purpose: format.Text(r.Purpose), Since: time.Now()}
}

// Acquire acquires the lock for ttl, or renews it for its owner.
func Acquire(ctx context.Context, location *workspace.Location, request Request, ttl time.Duration) (*Lease, error) {
	lease := request.newLease()
	lease.Expires = lease.Since.Add(ttl)
	err := updateLease(ctx, location, lease.Owner, request.Force, func(current *Lease) error {
		return lease.save(ctx, location, current)
	})
	logIfRefused(ctx, location, lease.Owner, "lock acquire", err)
	return lease, err
}

// Release releases the lock, and reports whether it was held.
func Release(ctx context.Context, location *workspace.Location, request Request) (wasHeld bool, err error) {
	owner := format.Text(request.Owner)
	err = updateLease(ctx, location, owner, request.Force, func(current *Lease) error {
		wasHeld = current != nil
		var events []store.Event
		if wasHeld {
			events = append(events, current.newUnlockEvent(owner))
		}
		return removeHolderFile(ctx, location, events...)
	})
	logIfRefused(ctx, location, owner, "lock release", err)
	return wasHeld, err
}

// AcquireForProcess acquires the lock until release is called or this process dies. It leaves unchanged a lease that
// request.Owner already holds.
func AcquireForProcess(
	ctx context.Context, location *workspace.Location, request Request,
) (release func() error, err error) {
	lease := request.newLease()
	lease.PID = platform.PID(os.Getpid())
	release = func() error { return nil }
	err = updateLease(ctx, location, lease.Owner, request.Force, func(current *Lease) error {
		if current != nil && !current.IsExpired() {
			if current.PID != 0 && os.Getenv(OwnerVariable) != request.Owner {
				return &HeldError{current} // this process is not a descendant of the holder's command
			}
			return nil
		}
		livenessLock := newFileLock(location, livenessLockFile)
		lockCtx, cancel := context.WithTimeout(ctx, livenessLockTimeout)
		defer cancel()
		if _, err := livenessLock.TryLockContext(lockCtx, lockPollInterval); err != nil {
			return fmt.Errorf("an earlier `stet lock` is still running its command; wait until it ends: %w", err)
		}
		release = func() error { return errors.Join(lease.removeIfCurrent(ctx, location), livenessLock.Close()) }
		return lease.save(ctx, location, current)
	})
	logIfRefused(ctx, location, lease.Owner, "lock", err)
	return release, err
}

// updateLease calls update with the update lock held, if the lease is absent, belongs to owner, or can be reclaimed
// with force. update receives the current lease, or nil.
func updateLease(
	ctx context.Context, location *workspace.Location, owner format.Text, force bool, update func(current *Lease) error,
) error {
	if err := location.Register(); err != nil {
		return err
	}
	lockFiles := []workspace.StateFile{
		{Dir: leaseDirectory, Name: updateLockFile, Touch: true},
		{Dir: leaseDirectory, Name: livenessLockFile, Touch: true},
	}
	if err := client.WriteStateFiles(ctx, location, lockFiles); err != nil {
		return fmt.Errorf("create the lease's lock files: %w", err)
	}
	updateLock := newFileLock(location, updateLockFile)
	if _, err := updateLock.TryLockContext(ctx, lockPollInterval); err != nil {
		return fmt.Errorf("lock %s: %w", updateLock.Path(), err)
	}
	defer func() { _ = updateLock.Close() }()
	current, found, err := Read(location)
	if err != nil && (!force || !errors.Is(err, errDamaged)) {
		return err
	}
	if found && current.Owner != owner && (!force || !current.IsExpired()) {
		return &HeldError{current}
	}
	return update(current)
}

// save writes l in place of previous, which may be nil, and logs that.
func (l *Lease) save(ctx context.Context, location *workspace.Location, previous *Lease) error {
	l.Host, _ = os.Hostname()
	data, err := json.Marshal(l)
	if err != nil {
		return err
	}
	var events []store.Event
	if previous != nil && previous.Owner != l.Owner {
		events = append(events, previous.newUnlockEvent(l.Owner))
	}
	events = append(events, store.Event{Kind: store.EventLock, Owner: l.Owner, Reason: l.Purpose})
	files := []workspace.StateFile{{Dir: leaseDirectory, Name: holderFile, Data: data}}
	return client.WriteStateFiles(ctx, location, files, events...)
}

// removeIfCurrent removes l, unless another lease has replaced it.
func (l *Lease) removeIfCurrent(ctx context.Context, location *workspace.Location) error {
	err := updateLease(ctx, location, l.Owner, false, func(current *Lease) error {
		if current == nil || current.PID != l.PID {
			return nil
		}
		return removeHolderFile(ctx, location, l.newUnlockEvent(l.Owner))
	})
	if _, isReplaced := errors.AsType[*HeldError](err); isReplaced {
		return nil
	}
	return err
}

func removeHolderFile(ctx context.Context, location *workspace.Location, events ...store.Event) error {
	files := []workspace.StateFile{{Dir: leaseDirectory, Name: holderFile}}
	return client.WriteStateFiles(ctx, location, files, events...)
}

func (l *Lease) newUnlockEvent(releasedBy format.Text) store.Event {
	event := store.Event{Kind: store.EventUnlock, Owner: l.Owner, Reason: l.Purpose}
	if releasedBy != l.Owner {
		event.Reason += format.Text(fmt.Sprintf(" (expired; reclaimed by %q)", releasedBy))
	}
	return event
}
