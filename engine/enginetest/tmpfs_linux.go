package enginetest

import (
	"fmt"
	"syscall"
	"testing"
)

// MountTmpfs mounts a filesystem of size bytes until the test ends, and returns its path. It needs root, so it
// skips the test under -short.
func MountTmpfs(tb testing.TB, size int) string {
	tb.Helper()
	if testing.Short() {
		tb.Skip("mounts a filesystem")
	}
	directory := tb.TempDir()
	if err := syscall.Mount("tmpfs", directory, "tmpfs", 0, fmt.Sprint("size=", size)); err != nil {
		tb.Fatalf("mount a tmpfs at %s: %v", directory, err)
	}
	tb.Cleanup(func() { _ = syscall.Unmount(directory, syscall.MNT_DETACH) })
	return directory
}
