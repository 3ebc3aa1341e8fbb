package server

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"stet/engine/format"
	"stet/engine/maintenance"
	"stet/fs/frontend"
	"stet/fs/guard"
	"stet/fs/rpc"
	"stet/fs/workspace"
	"stet/platform"
	"stet/policy"
	"stet/policy/config"
)

const (
	// supervisorExitTimeout bounds the wait for a supervisor that has no descendants left.
	supervisorExitTimeout = time.Second
	// survivorGracePeriod lets descendants that exit together with the command, as after Ctrl-C, finish in its session.
	survivorGracePeriod = 200 * time.Millisecond
)

var (
	// BeginRunOp begins the session of a run.
	BeginRunOp = newPeerOperation("begin", (*peer).beginRun)
	// JoinRunOp adds the roots of a nested run to the enclosing run, for as long as the connection lasts.
	JoinRunOp = newPeerOperation("join", (*peer).joinRun)
	// EndRunOp ends the session of a run whose command has exited. Its request is true if no descendant is left.
	EndRunOp = newPeerOperation("end", (*peer).endRun)
	// MembershipOp reports whether the client is inside the run that has the requested session.
	MembershipOp = newPeerOperation("membership", (*peer).isInRun)
)

var errRunEnded = errors.New("the enclosing run has ended")

// BeginRunRequest is the request of [BeginRunOp].
type BeginRunRequest struct {
	Info   rpc.RunInfo // the server sets PID and Since
	Rules  *policy.Rules
	Config config.Config
	// MayHaveBackingUsers is false if the client knows that no unrelated process is underneath the mount.
	MayHaveBackingUsers bool
}

// BeginRunReply is the response of [BeginRunOp].
type BeginRunReply struct {
	BackingUsers       workspace.Processes // those that are unrelated to the client
	HasBackingSnapshot bool
}

// JoinRunRequest is the request of [JoinRunOp].
type JoinRunRequest struct {
	Session format.SessionID
	Rules   *policy.Rules
}

// EndRunReply is the response of [EndRunOp].
type EndRunReply struct {
	Transactions []format.TxnID // at least those of the run
	Survivors    Survivors
	// IsRootMoved reports that the run relied on snapshots, which did not cover the directory now at the root's path.
	IsRootMoved bool
}

func (p *peer) beginRun(ctx context.Context, req BeginRunRequest) (BeginRunReply, error) {
	s := p.server
	if err := s.checkRoot(req.Rules); err != nil {
		return BeginRunReply{}, err
	}
	if !req.Info.Mounted && p.releaseMount != nil {
		p.releaseMount() // the run continues without the mount that it had requested
		s.mounts.unmountIfUnused()
	}
	req.Info.PID = p.pid
	req.Info.Since = time.Now()
	r := s.runs.begin(req.Info, req.Rules)
	p.run = r
	p.addCleanup(func() {
		s.runs.detachSurvivors(r, survivorGracePeriod) // a `stet run` that is killed sends no EndRunOp
		if !p.hasEndedRun {
			logFailure("scan after the run", s.snapshots.scanAfterRun(&req.Info))
		}
		s.runs.releaseRunner(r)
	})
	s.maintenance.start(req.Config)
	s.snapshots.requestPolling()
	if !req.Info.Mounted || !req.MayHaveBackingUsers {
		return BeginRunReply{}, nil
	}
	return p.coverBackingUsers(ctx), nil
}

// coverBackingUsers waits for a current snapshot of the backing directory, if a process that is unrelated to p uses it.
func (p *peer) coverBackingUsers(ctx context.Context) BeginRunReply {
	s := p.server
	if s.snapshots.unbypassedMount.Load() == s.mounts.getCurrent() {
		return BeginRunReply{}
	}
	users := s.listBackingUsers(p.pid).ExcludeRelated(p.pid)
	if len(users) == 0 {
		return BeginRunReply{}
	}
	s.snapshots.scanBacking()
	s.snapshots.waitForBackingSnapshot(ctx)
	return BeginRunReply{BackingUsers: users, HasBackingSnapshot: s.snapshots.getBackingFilter() != nil}
}

func (p *peer) joinRun(_ context.Context, req JoinRunRequest) (Empty, error) {
	r := p.server.runs.find(req.Session)
	if r == nil {
		return Empty{}, errRunEnded
	}
	p.addCleanup(r.session.Bind(req.Rules))
	return Empty{}, nil
}

func (p *peer) endRun(ctx context.Context, isChildless bool) (EndRunReply, error) {
	timeout := survivorGracePeriod
	if isChildless {
		timeout = supervisorExitTimeout
	}
	reply := EndRunReply{Survivors: p.server.runs.detachSurvivors(p.run, timeout)}
	p.hasEndedRun = true
	scanErr := p.server.snapshots.scanAfterRun(&p.run.info)
	p.server.maintenance.waitBriefly()
	err := errors.Join(scanErr, p.server.interceptor.Flush())
	storeResults(ctx, p.server.scheduler, maintenance.ResultRequest{Session: p.run.info.Session, IsBlocking: true})
	reply.Transactions = p.run.session.Transactions()
	if p.run.info.Snapshots {
		reply.IsRootMoved = p.server.snapshots.host.isRootMoved()
		reply.Transactions, _ = p.server.writer.ListRecent(format.TimestampOf(p.run.info.Since))
	}
	if len(reply.Transactions) > 0 {
		p.shutdownTimeout = runShutdownTimeout
	}
	return reply, err
}

func (p *peer) isInRun(_ context.Context, session format.SessionID) (bool, error) {
	r := p.server.runs.find(session)
	// Without a supervisor that adopts orphans, ancestry does not decide membership.
	return r != nil && (!frontend.HasGuard || platform.IsDescendant(p.pid, r.info.Top)), nil
}

// attachSupervisor keeps the run of which p is the supervisor until p disconnects, and returns it or nil.
func (p *peer) attachSupervisor() *run {
	r := p.server.runs.attachSupervisor(p.pid)
	if r == nil {
		return nil
	}
	p.addCleanup(func() { p.server.runs.releaseSupervisor(r) })
	if r.info.Snapshots {
		p.addCleanup(func() { p.server.snapshots.scanAfterSurvivors(r.info.Session) })
	} else if !r.info.Guarded {
		p.addCleanup(p.server.mounts.retain()) // only the mount covers the survivors
	}
	return r
}

// serveSupervisor serves a run's guard until the last descendant of the supervisor has exited.
func (p *peer) serveSupervisor(conn *net.UnixConn) {
	r := p.attachSupervisor()
	if r == nil {
		return
	}
	if _, err := conn.Write([]byte{byte(rpc.PurposeGuard)}); err != nil {
		return
	}
	if r.info.Guarded {
		guard.Serve(conn, p.server.interceptor, r.session)
	} else {
		_, _ = io.Copy(io.Discard, conn)
	}
}
