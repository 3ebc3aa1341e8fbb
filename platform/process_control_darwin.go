package platform

import (
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

const descriptorDirectory = "/dev/fd"

// RaiseSignal resets the handler of sig and sends sig to this process.
func RaiseSignal(sig syscall.Signal) {
	signal.Reset(sig)
	if sig == syscall.SIGHUP || sig == syscall.SIGINT || sig == syscall.SIGTERM || sig == syscall.SIGKILL {
		_ = syscall.Kill(os.Getpid(), sig) // for other signals, Go prints a stack trace or does nothing
	}
}

// IsStopped reports whether a signal has stopped a process.
func IsStopped(pid PID) bool {
	const stateStopped = 4 // SSTOP in sys/proc.h
	info, err := unix.SysctlKinfoProc("kern.proc.pid", int(pid))
	return err == nil && info.Proc.P_stat == stateStopped
}
