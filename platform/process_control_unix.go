//go:build unix

package platform

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// CanMountOverDirectory is true if an existing directory can be a mount point.
const CanMountOverDirectory = true

// Detach makes a command start in a new session, in the root directory.
func Detach(cmd *exec.Cmd) {
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
}

// PrepareServer clears the umask, so that files get exactly the requested modes, and changes to the root directory.
func PrepareServer() error {
	syscall.Umask(0)
	return os.Chdir("/")
}

// CloseInheritedFiles closes each inherited descriptor for which keep returns false. The standard descriptors are
// redirected to /dev/null instead.
func CloseInheritedFiles(keep func(fd int, kind Kind) bool) {
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer func() { _ = unix.Close(null) }()
	open, _ := os.ReadDir(descriptorDirectory)
	for _, entry := range open {
		fd, _ := strconv.Atoi(entry.Name())
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if err != nil || flags&unix.FD_CLOEXEC != 0 {
			continue // not inherited: Go sets FD_CLOEXEC on every descriptor
		}
		var stat unix.Stat_t
		_ = unix.Fstat(fd, &stat)
		switch {
		case keep(fd, Mode(stat.Mode).Kind()):
		case fd <= unix.Stderr:
			_ = unix.Dup2(null, fd)
		default:
			_ = unix.Close(fd)
		}
	}
}

// CloseStdout closes standard output, so that its reader gets EOF.
func CloseStdout() { CloseInheritedFiles(func(fd int, _ Kind) bool { return fd != unix.Stdout }) }

// ExitWithSignal terminates this process with sig, without a core dump.
func ExitWithSignal(sig syscall.Signal) {
	_ = unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{})
	RaiseSignal(sig)
}
