//go:build windows || cgofuse

package cgofuse

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/winfsp/cgofuse/fuse"

	"stet/engine/format"
	"stet/fs/intercept"
)

// mountTimeout bounds the wait for the host to start or end a mount.
const mountTimeout = 30 * time.Second

var errTimeout = fmt.Errorf("no response within %v", mountTimeout)

// mount implements [intercept.Mount].
type mount struct {
	fs    *filesystem
	host  *fuse.FileSystemHost
	point string
	done  chan struct{}
}

// Available returns the reason why nothing can be mounted, with its fix, or nil.
func Available() (err error) {
	defer func() {
		if recover() != nil { // cgofuse panics if it cannot load the library
			err = fmt.Errorf("%s is not installed; %s", library, installHint)
		}
	}()
	_, err = fuse.OptParse(nil, "")
	return err
}

// Mount serves core at the mount point, and returns once the mount answers.
func Mount(core *intercept.Interceptor, options intercept.MountOptions) (intercept.Mount, error) {
	if err := Available(); err != nil {
		return nil, err
	}
	hostOptions, err := buildHostOptions(options)
	if err != nil {
		return nil, err
	}
	var m *mount
	for _, hostPoint := range listHostPoints(options.Point) {
		m, err = startHost(core, options.Point, hostPoint, hostOptions)
		if err == nil {
			return m, nil
		}
		if errors.Is(err, errTimeout) {
			break
		}
	}
	return nil, fmt.Errorf("%s could not mount %s: %w; %s", library, options.Point, err, mountHint)
}

// startHost mounts core at point, which the host is given as hostPoint, and waits until the mount is ready.
func startHost(core *intercept.Interceptor, point, hostPoint string, hostOptions []string) (*mount, error) {
	m := &mount{fs: newFilesystem(core, runtime.GOOS == "windows"), point: point, done: make(chan struct{})}
	m.host = fuse.NewFileSystemHost(m.fs)
	m.host.SetCapCaseInsensitive(runtime.GOOS != "linux")
	m.host.SetCapReaddirPlus(true)
	m.host.SetCapDeleteAccess(true)
	m.host.SetCapOpenTrunc(true)
	go func() {
		defer close(m.done)
		m.serve(hostPoint, hostOptions)
	}()
	isReady := make(chan bool, 1)
	go func() { isReady <- m.waitUntilReady() }()
	select {
	case ok := <-isReady:
		if !ok {
			return nil, errors.New("the mount was rejected")
		}
		return m, nil
	case <-time.After(mountTimeout):
		go func() {
			if <-isReady {
				_ = m.Unmount(true) // the mount appeared after the timeout
			}
		}()
		return nil, errTimeout
	}
}

// waitUntilReady returns true once the mount point is ready, which is after Init, or false if the host exits first.
func (m *mount) waitUntilReady() bool {
	for started := m.fs.started; started != nil || !m.isMounted(); {
		select {
		case <-m.done:
			return false
		case <-started:
			started = nil
		case <-time.After(5 * time.Millisecond):
		}
	}
	return true
}

// waitForHostExit waits for the end of a mount that has been unmounted.
func (m *mount) waitForHostExit() error {
	select {
	case <-m.done:
		return nil
	case <-time.After(mountTimeout):
		return fmt.Errorf("unmount %s: %w", m.point, errTimeout)
	}
}

// serve returns when the mount has ended.
func (m *mount) serve(hostPoint string, options []string) {
	escape := strings.NewReplacer(`\`, `\\`, ",", `\,`)
	var args []string
	for _, option := range options {
		args = append(args, "-o", escape.Replace(option))
	}
	m.host.Mount(hostPoint, args)
}

// Invalidate has nothing to do, because nothing is cached.
func (*mount) Invalidate([]format.Path, bool) {}

func (m *mount) Done() <-chan struct{} { return m.done }
