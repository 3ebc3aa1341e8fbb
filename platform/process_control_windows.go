package platform

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/windows"
)

// CanMountOverDirectory is true if an existing directory can be a mount point.
const CanMountOverDirectory = false

func systemRoot() string { return filepath.VolumeName(os.TempDir()) + `\` }

// Detach makes a command start with no console, in the root directory.
func Detach(cmd *exec.Cmd) {
	cmd.Dir = systemRoot()
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP}
}

// PrepareServer leaves the working directory, which cannot be renamed while in use.
func PrepareServer() error { return os.Chdir(systemRoot()) }

// CloseInheritedFiles does nothing: Go passes a child no handles but the three standard ones.
func CloseInheritedFiles(func(fd int, kind Kind) bool) {}

// CloseStdout closes standard output, so that its reader gets EOF.
func CloseStdout() { _ = os.Stdout.Close() }

// ExitWithSignal does nothing: Windows does not terminate processes with signals.
func ExitWithSignal(syscall.Signal) {}

// IsStopped reports false: Windows has no stop signal.
func IsStopped(PID) bool { return false }
