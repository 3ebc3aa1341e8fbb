package gofuse

import (
	"errors"
	"fmt"
	"io"
	"log"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"stet/engine/format"
	"stet/fs/gofuse/transport"
	"stet/fs/intercept"
	"stet/platform"
)

// Available returns the reason why this user cannot mount, with its fix, or nil.
func Available() error { return transport.Available() }

// AllowOther reports whether a mount by this user admits other users, including root.
func AllowOther() bool { return transport.AllowOther() }

// Clear removes the mount at point, whose server has died.
func Clear(point string) error { return transport.Clear(point) }

// mount implements [intercept.Mount].
type mount struct {
	fs     *filesystem
	conn   *transport.Conn
	events *eventRelay
	point  string
	done   chan struct{}
}

// Mount serves core at opts.Point. The process's umask must be 0.
func Mount(core *intercept.Interceptor, opts intercept.MountOptions) (intercept.Mount, error) {
	allowOther := AllowOther()
	deviceFD, err := transport.Attach(transport.AttachOptions{
		Point: opts.Point, Source: opts.Source, Backing: core.Tree().Backing, AllowOther: allowOther,
	})
	if err != nil {
		return nil, err
	}
	m, err := newMount(core, opts.Point, deviceFD, allowOther)
	if err != nil {
		err = fmt.Errorf("start the mount at %s: %w", opts.Point, err)
		return nil, errors.Join(err, unix.Close(deviceFD), platform.Unmount(opts.Point, true))
	}
	go m.run()
	return m, nil
}

func newMount(core *intercept.Interceptor, point string, deviceFD int, allowOther bool) (*mount, error) {
	conn, err := transport.NewConn(deviceFD)
	if err != nil {
		return nil, err
	}
	fs, err := newFilesystem(core, conn, allowOther)
	if err != nil {
		return nil, err
	}
	fs.locks = newLockTable(fs.nodes, fs.watcher, conn)
	events := newEventRelay(fs, point)
	fs.watcher.events = events
	protocol := fuse.NewProtocolServer(&relayFilter{RawFileSystem: fs, fs: fs, events: events}, &fuse.MountOptions{
		MaxWrite: transport.MaxTransferSize,
		// Past this limit a RELEASE would be queued, and later requests would be served before it.
		MaxBackground:            1024,
		EnableLocks:              true,
		EnableSymlinkCaching:     true,
		EnableAcl:                allowOther,
		ExplicitDataCacheControl: true,
		ExtraCapabilities: fuse.CAP_ATOMIC_O_TRUNC | fuse.CAP_DONT_MASK | fuse.CAP_HANDLE_KILLPRIV_V2 |
			fuse.CAP_IOCTL_DIR,
		DisabledCapabilities: fuse.CAP_PASSTHROUGH,
		Logger:               log.New(io.Discard, "", 0),
		PanicHandler:         propagatePanic,
	})
	handler := transport.Handler{Protocol: protocol, OnIdle: fs.nodes.purgeDirCache}
	if err := conn.Handshake(handler); err != nil {
		fs.close()
		return nil, err
	}
	return &mount{fs: fs, conn: conn, events: events, point: point, done: make(chan struct{})}, nil
}

func (m *mount) run() {
	defer close(m.done)
	m.fs.poller.runAsync(m.growDescriptorTable)
	m.conn.Serve()
	m.fs.locks.stop()
	m.conn.Close()
	m.events.stop()
	m.fs.close()
}

// growDescriptorTable enlarges the process's descriptor table in advance. Otherwise a request would stall for
// milliseconds each time the number of open directories doubles.
func (m *mount) growDescriptorTable() {
	if fd, err := unix.FcntlInt(uintptr(m.fs.rootFile.Fd()), unix.F_DUPFD_CLOEXEC, 1000); err == nil {
		_ = unix.Close(fd)
	}
}

func (m *mount) Invalidate(paths []format.Path, notifyWatchers bool) {
	links := m.fs.invalidatePaths(paths)
	if !notifyWatchers {
		return
	}
	for _, l := range links {
		m.events.enqueue(l, unix.FAN_MOVED_TO)
	}
}

func (m *mount) Done() <-chan struct{} { return m.done }

// detach removes the mount from the mount table.
func (m *mount) detach(force bool) error {
	if !force {
		m.events.sendMu.Lock() // the relay process would make the mount busy
		defer m.events.sendMu.Unlock()
	}
	return platform.Unmount(m.point, force)
}

func (m *mount) Unmount(force bool) error {
	if !m.conn.IsStopped() {
		if err := m.detach(force); err != nil {
			return err
		}
	}
	// A sandbox's copy of the mount, or a process inside it, would keep the connection open.
	m.conn.Stop()
	<-m.done
	return nil
}
