package server

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gofrs/flock"

	"stet/engine/format"
	"stet/engine/store"
	"stet/fs/intercept"
	"stet/fs/rpc"
	"stet/fs/workspace"
	"stet/platform"
	"stet/policy"
	"stet/policy/config"
)

// supervisorPID exceeds every real process ID.
const supervisorPID platform.PID = 1 << 30

// fakeDriver creates mounts that exist only in memory.
type fakeDriver struct {
	isBusy  atomic.Bool   // Unmount fails unless it is forced
	proceed chan struct{} // if not nil, mount blocks until it is closed
	mounts  []*fakeMount
}

type fakeMount struct {
	driver *fakeDriver
	done   chan struct{}
	end    func()
}

func (d *fakeDriver) mount(*intercept.Interceptor, intercept.MountOptions) (intercept.Mount, error) {
	if d.proceed != nil {
		<-d.proceed
	}
	done := make(chan struct{})
	mount := &fakeMount{driver: d, done: done, end: sync.OnceFunc(func() { close(done) })}
	d.mounts = append(d.mounts, mount)
	return mount, nil
}

func (*fakeMount) Invalidate([]format.Path, bool) {}

func (m *fakeMount) Done() <-chan struct{} { return m.done }

func (m *fakeMount) Unmount(force bool) error {
	if m.driver.isBusy.Load() && !force {
		return syscall.EBUSY
	}
	m.end()
	return nil
}

// serverFixture is a server with a real store, a fakeDriver and a fake clock. Its clients call handlers directly.
type serverFixture struct {
	t      *testing.T
	server *Server
	driver *fakeDriver
	ws     *store.Workspace
	rules  *policy.Rules
}

// runWithServer runs test as a subtest with a new fixture.
func runWithServer(t *testing.T, name string, test func(*serverFixture)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(newServerFixture(t)) })
	})
}

func newServerFixture(t *testing.T) *serverFixture {
	root := filepath.Join(t.TempDir(), "workspace")
	f := &serverFixture{t: t, driver: &fakeDriver{}, rules: &policy.Rules{Workspace: root}}
	f.check(os.Mkdir(root, 0o700))
	location := &workspace.Location{Home: t.TempDir(), Root: root}
	f.check(location.Register())
	f.ws = location.Workspace
	lock := flock.New(rpc.ServerLockPath(f.ws))
	f.check(lock.Lock())
	scheduler, err := openWriter(location)
	f.check(err)
	f.server = newServer(scheduler, &endpoints{ws: f.ws, lock: lock}, f.driver, nil)
	f.server.startBackground()
	t.Cleanup(func() {
		f.server.abort("test ended")
		for _, mount := range f.driver.mounts {
			mount.end()
		}
		f.server.background.Wait()
		if lock.Locked() { // an aborted server leaves its resources to the process's exit
			f.server.interceptor.Close()
			_ = closeWriter(scheduler)
			_ = lock.Close()
		}
	})
	return f
}

func (f *serverFixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// advanceClock lets duration pass, and waits until every goroutine is blocked.
func advanceClock(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

func (f *serverFixture) isStopped() bool {
	select {
	case <-f.server.done:
		return true
	default:
		return false
	}
}

func (f *serverFixture) connect() *peer {
	f.t.Helper()
	if !f.server.addClient() {
		f.t.Fatal("addClient = false, expected true")
	}
	return &peer{server: f.server, pid: supervisorPID + 1}
}

// connectAndMount returns a client that uses the mount. A fakeMount captures nothing, so it skips the self-test.
func (f *serverFixture) connectAndMount() *peer {
	p := f.connect()
	reply, err := p.acquireMount(f.t.Context(), MountRequest{Point: f.rules.Workspace, Rules: f.rules})
	f.check(err)
	if !reply.IsVerified {
		p.cleanUpSelfTest()
		f.server.mounts.markVerified()
		p.releaseSetup()
	}
	return p
}

// pinMount does what `stet mount` does.
func (f *serverFixture) pinMount() {
	p := f.connectAndMount()
	_, err := p.pinMount(f.t.Context(), PinRequest{Rules: f.rules, Config: config.Config{Keep: config.Forever}})
	f.check(err)
	p.disconnect()
}

// beginRun returns the connections of a new `stet run` on the mount and of its supervisor.
func (f *serverFixture) beginRun(isGuarded bool) (runner, supervisor *peer) {
	runner = f.connectAndMount()
	info := rpc.RunInfo{Session: format.NewSessionID(), Top: supervisorPID, Mounted: true, Guarded: isGuarded}
	request := BeginRunRequest{Info: info, Rules: f.rules, Config: config.Config{Keep: config.Forever}}
	_, err := runner.beginRun(f.t.Context(), request)
	f.check(err)
	supervisor = f.connect()
	supervisor.pid = supervisorPID
	if supervisor.attachSupervisor() == nil {
		f.t.Fatal("attachSupervisor = nil, expected the run")
	}
	return runner, supervisor
}
