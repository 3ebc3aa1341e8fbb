package server

import (
	"context"
	"sync"
	"time"

	"stet/engine/journal"
	"stet/engine/maintenance"
	"stet/fs/intercept"
	"stet/fs/rpc"
	"stet/platform"
)

const (
	// firstClientTimeout is how long a new server waits for the command that started it.
	firstClientTimeout = 5 * time.Second
	// heartbeatInterval is how often a server updates its mount record and checks that its store exists.
	heartbeatInterval = time.Minute
)

// Server serves one workspace: its mount, its runs, and the operations of other commands.
type Server struct {
	writer      *journal.Writer
	scheduler   *maintenance.Scheduler
	interceptor *intercept.Interceptor
	backingID   platform.FileID
	endpoints   *endpoints
	mux         *rpc.Mux[*Host]
	mounts      *mountManager
	runs        *runRegistry
	maintenance *maintenanceRunner
	snapshots   *snapshotManager
	eventClaims *eventClaims
	exclusive   semaphore // held by an exclusive operation

	ctx        context.Context // canceled, under mu, when shutdown begins
	cancel     context.CancelFunc
	background sync.WaitGroup
	done       chan struct{} // closed when shutdown is complete
	err        error         // of the shutdown

	mu              sync.Mutex // guards the fields below
	clientCount     int
	standbyRequests []*standbyRequest
	recovery        RecoveryReport     // for the first client's handshake
	cancelDrain     context.CancelFunc // not nil while an idle server finishes its background work
	hasLongDrain    chan struct{}      // closed once that work is known to take long, and the records are durable
}

// newServer returns a server that owns scheduler and endpoints. It accepts no connections yet.
func newServer(scheduler *maintenance.Scheduler, endpoints *endpoints, driver mountDriver, handlers []Handler) *Server {
	writer := scheduler.Writer
	backingStat, _ := writer.Tree.Backing.Stat(".")
	s := &Server{
		writer:      writer,
		scheduler:   scheduler,
		interceptor: intercept.New(writer, platform.ExecutableID()),
		backingID:   backingStat.ID,
		endpoints:   endpoints,
		eventClaims: newEventClaims(),
		mux:         newMux(handlers),
		exclusive:   newSemaphore(),
		done:        make(chan struct{}),
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.mounts = &mountManager{
		serverCtx: s.ctx, ws: writer.Workspace, root: writer.Tree.Root, interceptor: s.interceptor,
		driver: driver, checkIdle: s.shutDownIfIdle, setup: newSemaphore(),
	}
	s.runs = &runRegistry{
		serverCtx: s.ctx, ws: writer.Workspace, interceptor: s.interceptor, bySupervisor: map[platform.PID]*run{},
	}
	s.maintenance = &maintenanceRunner{serverCtx: s.ctx, scheduler: scheduler, background: &s.background}
	s.snapshots = newSnapshotManager(s)
	return s
}

// startBackground starts the background work and the timers.
func (s *Server) startBackground() {
	s.background.Go(func() { s.scheduler.Run(s.ctx) })
	s.background.Go(func() { s.snapshots.watch(s.ctx) })
	go s.watchStore(s.ctx, heartbeatInterval)
	time.AfterFunc(firstClientTimeout, s.shutDownIfIdle)
}

// Wait returns when the server has shut down.
func (s *Server) Wait() error {
	<-s.done
	return s.err
}

// semaphore is a mutex whose acquisition can be canceled.
type semaphore chan struct{}

func newSemaphore() semaphore { return make(semaphore, 1) }

// acquire returns a release function that may be called more than once.
func (s semaphore) acquire(ctx context.Context) (release func(), err error) {
	select {
	case s <- struct{}{}:
		return sync.OnceFunc(func() { <-s }), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
