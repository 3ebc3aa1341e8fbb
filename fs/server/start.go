package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"stet/engine/journal"
	"stet/engine/maintenance"
	"stet/engine/store"
	"stet/fs/frontend"
	"stet/fs/rpc"
	"stet/fs/workspace"
	"stet/platform"
	"stet/platform/pathutil"
)

// ServeCommand is the hidden command that calls [Serve].
const ServeCommand = "internal-serve"

// [Serve] prints one of these statuses, or else the error that prevented the start.
const (
	StatusReady     = "ready"
	StatusDuplicate = "duplicate" // ErrAlreadyRunning
)

// ErrAlreadyRunning reports that the workspace has another server, which may be starting or shutting down.
var ErrAlreadyRunning = errors.New("another server has the workspace")

// ErrNoSocket reports that the system or the store's filesystem has no Unix sockets. Its text begins the status.
var ErrNoSocket = errors.New("cannot create the server's socket")

// Serve is the main function of a server that another command started. storeDir is the workspace's directory in the
// store, root is the workspace, and handlers are the operations of the packages that import this one.
func Serve(storeDir, root string, handlers []Handler) error {
	platform.SetProcessName("stet")
	platform.CloseInheritedFiles(func(fd int, _ platform.Kind) bool { return fd <= 2 })
	// The command that reads the status may have exited.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGHUP)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	var s *Server
	ws, err := workspace.OpenStoreDir(storeDir)
	if err == nil {
		s, err = Start(ws, root, handlers)
	}
	status := StatusReady
	if errors.Is(err, ErrAlreadyRunning) {
		status = StatusDuplicate
	} else if err != nil {
		status = err.Error()
	}
	_, _ = os.Stdout.WriteString(status)
	platform.CloseStdout()
	if err != nil {
		return nil //nolint:nilerr // The command that started the server reports it.
	}
	stopAbort := context.AfterFunc(ctx, func() { s.abort("signal received") })
	defer stopAbort()
	return s.Wait()
}

// Start makes this process the server of the workspace at root, or fails with [ErrAlreadyRunning].
func Start(ws *store.Workspace, root string, handlers []Handler) (*Server, error) {
	lock := flock.New(rpc.ServerLockPath(ws))
	isLocked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("cannot lock the store: %w", err)
	}
	if !isLocked {
		return nil, ErrAlreadyRunning
	}
	s, err := startLocked(ws, root, lock, handlers)
	if err != nil {
		_ = lock.Close()
	}
	return s, err
}

func startLocked(ws *store.Workspace, root string, lock *flock.Flock, handlers []Handler) (*Server, error) {
	if err := platform.PrepareServer(); err != nil {
		return nil, err
	}
	if err := startLogging(ws); err != nil {
		return nil, err
	}
	removeFromSearchPath(root)
	runtime.GOMAXPROCS(max(2, runtime.GOMAXPROCS(0))) // a front end may keep one thread polling
	debug.SetGCPercent(200)                           // the heap is small, and each collection delays the callers
	clearedPoint, err := clearDeadMount(ws)
	if err != nil {
		return nil, err
	}
	scheduler, err := waitForWriter(ws, root)
	if err != nil {
		return nil, err
	}
	socket, err := rpc.ListenSocket(ws)
	if err != nil {
		err = fmt.Errorf("%w in %s: %w", ErrNoSocket, ws.Dir(), err)
		return nil, errors.Join(err, closeWriter(scheduler))
	}
	s := newServer(scheduler, &endpoints{ws: ws, lock: lock, socket: socket}, fuseDriver{}, handlers)
	s.recovery = RecoveryReport{ClearedPoint: clearedPoint, Store: s.writer.Recovered()}
	slog.Info("server started", "pid", os.Getpid(), "workspace", root, "recovery", s.recovery.String())
	s.listenForSandboxes()
	s.startBackground()
	go s.acceptConnections()
	return s, nil
}

// removeFromSearchPath removes the directories in root from $PATH, as an active virtualenv adds one. The search for a
// helper program must not enter the server's own mount.
func removeFromSearchPath(root string) {
	directories := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(directory string) bool {
		return !filepath.IsAbs(directory) || pathutil.IsWithin(directory, root)
	})
	_ = os.Setenv("PATH", strings.Join(directories, string(os.PathListSeparator)))
}

// clearDeadMount removes the mount of ws, if any, and returns its mount point. The caller holds the server lock, so
// any such mount is dead.
func clearDeadMount(ws *store.Workspace) (point string, err error) {
	table, err := workspace.ReadSystemMounts()
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return "", err
	}
	mount := table.Find(ws)
	if mount == nil {
		return "", nil
	}
	if err := frontend.ClearMount(mount.Point); err != nil {
		return "", fmt.Errorf("cannot clear the dead mount at %s: %w", mount.Point, err)
	}
	recordEvent(ws, store.Event{Kind: store.EventUnmount, Reason: "its server had died"})
	return mount.Point, nil
}

// waitForWriter opens the writer of ws, and waits while a command holds its lock.
func waitForWriter(ws *store.Workspace, root string) (*maintenance.Scheduler, error) {
	location := &workspace.Location{Home: ws.Home, Root: root, Workspace: ws}
	if err := location.Register(); err != nil {
		return nil, err
	}
	if location.Workspace.ID != ws.ID {
		return nil, fmt.Errorf("%s is no longer the directory that was mounted; run the command again", root)
	}
	var waiter rpc.LockWaiter
	for {
		scheduler, err := openWriter(location)
		if !errors.Is(err, journal.ErrLocked) {
			return scheduler, err
		}
		if err := waiter.Check(ws); err != nil {
			return nil, err
		}
		time.Sleep(rpc.LockPollInterval)
	}
}

// RecoveryReport describes what a new server did about one that had died.
type RecoveryReport struct {
	ClearedPoint string // of the dead mount, or ""
	Store        journal.Recovery
}

// String returns a notice for the user, or "" if there was nothing to recover.
func (r RecoveryReport) String() string {
	if r == (RecoveryReport{}) {
		return ""
	}
	var parts []string
	if r.ClearedPoint != "" {
		parts = append(parts,
			"cleared its dead mount at "+r.ClearedPoint+" (processes that were inside must enter it again)")
	}
	addCount := func(label string, count int) {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%s: %d", label, count))
		}
	}
	addCount("pending changes finished", r.Store.Finished)
	addCount("dropped because they had not happened", r.Store.Dropped)
	addCount("files found without a record", r.Store.Found)
	addCount("copies lost to a power failure", r.Store.Lost)
	return "the last server had died: " + strings.Join(parts, ", ")
}
