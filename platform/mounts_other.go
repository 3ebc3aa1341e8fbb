//go:build !linux

package platform

// SharesMountNamespace reports true: all processes share one mount table.
func SharesMountNamespace(PID) bool { return true }

// ReadProcessMounts returns that table.
func ReadProcessMounts(PID) ([]MountEntry, error) { return Mounts() }
