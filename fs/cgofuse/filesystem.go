//go:build windows || cgofuse

package cgofuse

import (
	"errors"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"github.com/winfsp/cgofuse/fuse"

	"stet/engine/store"
	"stet/fs/intercept"
	"stet/platform"
)

// filesystem implements the callbacks of a host, which is libfuse or WinFsp.
type filesystem struct {
	fuse.FileSystemBase
	core       *intercept.Interceptor
	handles    handleTable
	isWinFsp   bool
	getContext func() (uid, gid uint32, pid int)
	started    chan struct{}

	// renameMu is held for writing during a rename, and for reading during a change through a handle, so that no entry
	// has a path from before an earlier rename. The host orders the calls by path.
	renameMu sync.RWMutex
}

func newFilesystem(core *intercept.Interceptor, isWinFsp bool) *filesystem {
	return &filesystem{core: core, isWinFsp: isWinFsp, getContext: fuse.Getcontext, started: make(chan struct{})}
}

func (f *filesystem) Init() { close(f.started) }

// getCaller returns the calling process. FUSE-T never reports one, so there
// every call is attributed to the newest run, and grouped by time only.
func (f *filesystem) getCaller() platform.PID {
	pid := f.getReportedPID()
	if pid == 0 && runtime.GOOS == "darwin" {
		return f.core.NewestRun()
	}
	return pid
}

// getReportedPID returns the process that the host reports, or 0.
func (f *filesystem) getReportedPID() platform.PID {
	f.core.MarkActive()
	_, _, pid := f.getContext()
	return max(platform.PID(pid), 0)
}

// resolvePath opens the parent directory of path. It converts each directory name to
// its on-disk case, so that a name in another case cannot bypass a rule.
func (f *filesystem) resolvePath(path string) (store.PathAt, error) {
	dir, err := f.core.Tree().Backing.OpenDir(".")
	at := store.PathAt{Dir: dir, Name: ".", Path: "."}
	if err != nil || path == "/" {
		return at, err
	}
	for rest := strings.TrimPrefix(path, "/"); ; {
		var more bool
		at.Name, rest, more = strings.Cut(rest, "/")
		mayBeHidden := at.Path == "." && f.core.HiddenName() != ""
		diskName := at.Name
		if more || mayBeHidden {
			diskName = at.Dir.ResolveNameCase(at.Name)
		}
		// WinFsp asks for "/." to learn whether symlinks are followed here.
		if mayBeHidden && diskName == f.core.HiddenName() || at.Name == "" || at.Name == "." || at.Name == ".." {
			at.Dir.Close()
			return at, syscall.ENOENT
		}
		if !more {
			at.Path = at.Path.Join(at.Name)
			return at, nil
		}
		parent := at.Dir
		at.Path = at.Path.Join(diskName)
		at.Dir, err = parent.OpenDir(at.Name)
		parent.Close()
		if err != nil {
			return at, err
		}
	}
}

// withPath calls call with path resolved.
func (f *filesystem) withPath(path string, call func(store.PathAt) error) error {
	at, err := f.resolvePath(path)
	if err != nil {
		return err
	}
	defer at.Dir.Close()
	return call(at)
}

// withPaths calls call with from and to resolved.
func (f *filesystem) withPaths(from, to string, call func(from, to store.PathAt) error) error {
	return f.withPath(from, func(from store.PathAt) error {
		return f.withPath(to, func(to store.PathAt) error { return call(from, to) })
	})
}

func discardStat(_ platform.Stat, err error) error { return err }

// errnos translates by table, because WinFsp's numbers are neither Go's nor POSIX's.
var errnos = map[syscall.Errno]int{
	syscall.E2BIG: fuse.E2BIG, syscall.EACCES: fuse.EACCES, syscall.EAGAIN: fuse.EAGAIN, syscall.EBADF: fuse.EBADF,
	syscall.EBUSY: fuse.EBUSY, syscall.EDQUOT: fuse.ENOSPC, syscall.EEXIST: fuse.EEXIST, syscall.EFBIG: fuse.EFBIG,
	syscall.EILSEQ: fuse.EILSEQ, syscall.EINVAL: fuse.EINVAL, syscall.EISDIR: fuse.EISDIR, syscall.ELOOP: fuse.ELOOP,
	syscall.EMFILE: fuse.EMFILE, syscall.EMLINK: fuse.EMLINK, syscall.ENAMETOOLONG: fuse.ENAMETOOLONG,
	syscall.ENFILE: fuse.ENFILE, syscall.ENOENT: fuse.ENOENT, syscall.ENOMEM: fuse.ENOMEM, syscall.ENOSPC: fuse.ENOSPC,
	syscall.ENOTDIR: fuse.ENOTDIR, syscall.ENOTEMPTY: fuse.ENOTEMPTY, syscall.ENOTSUP: fuse.ENOTSUP,
	syscall.ENXIO: fuse.ENXIO, syscall.EPERM: fuse.EPERM, syscall.ERANGE: fuse.ERANGE, syscall.EROFS: fuse.EROFS,
	syscall.ETXTBSY: fuse.ETXTBSY, syscall.EXDEV: fuse.EXDEV,
}

// toResult converts err to a host result. Unless err is a fuse.Error, the result is
// neither EINTR nor ENOSYS, which would disable the operation.
func toResult(err error) int {
	if err == nil {
		return 0
	}
	if hostErr, ok := errors.AsType[fuse.Error](err); ok {
		return int(hostErr)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok && errnos[errno] != 0 {
		return -errnos[errno]
	}
	return -fuse.EIO
}

// translateOpenFlags translates a host's flags into those of package os.
func translateOpenFlags(host int) (flags int) {
	for hostFlag, osFlag := range map[int]int{
		fuse.O_WRONLY: os.O_WRONLY, fuse.O_RDWR: os.O_RDWR, fuse.O_APPEND: os.O_APPEND,
		fuse.O_EXCL: os.O_EXCL, fuse.O_TRUNC: os.O_TRUNC,
	} {
		if host&hostFlag != 0 {
			flags |= osFlag
		}
	}
	return flags
}
