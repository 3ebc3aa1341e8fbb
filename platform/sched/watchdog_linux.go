package sched

import (
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Watchdog is a timer that expires when a loop stops calling Reset. Unlike a Go timer, it wakes no thread until it
// expires.
type Watchdog struct {
	file      *os.File
	fd        int
	timeout   time.Duration
	epoch     time.Time
	lastReset atomic.Int64 // when the timer was last armed, in nanoseconds since epoch
}

// NewWatchdog returns a watchdog that expires once, between timeout and 2*timeout after the last Reset.
func NewWatchdog(timeout time.Duration) (*Watchdog, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "watchdog")
	return &Watchdog{file: file, fd: fd, timeout: timeout, epoch: time.Now().Add(-timeout)}, nil
}

// Reset arms the timer. It makes a system call at most once per timeout.
func (w *Watchdog) Reset() {
	if now := time.Since(w.epoch); now-time.Duration(w.lastReset.Load()) >= w.timeout {
		w.lastReset.Store(int64(now))
		expiry := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(2 * w.timeout))}
		_ = unix.TimerfdSettime(w.fd, 0, &expiry, nil)
	}
}

// Wait blocks until the timer expires or Stop is called.
func (w *Watchdog) Wait() {
	var count [8]byte
	_, _ = w.file.Read(count[:])
}

// Stop makes every current and future Wait return.
func (w *Watchdog) Stop() { _ = w.file.SetReadDeadline(w.epoch) }

// Close releases the timer.
func (w *Watchdog) Close() { _ = w.file.Close() }
