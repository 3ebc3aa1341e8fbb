package guard

import (
	"encoding/binary"
	"os"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"stet/platform"
	"stet/platform/sched"
)

// linkCheck satisfies the check that `git clone` makes after each hard link: it calls lstat on the new name, and exits
// unless the device number is the source's. A FUSE mount cannot share its backing's number, and a trap on lstat would
// slow every program down. So git is traced until its next system call, and that one result is corrected.
type linkCheck struct {
	tid                        int
	sourceDevice, targetDevice uint64
}

// tracedThreads has the ID of each thread with a linkCheck, since a call may be translated more than once.
var tracedThreads sync.Map

// syscallInfo is the kernel's struct ptrace_syscall_info, as it is at the entry of a call.
type syscallInfo struct {
	stopKind uint8
	_        [23]byte
	number   uint64
	args     [6]uint64
}

// statBufferArgs has the index of the struct stat among the arguments of each call that can implement lstat.
var statBufferArgs = map[string]int{"lstat": 1, "newfstatat": 2, "fstatat": 2}

// prepareLinkCheck reports whether the caller will accept a link from source to target, which have different devices.
func (c *caller) prepareLinkCheck(source, target location) bool {
	if name, _ := os.ReadFile(c.getProcPath("comm")); string(name) != "git\n" {
		return true
	}
	if _, isTraced := tracedThreads.Load(c.tid); isTraced {
		return true
	}
	if c.syscall.is32Bit() {
		return false
	}
	check := linkCheck{tid: c.tid, sourceDevice: source.dev, targetDevice: target.dev}
	attached := make(chan error)
	go func() { _ = sched.RunOnDisposableThread(func() error { return check.trace(attached) }) }()
	return <-attached == nil
}

// trace attaches to the thread, which is blocked in its link, sends the result to attached, and detaches after the
// thread's next call. If it fails, the end of the tracing thread detaches.
func (l linkCheck) trace(attached chan<- error) error {
	if err := l.attach(); err != nil {
		attached <- err
		return err
	}
	tracedThreads.Store(l.tid, nil)
	attached <- nil
	err := l.correctNextCall()
	tracedThreads.Delete(l.tid)
	if err != nil {
		return err
	}
	return unix.PtraceDetach(l.tid)
}

// attach makes the thread stop when its link returns. It fails if the thread has another tracer.
func (l linkCheck) attach() error {
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SEIZE, uintptr(l.tid), 0,
		unix.PTRACE_O_TRACESYSGOOD, 0, 0)
	if errno != 0 {
		return errno
	}
	return unix.PtraceInterrupt(l.tid)
}

// correctNextCall runs the thread to its next system call, and through it if that is lstat.
func (l linkCheck) correctNextCall() error {
	entry, err := l.runUntil(unix.PTRACE_SYSCALL_INFO_ENTRY)
	if err != nil {
		return err
	}
	bufferArg, isStat := statBufferArgs[listCallerABIs()[0].SyscallNumbers[int(entry.number)]]
	if !isStat {
		return nil
	}
	if _, err := l.runUntil(unix.PTRACE_SYSCALL_INFO_EXIT); err != nil {
		return err
	}
	var device [8]byte // st_dev, the first field
	address := uintptr(entry.args[bufferArg])
	_, err = unix.PtracePeekData(l.tid, address, device[:])
	if err == nil && binary.NativeEndian.Uint64(device[:]) == l.targetDevice {
		_, err = unix.PtracePokeData(l.tid, address, binary.NativeEndian.AppendUint64(nil, l.sourceDevice))
	}
	return err
}

// runUntil resumes the thread, and delivers its signals, until it is in a stop of the given kind.
func (l linkCheck) runUntil(stopKind uint8) (syscallInfo, error) {
	for {
		info, err := l.waitForStop()
		if err != nil || info.stopKind == stopKind {
			return info, err
		}
		var cause unix.Siginfo
		_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETSIGINFO, uintptr(l.tid), 0,
			uintptr(unsafe.Pointer(&cause)), 0, 0)
		if errno != 0 {
			return info, errno
		}
		if info.stopKind != unix.PTRACE_SYSCALL_INFO_NONE || cause.Code>>8 == unix.PTRACE_EVENT_STOP {
			cause.Signo = 0
		}
		if err := unix.PtraceSyscall(l.tid, int(cause.Signo)); err != nil {
			return info, err
		}
	}
}

// waitForStop polls until the thread is stopped. It cannot use wait4, because the supervisor collects every status.
func (l linkCheck) waitForStop() (info syscallInfo, err error) {
	const minDelay, maxDelay = 10 * time.Microsecond, 2 * time.Millisecond
	for delay := minDelay; ; delay = min(2*delay, maxDelay) {
		_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO, uintptr(l.tid), unsafe.Sizeof(info),
			uintptr(unsafe.Pointer(&info)), 0, 0)
		if errno == 0 {
			return info, nil
		}
		if errno != unix.ESRCH || delay == maxDelay && l.hasExited() {
			return info, errno
		}
		_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(delay))), nil) // time.Sleep rounds up to a millisecond
	}
}

func (l linkCheck) hasExited() bool {
	return unix.Kill(l.tid, 0) != nil || platform.IsZombie(platform.PID(l.tid))
}
