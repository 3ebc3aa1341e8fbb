package server

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"stet/engine/maintenance"
	"stet/platform"
)

// drainStorePollInterval is how often an idle server checks that its store exists.
const drainStorePollInterval = 200 * time.Millisecond

// addClient counts a new client. It returns false if the server cannot serve the client.
func (s *Server) addClient() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	if s.clientCount == 0 && !s.mounts.isMounted.Load() && s.isBackingReplaced() {
		s.closeLocked("workspace moved or replaced")
		return false
	}
	s.clientCount++
	return true
}

// interruptDrain cancels the drain in progress, if any. The next one resumes its work.
func (s *Server) interruptDrain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.interruptDrainLocked()
}

func (s *Server) interruptDrainLocked() {
	if s.cancelDrain != nil {
		s.cancelDrain()
		s.cancelDrain = nil
	}
}

// isBackingReplaced reports whether the workspace's path now names another directory. It must not be mounted.
func (s *Server) isBackingReplaced() bool {
	stat, err := platform.StatPath(s.writer.Tree.Root)
	return err != nil || stat.ID != s.backingID
}

// removeClient reverses addClient. If the server is then idle, it waits up to timeout for the shutdown.
// Unless waitsForLongDrain is set, it does not wait for a drain that has much to hash.
func (s *Server) removeClient(timeout time.Duration, waitsForLongDrain bool) {
	s.mu.Lock()
	s.clientCount--
	s.mu.Unlock()
	s.shutDownIfIdle()
	s.mu.Lock()
	isDraining, hasLongDrain := s.cancelDrain != nil, s.hasLongDrain
	s.mu.Unlock()
	if waitsForLongDrain {
		hasLongDrain = nil
	}
	if isDraining {
		select {
		case <-s.done:
		case <-hasLongDrain:
		case <-time.After(timeout):
		}
	}
}

// shutDownIfIdle unmounts an unused mount, and then starts a drain if nothing needs the server.
func (s *Server) shutDownIfIdle() {
	s.mounts.unmountIfUnused()
	s.mu.Lock()
	defer s.mu.Unlock()
	// Only a counted client mounts, so isMounted cannot become true while clientCount is 0.
	isNeeded := s.clientCount > 0 || s.mounts.isMounted.Load() || len(s.standbyRequests) > 0
	if isNeeded || s.cancelDrain != nil || s.ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithCancel(s.ctx)
	s.cancelDrain, s.hasLongDrain = cancel, make(chan struct{})
	go s.watchStore(ctx, drainStorePollInterval)
	go s.drainAndClose(ctx, s.hasLongDrain)
}

// drainAndClose finishes the background work and closes the server, unless ctx is canceled first or a client is
// connected by then.
func (s *Server) drainAndClose(ctx context.Context, hasLongDrain chan<- struct{}) {
	<-s.maintenance.getDone()
	s.mu.Lock()
	if ctx.Err() != nil {
		s.mu.Unlock()
		return
	}
	s.interceptor.CloseTransactions()
	s.background.Add(1)
	s.mu.Unlock()
	if s.scheduler.HasLargeBacklog() && s.writer.Sync() == nil {
		close(hasLongDrain)
	}
	storeResults(ctx, s.scheduler, maintenance.ResultRequest{})
	err := s.scheduler.Finalize(ctx, nil)
	if ctx.Err() == nil {
		logFailure("finalize the captured objects", err)
	}
	s.background.Done()
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	if s.clientCount > 0 {
		s.interruptDrainLocked() // the last client to disconnect starts another
		return
	}
	s.closeLocked("idle")
}

// closeLocked releases every resource. No front end is running, and the caller holds s.mu.
func (s *Server) closeLocked(reason string) {
	s.cancel()
	s.endpoints.stopListening()
	s.background.Wait()
	s.interceptor.Close()
	writerErr := closeWriter(s.scheduler)
	logFailure("close the store", writerErr)
	slog.Info("server stopped", "reason", reason)
	s.err = errors.Join(writerErr, s.endpoints.lock.Close())
	close(s.done)
}

// abort ends a server that may be in use. It leaves the mount dead, so that no process continues unprotected.
func (s *Server) abort(reason string) {
	s.mu.Lock()
	if s.ctx.Err() != nil {
		s.mu.Unlock()
		return
	}
	s.cancel()
	s.endpoints.stopListening()
	s.mu.Unlock()
	slog.Warn("server aborted", "reason", reason)
	s.mounts.touchRecord()
	// The next writer closes the open transactions. Closing them here would split a command that is still running.
	s.err = errors.Join(s.interceptor.Flush(), s.writer.Sync())
	close(s.done)
}

// watchStore updates the mount record every interval until ctx ends, and aborts the server if its store is deleted.
func (s *Server) watchStore(ctx context.Context, interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		_, err := os.Lstat(s.endpoints.lock.Path())
		if errors.Is(err, os.ErrNotExist) {
			s.abort("store deleted")
		} else {
			s.mounts.touchRecord()
		}
	}
}
