package gofuse

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"stet/engine/format"
	"stet/fs/intercept"
	"stet/platform"
)

// mountTimeout bounds the wait for macFUSE to start or end a mount.
const mountTimeout = 30 * time.Second

// Available returns the reason why this user cannot mount, with its fix, or nil.
func Available() error {
	if _, err := os.Stat("/Library/Filesystems/macfuse.fs/Contents/Resources/mount_macfuse"); err != nil {
		return errors.New("macFUSE is missing; run `brew install --cask macfuse` and allow its kernel extension, " +
			"or use stet's build for FUSE-T")
	}
	return nil
}

// AllowOther reports whether a mount by this user admits other users, root among them.
func AllowOther() bool { return false }

// Clear removes a mount whose server has died.
func Clear(point string) error { return platform.Unmount(point, true) }

// noopNotifier discards notifications, which go-fuse does not support on macOS.
type noopNotifier struct{}

func (noopNotifier) InvalidateAttrs(uint32)                 {}
func (noopNotifier) InvalidateContent(uint32, int64, int64) {}
func (noopNotifier) InvalidateEntry(uint32, string)         {}
func (noopNotifier) SupportsExpireOnly() bool               { return true }
func (noopNotifier) StoreContent(uint32, []byte) bool       { return false }

// mount implements [intercept.Mount].
type mount struct {
	fs    *filesystem
	point string
	done  chan struct{}
}

// Mount serves core at a mount point. The process's umask must be 0.
func Mount(core *intercept.Interceptor, opts intercept.MountOptions) (intercept.Mount, error) {
	if err := Available(); err != nil {
		return nil, err
	}
	fs, err := newFilesystem(core, noopNotifier{}, false)
	if err != nil {
		return nil, err
	}
	m := &mount{fs: fs, point: opts.Point, done: make(chan struct{})}
	result := make(chan error, 1)
	go func() { result <- m.startServer(opts.Source) }()
	select {
	case err = <-result:
	case <-time.After(mountTimeout):
		err = fmt.Errorf("macFUSE did not respond within %v", mountTimeout)
		go func() {
			if err := <-result; err == nil {
				_ = m.Unmount(true) // the mount appeared after the timeout
			}
		}()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot mount at %s: %w; allow macFUSE's kernel extension in System Settings",
			opts.Point, err)
	}
	return m, nil
}

// startServer mounts m.fs, and returns when the mount answers. After an error, m.fs is closed once nothing uses it.
func (m *mount) startServer(source string) error {
	server, err := fuse.NewServer(m.fs, m.point, &fuse.MountOptions{
		FsName: source, Name: "stet", MaxWrite: 1 << 20, DisableReadDirPlus: true,
		Options: []string{
			"volname=" + filepath.Base(m.point), "fstypename=stet", "auto_cache", "nobrowse",
			"default_permissions", // otherwise macFUSE sends ACCESS while it holds the node's lock
		},
		PanicHandler: propagatePanic,
	})
	if err != nil {
		m.fs.close()
		return err
	}
	go func() {
		defer close(m.done)
		server.Serve()
		m.fs.close()
	}()
	if err := server.WaitMount(); err != nil {
		return errors.Join(err, m.Unmount(true))
	}
	return nil
}

func (m *mount) Invalidate(paths []format.Path, _ bool) { m.fs.invalidatePaths(paths) }

func (m *mount) Done() <-chan struct{} { return m.done }

func (m *mount) Unmount(force bool) error {
	select {
	case <-m.done:
		return nil
	default:
	}
	if err := platform.Unmount(m.point, force); err != nil {
		return err
	}
	select {
	case <-m.done:
		return nil
	case <-time.After(mountTimeout):
		return fmt.Errorf("unmount %s: macFUSE did not close the connection within %v", m.point, mountTimeout)
	}
}

func (*filesystem) OpenDir(<-chan struct{}, *fuse.OpenIn, *fuse.OpenOut) fuse.Status { return fuse.OK }

func (*filesystem) Flush(<-chan struct{}, *fuse.FlushIn) fuse.Status { return fuse.OK }
