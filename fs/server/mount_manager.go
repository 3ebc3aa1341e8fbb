package server

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"stet/engine/format"
	"stet/engine/store"
	"stet/fs/frontend"
	"stet/fs/intercept"
	"stet/fs/workspace"
	"stet/platform"
	"stet/policy"
)

// emptyRules protects nothing.
var emptyRules = &policy.Rules{}

// mountDriver creates mounts. Tests replace it.
type mountDriver interface {
	mount(*intercept.Interceptor, intercept.MountOptions) (intercept.Mount, error)
}

type fuseDriver struct{}

func (fuseDriver) mount(interceptor *intercept.Interceptor, options intercept.MountOptions) (intercept.Mount, error) {
	return frontend.Mount(interceptor, options)
}

// mountManager owns the workspace's mount, of which there is at most one.
type mountManager struct {
	serverCtx   context.Context
	ws          *store.Workspace
	root        string
	interceptor *intercept.Interceptor
	driver      mountDriver
	checkIdle   func()    // Server.shutDownIfIdle; called without mu
	setup       semaphore // held from a request for the mount until its self-test has finished
	// isMounted mirrors current != nil for readers that must not wait for mu.
	isMounted atomic.Bool

	mu      sync.Mutex // guards the fields below and every activeMount
	current *activeMount
	session *intercept.Session // the mount's own
}

// activeMount is the state of one mount.
type activeMount struct {
	filesystem intercept.Mount
	info       workspace.MountInfo
	ended      chan struct{}
	userCount  int      // the clients that need it
	isVerified bool     // it has passed the self-test
	isPinned   bool     // it lasts until `stet unmount`
	ownsRecord bool     // the store's mount record describes it
	unbinders  []func() // release the roots that repeated `stet mount` commands added

	busyPID    platform.PID // the process that prevented the last unmount, or 0
	retryDelay time.Duration
	retryTimer *time.Timer
}

// acquire mounts the workspace at point unless it is mounted, and keeps the mount until release is called.
func (m *mountManager) acquire(point string, rules *policy.Rules) (reply MountReply, release func(), err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.current == nil {
		if err := m.mountLocked(point, rules); err != nil {
			logFailure("mount", err)
			return MountReply{}, nil, err
		}
	}
	mount := m.current
	reply = MountReply{Point: mount.info.Point, Device: mount.info.Device, IsVerified: mount.isVerified}
	return reply, m.addUserLocked(mount), nil
}

// retain keeps the current mount, if any, until release is called.
func (m *mountManager) retain() (release func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.current == nil {
		return func() {}
	}
	return m.addUserLocked(m.current)
}

func (m *mountManager) addUserLocked(mount *activeMount) (release func()) {
	mount.userCount++
	mount.retryDelay = 0
	return sync.OnceFunc(func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		mount.userCount--
	})
}

func (m *mountManager) mountLocked(point string, rules *policy.Rules) error {
	m.replaceSessionLocked(rules)
	info := workspace.MountInfo{Point: point, StoreDir: m.ws.Dir(), IsView: point != m.root}
	filesystem, err := m.driver.mount(m.interceptor, intercept.MountOptions{Point: point, Source: info.Source()})
	if err != nil {
		return err
	}
	m.current = &activeMount{filesystem: filesystem, info: info, ended: make(chan struct{})}
	m.isMounted.Store(true)
	m.reloadInfoLocked()
	m.interceptor.SetMount(filesystem, m.current.info.Device)
	slog.Info("mounted", "point", point)
	go m.watchExternalUnmount(m.current)
	return nil
}

func (m *mountManager) watchExternalUnmount(mount *activeMount) {
	<-mount.filesystem.Done()
	m.mu.Lock()
	if m.current == mount && m.serverCtx.Err() == nil {
		m.finishUnmountLocked("it was unmounted by other means")
	}
	m.mu.Unlock()
	m.checkIdle()
}

func (m *mountManager) replaceSessionLocked(rules *policy.Rules) {
	m.session = m.interceptor.BeginSession(intercept.SessionSpec{ID: format.NewSessionID(), Rules: rules})
}

// reloadInfoLocked reads the mount's entry in the mount table, which follows the rename of a parent directory.
func (m *mountManager) reloadInfoLocked() {
	table, _ := workspace.ReadSystemMounts()
	if info := table.Find(m.ws); info != nil {
		m.current.info = *info
	}
}

// markVerified records that the mount has passed its self-test. It returns false if the mount has ended.
func (m *mountManager) markVerified() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.current == nil {
		return false
	}
	m.current.isVerified = true
	m.writeRecordLocked(false)
	recordEvent(m.ws, store.Event{Kind: store.EventMount, Session: m.session.ID})
	return true
}

// pin keeps the mount until `stet unmount`, and applies rules to it.
func (m *mountManager) pin(rules *policy.Rules) (wasPinned bool, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	mount := m.current
	if mount == nil {
		return false, errors.New("the mount has ended")
	}
	wasPinned = mount.isPinned
	if wasPinned {
		mount.unbinders = append(mount.unbinders, m.session.Bind(rules))
	} else {
		m.replaceSessionLocked(rules)
	}
	mount.isPinned = true
	m.writeRecordLocked(true)
	return wasPinned, nil
}

// unpin lets the mount end when it is unused, and returns the processes that use it.
func (m *mountManager) unpin() workspace.Processes {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.current == nil {
		return nil
	}
	m.current.isPinned = false
	return m.current.info.ListUsers()
}

func (m *mountManager) writeRecordLocked(isPinned bool) {
	isOwner, err := workspace.WriteMountRecord(m.ws, isPinned)
	logFailure("write the mount record", err) // a full disk must not stop the mount
	m.current.ownsRecord = isOwner
}

func (m *mountManager) touchRecord() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.current != nil && m.current.ownsRecord {
		logFailure("update the mount record", workspace.TouchMountRecord(m.ws))
	}
}

// describe returns a copy of the mount's description, or nil.
func (m *mountManager) describe() (info *workspace.MountInfo, isPinned bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.current == nil {
		return nil, false
	}
	return new(m.current.info), m.current.isPinned
}

// getCurrent returns the mount, or nil. Without mu, only its filesystem and ended fields may be read.
func (m *mountManager) getCurrent() *activeMount {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.current
}

func (m *mountManager) invalidate(paths []format.Path, notifyWatchers bool) {
	if mount := m.getCurrent(); mount != nil {
		mount.filesystem.Invalidate(paths, notifyWatchers)
	}
}
