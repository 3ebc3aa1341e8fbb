//go:build !linux

package platform

import "os"

// Executable returns a path to this program.
func Executable() (string, error) { return os.Executable() }

// ExecutableID identifies this program's file.
func ExecutableID() FileID {
	path, _ := os.Executable()
	stat, _ := StatPath(path)
	return stat.ID
}

// SetProcessName does nothing: on this OS a process is named after its program.
func SetProcessName(string) {}

// IsZombie reports false: only on Linux can a killed process stay blocked in the kernel.
func IsZombie(PID) bool { return false }
