package tracker

import (
	"errors"
	"syscall"

	"stet/engine/format"
	"stet/fs/intercept"
	"stet/platform"
)

// ErrPerformed says that the server has performed the call. It has succeeded, and must not reach the kernel.
var ErrPerformed = errors.New("the server has performed the call")

// crossing is a rename or link between the mount and the outside. It implements [intercept.BackingChange].
type crossing struct {
	tracker *Tracker
	pending *pendingCall
	caller  intercept.Caller
}

// performCrossing performs p on the backing, and returns [ErrPerformed] or the caller's error.
func (t *Tracker) performCrossing(p *pendingCall, caller intercept.Caller) error {
	mount, isFound := t.interceptor.FindBackingChanger(p.call.MountDevice)
	if !isFound || !t.isOnBackingMount(&p.call) {
		return syscall.EXDEV
	}
	if err := t.inspect(p); err != nil {
		return err
	}
	// The calls that this waits for may need the mount, so it precedes ChangeBacking.
	t.claimInodes(p)
	if err := mount.ChangeBacking(&crossing{tracker: t, pending: p, caller: caller}); err != nil {
		return err
	}
	return ErrPerformed
}

// isOnBackingMount reports whether both paths of call would be on one kernel mount if stet's did not cover the backing.
func (t *Tracker) isOnBackingMount(call *intercept.Call) bool {
	mountedPath := call.Path
	if call.Crossing == intercept.CrossingIn {
		mountedPath = call.To
	}
	backing, err := t.interceptor.Tree().Backing.Stat(".")
	// An external path leads through a view or a bind mount, which the server must not enter.
	return err == nil && backing.Mount == call.Mount && !t.toRecordedPath(mountedPath).IsExternal()
}

// Resolve inspects the paths again, since the tracker does not order the calls that go through the mount.
func (c *crossing) Resolve() (intercept.Operation, error) {
	p := c.pending
	claimedSource, claimedTarget := p.source, p.target
	if err := c.tracker.inspect(p); err != nil {
		return intercept.Operation{}, err
	}
	if getID(p.source) != getID(claimedSource) || getID(p.target) != getID(claimedTarget) {
		return intercept.Operation{}, ErrStale
	}
	hiddenPath := format.Path(c.tracker.interceptor.HiddenName())
	if p.at.Path == hiddenPath || p.to.Path == hiddenPath {
		return intercept.Operation{}, syscall.EPERM
	}
	if errno := predict(p).errno; errno != 0 {
		return intercept.Operation{}, errno
	}
	return describeOperation(p), nil
}

func getID(status *platform.Stat) platform.FileID {
	if status == nil {
		return platform.FileID{}
	}
	return status.ID
}

// Perform captures what the call replaces, performs it, and records the outcome.
func (c *crossing) Perform() error {
	p := c.pending
	if err := c.tracker.capture(p, c.caller, false); err != nil {
		return err
	}
	if err := c.changeName(); err != nil {
		p.prepared.Abort()
		return err
	}
	c.tracker.commit(p, p.readResult())
	return nil
}

func (c *crossing) changeName() error {
	p := c.pending
	switch {
	case p.call.Kind == intercept.CallLink:
		return p.at.Dir.Link(p.at.Name, p.to.Dir, p.to.Name)
	case p.target != nil || p.call.Rename != 0:
		return p.at.Dir.Rename(p.at.Name, p.to.Dir, p.to.Name, p.call.Rename)
	}
	err := intercept.RenameToUnusedName(p.at, p.to)
	if errors.Is(err, intercept.ErrTargetCreated) {
		return ErrStale
	}
	return err
}
