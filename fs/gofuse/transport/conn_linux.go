package transport

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"stet/platform/sched"
)

const (
	// stallTimeout is how long one request may block the others. At most twice as much time passes.
	stallTimeout = time.Millisecond
	// idleTimeout is the time without requests after which Handler.OnIdle is called.
	idleTimeout = time.Second
)

// Handler is the filesystem side of a connection.
type Handler struct {
	// Protocol decodes and answers requests.
	Protocol *fuse.ProtocolServer
	// OnIdle is called when no request has arrived for a second.
	OnIdle func()
}

// Conn serves the kernel's requests. Passing a request to another thread costs more than most requests take, so one
// worker reads and answers all of them. More workers start only while that one is blocked.
type Conn struct {
	handler      Handler
	capabilities uint64 // offered by the kernel in INIT

	closeMu  sync.RWMutex // held for writing to close the descriptors
	deviceFD int          // -1 after Close
	stopFD   int          // an eventfd that becomes readable at Stop

	stallAlarm *sched.Watchdog // fires when no request has been read for stallTimeout
	load       loadEstimator

	stopped       atomic.Bool
	workerCount   atomic.Int32
	hasIdleWorker atomic.Bool // a worker is waiting for a request
	workers       sync.WaitGroup
}

// NewConn returns a connection on deviceFD, which [Conn.Close] closes.
func NewConn(deviceFD int) (*Conn, error) {
	if err := unix.SetNonblock(deviceFD, true); err != nil {
		return nil, err
	}
	stopFD, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	stallAlarm, err := sched.NewWatchdog(stallTimeout)
	if err != nil {
		return nil, errors.Join(err, unix.Close(stopFD))
	}
	return &Conn{deviceFD: deviceFD, stopFD: stopFD, stallAlarm: stallAlarm}, nil
}

// Handshake installs handler and answers the kernel's INIT request.
func (c *Conn) Handshake(handler Handler) error {
	c.handler = handler
	w, err := newWorker(c)
	if err != nil {
		return err
	}
	defer w.close()
	timer := time.AfterFunc(mountTimeout, c.Stop)
	request := w.waitForRequest()
	if !timer.Stop() {
		return fmt.Errorf("the kernel sent no FUSE INIT request within %v", mountTimeout)
	}
	if request == nil {
		return errors.New("the kernel closed the FUSE connection before INIT")
	}
	c.capabilities = (*fuse.InitIn)(unsafe.Pointer(&request[0])).Flags64()
	if c.capabilities&fuse.CAP_EXPLICIT_INVAL_DATA == 0 {
		return fmt.Errorf("this kernel's FUSE is too old; use Linux 5.2 or later: %w", errors.ErrUnsupported)
	}
	w.dispatch(request)
	return nil
}

// Serve answers requests until the connection stops. Requests may still be running when it returns.
func (c *Conn) Serve() {
	idleTimer := time.AfterFunc(idleTimeout, c.handler.OnIdle)
	defer idleTimer.Stop()
	for !c.stopped.Load() {
		c.EnsureIdleWorker()
		c.stallAlarm.Wait()
		idleTimer.Reset(idleTimeout)
	}
}

// Stop makes Serve and the workers return. The kernel's end of the connection stays open until Close.
func (c *Conn) Stop() {
	c.closeMu.RLock()
	defer c.closeMu.RUnlock()
	wasStopped := c.stopped.Swap(true)
	if !wasStopped && c.deviceFD >= 0 {
		_, _ = unix.Write(c.stopFD, asBytes(new(uint64(1))))
		c.stallAlarm.Stop()
	}
}

// IsStopped reports whether Stop was called or the kernel ended the connection.
func (c *Conn) IsStopped() bool { return c.stopped.Load() }

// Close waits for the requests in progress and closes the device. Serve must have returned.
func (c *Conn) Close() {
	c.workers.Wait()
	c.closeMu.Lock()
	defer c.closeMu.Unlock()
	_ = unix.Close(c.deviceFD)
	_ = unix.Close(c.stopFD)
	c.stallAlarm.Close()
	c.deviceFD = -1
}

// HasConcurrentRequests reports whether requests other than the caller's may be in progress.
func (c *Conn) HasConcurrentRequests() bool { return c.workerCount.Load() > 1 }

// EnsureIdleWorker starts a worker unless one is waiting for a request. A handler calls it before it blocks.
func (c *Conn) EnsureIdleWorker() {
	if !c.hasIdleWorker.Load() {
		c.spawnWorker()
	}
}

func (c *Conn) spawnWorker() {
	w, err := newWorker(c)
	if err != nil {
		c.stallAlarm.Reset() // retry at the next alarm
		return
	}
	c.workerCount.Add(1)
	c.workers.Go(func() {
		defer c.workerCount.Add(-1)
		defer w.close()
		w.run()
	})
}

// asBytes returns the memory of the protocol structure v.
func asBytes[T any](v *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v)) }
