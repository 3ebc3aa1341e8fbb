package platform

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const descriptorDirectory = "/proc/self/fd"

// Executable returns a path to this program that stays valid after its file is replaced or mounted over.
func Executable() (string, error) { return "/proc/self/exe", nil }

// ExecutableID identifies this program's file.
func ExecutableID() FileID {
	id, _ := readCachedID("/proc/self/exe")
	return id
}

// SetProcessName sets the name under which ps shows this process.
func SetProcessName(name string) { _ = os.WriteFile("/proc/self/comm", []byte(name), 0) }

// RaiseSignal delivers sig to this process with the default action, bypassing Go's handler. For a stop signal it
// returns when the process is continued.
func RaiseSignal(sig syscall.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	previous := swapSignalAction(sig, new(signalAction))
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), sig)
	swapSignalAction(sig, &previous)
}

// IsSignalIgnored reports whether sig is ignored. Unlike signal.Ignored, it also covers the job control signals.
func IsSignalIgnored(sig syscall.Signal) bool {
	const ignore = 1
	return swapSignalAction(sig, nil)[0] == ignore
}

// signalAction is the kernel's struct sigaction, with the handler first. The zero value is SIG_DFL.
type signalAction [5]uintptr

func swapSignalAction(sig syscall.Signal, next *signalAction) (previous signalAction) {
	const maskSize = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(next)),
		uintptr(unsafe.Pointer(&previous)), maskSize, 0, 0)
	return previous
}

// IsStopped reports whether a signal has stopped a process.
func IsStopped(pid PID) bool { return readState(processDir(pid)) == "T" }

// IsZombie reports whether the main thread of pid has exited. Other threads may still be blocked in the kernel.
func IsZombie(pid PID) bool { return readState(processDir(pid)) == "Z" }

// IsRunning reports whether a thread of a process is running, or waiting for a CPU or a disk.
func IsRunning(pid PID) bool {
	threads, _ := filepath.Glob(processDir(pid) + "/task/*")
	return slices.ContainsFunc(threads, func(thread string) bool {
		state := readState(thread)
		return state == "R" || state == "D"
	})
}

func processDir(pid PID) string { return "/proc/" + strconv.Itoa(int(pid)) }

// readState returns the letter that ps shows for a process or thread, given its directory in /proc.
func readState(dir string) string {
	_, fields, _ := strings.CutLast(readProcFile(dir+"/stat", 512), ") ")
	state, _, _ := strings.Cut(fields, " ")
	return state
}

// SetChildSubreaper makes this process the parent of its orphaned descendants.
func SetChildSubreaper() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// SetForegroundGroup makes group the foreground process group of the controlling terminal, if this process's group is
// the current one.
func SetForegroundGroup(group PID) {
	tty, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer func() { _ = unix.Close(tty) }()
	if owner, err := unix.IoctlGetUint32(tty, unix.TIOCGPGRP); err == nil && int(owner) == unix.Getpgrp() {
		_ = unix.IoctlSetPointerInt(tty, unix.TIOCSPGRP, int(group))
	}
}
