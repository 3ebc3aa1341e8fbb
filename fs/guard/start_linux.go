package guard

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"stet/platform"
	"stet/platform/sched"
)

// Available returns the reason that the guard cannot work here, or nil.
func Available() error {
	if len(listCallerABIs()) == 0 {
		return fmt.Errorf("the guard supports amd64 and arm64, not %s", runtime.GOARCH)
	}
	root, err := statIdentity(unix.AT_FDCWD, "/proc/self/root", 0)
	if err != nil {
		return fmt.Errorf("the guard needs /proc: %w", err)
	}
	if root.mount == 0 {
		return errors.New("the guard needs Linux 5.8 or later")
	}
	if err := checkInspectable(); err != nil {
		return err
	}
	return sched.RunOnDisposableThread(func() error {
		listener, _, err := installFilter([]unix.SockFilter{newReturn(unix.SECCOMP_RET_ALLOW)})
		if err != nil {
			return err
		}
		return unix.Close(listener)
	})
}

// checkInspectable returns an error if this process may not read its descendants' memory.
func checkInspectable() error {
	self := caller{tid: os.Getpid()}
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	level := strings.TrimSpace(string(scope))
	if level == "3" || level == "2" && self.readCapabilities()&(1<<unix.CAP_SYS_PTRACE) == 0 {
		return fmt.Errorf(
			"kernel.yama.ptrace_scope is %s, and the guard needs 0 or 1 to read its command's calls", level)
	}
	// Reading address 0 fails with EFAULT only if the call itself is permitted.
	if err := self.readMemory(0, make([]byte, 1)); !errors.Is(err, unix.EFAULT) {
		return fmt.Errorf("the guard may not read its command's calls: process_vm_readv: %w", err)
	}
	return nil
}

// Start starts cmd under the filter and serves its calls, and those of its
// descendants, for as long as this process lives. The other end of conn must be
// given to [Serve]. The calling process stays unfiltered; under Yama it must be
// a subreaper, since only an ancestor may inspect a caller.
func Start(cmd *exec.Cmd, conn *net.UnixConn, opts Options) (*Guard, error) {
	mounts, err := watchMounts()
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", ownMountTable, err)
	}
	g := &Guard{mounts: mounts, server: &client{conn: conn}, traps: newTrapTable(), options: opts}
	g.unpark = make(chan struct{})
	g.delegation = newDelegation(int(platform.PeerPID(conn)))
	if err := g.server.connect(); err != nil {
		return nil, fmt.Errorf("connect the guard to the server: %w", err)
	}
	if err := g.reportInherited(cmd.Args); err != nil {
		return nil, err
	}
	err = sched.RunOnDisposableThread(func() (err error) {
		var flags uintptr
		g.listener, flags, err = installFilter(g.traps.compile())
		if err != nil {
			return err
		}
		// Without this flag, a signal could restart a call that the server has performed.
		g.delegation.isDisabled.Store(flags&unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV == 0)
		// Since Linux 6.6, this keeps caller and supervisor on one core.
		_ = unix.IoctlSetInt(g.listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
		// This thread's own calls are trapped from here on.
		g.addReceiver()
		return startCommand(cmd)
	})
	if err != nil {
		return nil, err
	}
	return g, nil
}

// filterFlagRestartBeforeRecv is SECCOMP_FILTER_FLAG_RESTART_BEFORE_RECV. It restarts a call that a signal interrupts
// before the listener has received it.
const filterFlagRestartBeforeRecv = 1 << 6

// installFilter puts the calling thread under a filter and returns its listener and the flags that the kernel took.
func installFilter(program []unix.SockFilter) (listener int, flags uintptr, err error) {
	prog := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	// Without SPEC_ALLOW, kernels before 5.16 slow every filtered process down with mitigations.
	flags = uintptr(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW |
		unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV | filterFlagRestartBeforeRecv)
	for privileged := true; ; {
		fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags,
			uintptr(unsafe.Pointer(&prog)))
		switch {
		case errno == 0:
			return int(fd), flags, nil
		case errno == unix.EINVAL && flags&filterFlagRestartBeforeRecv != 0: // Linux 7.3 and earlier
			flags &^= filterFlagRestartBeforeRecv
		case errno == unix.EINVAL && flags&unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV != 0: // before Linux 5.19
			flags &^= unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
		case errno == unix.EACCES && privileged:
			privileged = false
			if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
				return -1, 0, fmt.Errorf("set no_new_privs: %w", err)
			}
		case errno == unix.EBUSY:
			return -1, 0, errors.New(
				"another program already supervises this process's system calls, and Linux allows only one")
		default:
			return -1, 0, fmt.Errorf("install the seccomp filter: %w", errno)
		}
	}
}
