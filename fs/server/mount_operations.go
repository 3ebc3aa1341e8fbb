package server

import (
	"context"
	"fmt"
	"syscall"

	"stet/engine/format"
	"stet/engine/maintenance"
	"stet/fs/workspace"
	"stet/policy"
	"stet/policy/config"
)

var (
	// MountOp mounts the workspace unless it is mounted, and keeps the mount for as long as the connection lasts.
	MountOp = newPeerOperation("mount", (*peer).acquireMount)
	// FinishSelfTestOp takes the errno of the client's attempt to delete the canary, or 0. It reports whether the
	// mount still exists.
	FinishSelfTestOp = newPeerOperation("finish-self-test", (*peer).finishSelfTest)
	// PinOp keeps the mount until `stet unmount`, and reports whether it was already pinned.
	PinOp = newPeerOperation("pin", (*peer).pinMount)
	// UnpinOp lets the mount end when it is unused, and returns the processes that use it.
	UnpinOp = newPeerOperation("unpin", (*peer).unpinMount)
	// UnmountOp ends the mount. Its request is the --force flag.
	UnmountOp = newPeerOperation("unmount", (*peer).unmount).allowAnyProtocol()
	// WatchOp blocks until it is canceled or, if its request is true, until the mount ends, which it then reports.
	WatchOp = newPeerOperation("watch", (*peer).watchServer)
)

// MountRequest is the request of [MountOp].
type MountRequest struct {
	Point string
	Rules *policy.Rules // for the mount's own session, if the mount is new
}

// MountReply is the response of [MountOp].
type MountReply struct {
	Point      string
	Device     uint64
	IsVerified bool        // if false, the client must call FinishSelfTestOp
	Canary     format.Path // if not empty, the client must first delete it through the mount
}

// PinRequest is the request of [PinOp].
type PinRequest struct {
	Rules  *policy.Rules
	Config config.Config
}

func (p *peer) acquireMount(ctx context.Context, req MountRequest) (MountReply, error) {
	mounts := p.server.mounts
	releaseSetup, err := mounts.setup.acquire(ctx)
	if err != nil {
		return MountReply{}, err
	}
	reply, releaseMount, err := mounts.acquire(req.Point, req.Rules)
	if err != nil {
		releaseSetup()
		return MountReply{}, err
	}
	p.releaseSetup = releaseSetup
	p.releaseMount = releaseMount
	p.addCleanup(releaseSetup, releaseMount, p.cleanUpSelfTest)
	if reply.IsVerified {
		releaseSetup()
		return reply, nil
	}
	p.selfTest = startSelfTest(p.server, p.pid)
	if p.selfTest != nil {
		reply.Canary = p.selfTest.canary.Path
	}
	return reply, nil
}

func (p *peer) finishSelfTest(_ context.Context, errno syscall.Errno) (isMounted bool, err error) {
	defer p.releaseSetup()
	switch {
	case errno == syscall.ENOSPC || errno == syscall.EDQUOT: // the mount refused a delete that it could not capture
	case errno != 0:
		err = errno
	case p.selfTest != nil:
		err = p.selfTest.verifyCapture()
	}
	p.cleanUpSelfTest()
	if err != nil {
		logFailure("verify the mount", err)
		return false, err
	}
	return p.server.mounts.markVerified(), nil
}

func (p *peer) cleanUpSelfTest() {
	if p.selfTest != nil {
		p.selfTest.cleanUp()
		p.selfTest = nil
	}
}

func (p *peer) pinMount(ctx context.Context, req PinRequest) (wasPinned bool, err error) {
	if err := p.server.checkRoot(req.Rules); err != nil {
		return false, err
	}
	wasPinned, err = p.server.mounts.pin(req.Rules)
	if err != nil {
		return false, err
	}
	p.server.maintenance.start(req.Config)
	p.server.snapshots.requestPolling()
	p.server.maintenance.waitBriefly()
	if len(p.server.listBackingUsers(p.pid)) > 0 {
		p.server.snapshots.waitForBackingSnapshot(ctx)
	}
	return wasPinned, nil
}

// checkRoot fails if rules have another workspace path than the server has, since none of them would match.
func (s *Server) checkRoot(rules *policy.Rules) error {
	if root := s.writer.Tree.Root; rules.Workspace != root {
		return fmt.Errorf("the workspace was moved from %s while it was in use; end its runs, "+
			"run `stet unmount %s`, and try again", root, policy.Quote(rules.Workspace))
	}
	return nil
}

func (p *peer) unpinMount(context.Context, Empty) (workspace.Processes, error) {
	return p.server.mounts.unpin(), nil
}

func (p *peer) unmount(ctx context.Context, force bool) (isUnmounted bool, err error) {
	p.server.snapshots.scanBacking()
	if err := p.server.mounts.unmountOnRequest(p.pid, p.server.runs.listActive(), force); err != nil {
		return false, err
	}
	storeResults(ctx, p.server.scheduler, maintenance.ResultRequest{IsBlocking: true})
	p.shutdownTimeout = unmountShutdownTimeout
	return true, nil
}

func (p *peer) watchServer(ctx context.Context, watchMount bool) (isUnmounted bool, err error) {
	var mountEnded chan struct{}
	if watchMount {
		mount := p.server.mounts.getCurrent()
		if mount == nil {
			return true, nil
		}
		mountEnded = mount.ended
	}
	select {
	case <-ctx.Done():
		return false, nil
	case <-mountEnded:
		return true, nil
	}
}
