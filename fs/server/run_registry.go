package server

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"stet/engine/format"
	"stet/engine/store"
	"stet/fs/intercept"
	"stet/fs/rpc"
	"stet/fs/workspace"
	"stet/platform"
	"stet/policy"
)

// runRegistry owns the runs of a server.
type runRegistry struct {
	serverCtx   context.Context
	ws          *store.Workspace
	interceptor *intercept.Interceptor

	mu           sync.Mutex // guards bySupervisor, and the mutable fields of every run
	bySupervisor map[platform.PID]*run
}

// run is the state of one `stet run`. It lasts until both that process and its supervisor have disconnected.
type run struct {
	info             rpc.RunInfo // only SurvivorSession is mutable
	session          *intercept.Session
	supervisorExited chan struct{}

	referenceCount int
	hasSupervisor  bool // the supervisor has connected
	hasExited      bool // `stet run` has disconnected; descendants of its command may still be running
}

// Survivors are the descendants of a run's command that are still running after the command has exited.
type Survivors struct {
	Processes workspace.Processes
	Session   format.SessionID // records their further changes; empty if the command left no descendant
}

// begin registers a run. The caller must call releaseRunner when `stet run` disconnects.
func (g *runRegistry) begin(info rpc.RunInfo, rules *policy.Rules) *run {
	g.mu.Lock()
	defer g.mu.Unlock()
	r := &run{info: info, supervisorExited: make(chan struct{}), referenceCount: 1}
	r.session = g.interceptor.BeginSession(intercept.SessionSpec{ID: info.Session, Rules: rules, Top: info.Top})
	g.bySupervisor[info.Top] = r
	event := store.Event{Kind: store.EventRun, Session: info.Session}
	for _, argument := range info.Command {
		event.Command = append(event.Command, format.Text(argument))
	}
	recordEvent(g.ws, event)
	slog.Info("run started", "session", info.Session, "pid", info.PID, "mounted", info.Mounted, "guarded", info.Guarded)
	return r
}

// attachSupervisor returns the run whose supervisor is pid, or nil. The caller must then call releaseSupervisor.
func (g *runRegistry) attachSupervisor(pid platform.PID) *run {
	g.mu.Lock()
	defer g.mu.Unlock()
	r := g.bySupervisor[pid]
	if r != nil {
		r.hasSupervisor = true
		r.referenceCount++
	}
	return r
}

func (g *runRegistry) releaseRunner(r *run) {
	g.mu.Lock()
	defer g.mu.Unlock()
	r.hasExited = true
	g.releaseLocked(r)
}

func (g *runRegistry) releaseSupervisor(r *run) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.releaseLocked(r)
	close(r.supervisorExited)
}

func (g *runRegistry) releaseLocked(r *run) {
	r.referenceCount--
	if r.referenceCount > 0 || g.serverCtx.Err() != nil {
		return
	}
	delete(g.bySupervisor, r.info.Top)
	r.session.End()
	recordEvent(g.ws, store.Event{Kind: store.EventRunEnd, Session: cmp.Or(r.info.SurvivorSession, r.info.Session)})
	slog.Info("run ended", "session", r.info.Session)
}

// detachSurvivors waits up to timeout for the supervisor of r to exit. If it does not, the run's session ends and
// its remaining processes continue in a new one. A repeated call changes nothing.
func (g *runRegistry) detachSurvivors(r *run, timeout time.Duration) Survivors {
	g.mu.Lock()
	isPending := r.hasSupervisor && r.info.SurvivorSession == ""
	g.mu.Unlock()
	if !isPending {
		return Survivors{}
	}
	select {
	case <-r.supervisorExited:
		return Survivors{}
	case <-time.After(timeout):
	}
	survivors := Survivors{Session: format.NewSessionID()}
	for _, process := range platform.ListDescendants(r.info.Top) {
		survivors.Processes = append(survivors.Processes, workspace.Process{PID: process.PID, Name: process.Name})
	}
	r.session.Detach(survivors.Session)
	g.mu.Lock()
	defer g.mu.Unlock()
	r.info.SurvivorSession = survivors.Session
	event := store.Event{Kind: store.EventRunEnd, Session: r.info.Session, SurvivorSession: survivors.Session}
	recordEvent(g.ws, event)
	slog.Info("survivors detached", "session", r.info.Session, "survivor_session", survivors.Session)
	return survivors
}

// list returns a copy of each run, oldest first.
func (g *runRegistry) list() []run {
	g.mu.Lock()
	defer g.mu.Unlock()
	var runs []run
	for _, r := range g.bySupervisor {
		runs = append(runs, *r)
	}
	slices.SortFunc(runs, func(a, b run) int { return a.info.Since.Compare(b.info.Since) })
	return runs
}

// listActive returns the runs whose `stet run` is still connected.
func (g *runRegistry) listActive() []rpc.RunInfo {
	var active []rpc.RunInfo
	for _, r := range g.list() {
		if !r.hasExited {
			active = append(active, r.info)
		}
	}
	return active
}

// find returns a copy of the run that has session, or nil.
func (g *runRegistry) find(session format.SessionID) *run {
	for _, r := range g.list() {
		if r.info.Session == session {
			return &r
		}
	}
	return nil
}
