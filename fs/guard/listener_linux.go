package guard

import (
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"stet/platform/sched"
)

// notification is the kernel's struct seccomp_notif.
type notification struct {
	id      uint64
	tid     uint32
	_       uint32
	syscall syscallID
	_       uint64
	args    [6]uint64
}

// response is the kernel's struct seccomp_notif_resp.
type response struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// newResponse converts the result of [Guard.decideCall] for the notification id.
func newResponse(id uint64, decision unix.Errno) response {
	switch decision {
	case 0:
		return response{id: id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	case replyPerformed:
		return response{id: id}
	}
	return response{id: id, errno: -int32(decision)}
}

const (
	// maxWaitingReceivers bounds the receivers that wait in the kernel, which wakes all of them for each call.
	maxWaitingReceivers = 2
	// receiverTimeSlice is the shortest that the scheduler accepts. Since Linux 6.12, a thread that wakes preempts one
	// with a longer time slice, so a receiver does not queue behind busy programs.
	receiverTimeSlice = 100 * time.Microsecond
)

// Guard serves the trapped calls of one command and its descendants.
//
// Unless the kernel has filterFlagRestartBeforeRecv, a signal fails a call with EINTR until the call is received, so
// one receiver is always waiting. Each receiver answers the call that it received, because a handoff costs more than
// most calls do.
type Guard struct {
	listener   int
	traps      trapTable
	mounts     *mountTable
	server     *client
	options    Options
	delegation *delegation
	creations  creationTable

	waitingCount atomic.Int32  // receivers that are not answering a call or parked
	unpark       chan struct{} // unbuffered
}

// addReceiver resumes a parked receiver, or starts a new one.
func (g *Guard) addReceiver() {
	g.waitingCount.Add(1)
	select {
	case g.unpark <- struct{}{}:
	default:
		go g.receiveCalls()
	}
}

// receiveCalls answers calls until no caller is left.
func (g *Guard) receiveCalls() {
	runtime.LockOSThread() // the thread ends with the goroutine
	if attributes, err := unix.SchedGetAttr(0, 0); err == nil && attributes.Policy == unix.SCHED_NORMAL {
		attributes.Runtime = uint64(receiverTimeSlice)
		_ = unix.SchedSetAttr(0, attributes, 0)
	}
	c := &caller{mounts: g.mounts, delegation: g.delegation, creations: &g.creations, options: g.options}
	defer c.handleCache.close()
	for yielder := new(sched.PeriodicYielder); ; yielder.YieldIfDue() {
		var n notification
		errno := g.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n))
		if errno != 0 {
			if g.pollHangup() {
				return
			}
			continue
		}
		if g.waitingCount.Add(-1) == 0 {
			g.addReceiver()
		}
		isSameCaller := int(n.tid) == c.tid
		r := newResponse(n.id, g.decideCall(c, &n))
		// The caller often preempts this thread as soon as it has the response, and its next call lets this thread run
		// again. Unless other threads are making calls, resuming a parked receiver in the meantime would gain nothing.
		isWaiting := isSameCaller && g.tryResumeWaiting()
		// Any other failure means that the caller no longer waits.
		for g.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r)) == unix.EINTR {
			continue
		}
		if !isWaiting && !g.tryResumeWaiting() {
			c.handleCache.close()
			<-g.unpark
		}
	}
}

// tryResumeWaiting counts the calling receiver as waiting, unless maxWaitingReceivers already are.
func (g *Guard) tryResumeWaiting() bool {
	for {
		count := g.waitingCount.Load()
		if count >= maxWaitingReceivers {
			return false
		}
		if g.waitingCount.CompareAndSwap(count, count+1) {
			return true
		}
	}
}

func (g *Guard) ioctl(request uintptr, arg unsafe.Pointer) unix.Errno {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(g.listener), request, uintptr(arg))
	return errno
}

// pollHangup blocks until a call is pending or the last filtered process has exited, and reports the latter.
func (g *Guard) pollHangup() bool {
	fds := []unix.PollFd{{Fd: int32(g.listener), Events: unix.POLLIN}}
	_, err := unix.Poll(fds, -1)
	return err == nil && fds[0].Revents&unix.POLLHUP != 0
}
