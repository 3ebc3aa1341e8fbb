package rpc

import (
	"errors"
	"fmt"
	"os"
	"time"

	"stet/engine/store"
	"stet/platform"
)

const (
	// LivenessInterval is how often a waiting command checks the state of the process that it waits for.
	LivenessInterval = 250 * time.Millisecond
	// LockPollInterval is how often a waiting process retries a lock.
	LockPollInterval = 5 * time.Millisecond

	// responseTimeout bounds the wait for the next message of a server that is not stopped.
	responseTimeout = 20 * time.Second
	// hiddenServerTimeout replaces responseTimeout for a server in another PID namespace, whose state is unknown.
	hiddenServerTimeout = 2 * time.Second
	// lockTimeout bounds the wait for a command that holds the store's lock and is not stopped.
	lockTimeout = 10 * time.Minute
)

// unresponsiveError reports a live server that sends nothing.
type unresponsiveError struct {
	root      string
	pid       platform.PID
	isStopped bool
	timeout   time.Duration
}

func (e *unresponsiveError) Error() string {
	if e.isStopped {
		return fmt.Sprintf("the server of %s, process %d, is stopped and does not answer; "+
			"continue it with `kill -CONT %[2]d`", e.root, e.pid)
	}
	if e.pid == 0 {
		return fmt.Sprintf("the server of %s does not answer within %s; run `stet status` outside the sandbox",
			e.root, e.timeout)
	}
	return fmt.Sprintf("the server of %s, process %d, does not answer within %s; continue it or end it",
		e.root, e.pid, e.timeout)
}

// IsUnresponsive reports whether err describes a live server that sends nothing.
func IsUnresponsive(err error) bool {
	_, ok := errors.AsType[*unresponsiveError](err)
	return ok
}

// Read implements io.Reader for the server's messages. It fails if the server is stopped, killed or silent.
// It counts intervals instead of elapsed time, so that suspending the client causes no timeout.
func (c *Connection) Read(buffer []byte) (int, error) {
	for waited := LivenessInterval; ; waited += LivenessInterval {
		_ = c.conn.SetReadDeadline(time.Now().Add(LivenessInterval))
		n, err := c.conn.Read(buffer)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		if platform.IsZombie(c.localPID) {
			return 0, ErrServerStuck
		}
		timeoutErr := &unresponsiveError{root: c.root, pid: c.serverPID, timeout: responseTimeout}
		timeoutErr.isStopped = platform.IsStopped(c.localPID)
		if c.localPID == 0 {
			timeoutErr.timeout = hiddenServerTimeout
		}
		timedOut := timeoutErr.isStopped || waited >= timeoutErr.timeout
		if timedOut && (c.RetryOnTimeout == nil || !c.RetryOnTimeout(timeoutErr)) {
			return 0, timeoutErr
		}
	}
}

// LockWaiter bounds the wait for a workspace's lock. The zero value is ready to use.
type LockWaiter struct {
	start, lastCheck time.Time
}

// Check fails after lockTimeout, or if a stopped process has one of the lock files of ws open.
func (w *LockWaiter) Check(ws *store.Workspace) error {
	if w.start.IsZero() {
		w.start = time.Now()
		w.lastCheck = w.start
	}
	if time.Since(w.lastCheck) < 2*LivenessInterval {
		return nil
	}
	w.lastCheck = time.Now()
	for _, reference := range platform.ListFileUses(ws.Dir()) {
		isLockFile := reference.Path == ws.LockPath() || reference.Path == ServerLockPath(ws)
		if isLockFile && platform.IsStopped(reference.PID) {
			return fmt.Errorf("process %d has locked the history of %s and is stopped; "+
				"continue it with `kill -CONT %[1]d`", reference.PID, ws.Path())
		}
	}
	if time.Since(w.start) > lockTimeout {
		return fmt.Errorf("timeout after %s: another stet process still holds %s", lockTimeout, ws.LockPath())
	}
	return nil
}
