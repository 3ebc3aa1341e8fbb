package sched

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// RunOnDisposableThread calls f on a thread that exits afterwards, so f may change the thread's attributes permanently.
func RunOnDisposableThread(f func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			result <- f()
			return
		}
		// The main thread cannot exit. While it stays locked, the recursive call runs on another thread.
		defer runtime.UnlockOSThread()
		result <- RunOnDisposableThread(f)
	}()
	return <-result
}

// Yield calls sched_yield.
func Yield() { _, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }
