package platform

import (
	"net"
)

// PID is a process or thread id. 0 is an unknown caller.
type PID int32

// Process describes a running program.
type Process struct {
	PID    PID // the process, also when it was looked up by one of its threads
	Parent PID
	Group  PID
	Start  uint64 // the start time, which distinguishes processes that reuse a PID
	Name   string // the kernel's short name
	Exe    string // empty if it cannot be read
	Cwd    string // empty if it cannot be read
	Args   []string
}

// BlockedThread identifies one wait of a thread. Two values are equal only if the thread has not run in between.
type BlockedThread struct {
	ID, SwitchCounts string
}

// IsDescendant reports whether ancestor is a parent of pid, directly or through other processes.
func IsDescendant(pid, ancestor PID) bool {
	// The limit breaks a cycle, which reused process ids can form on Windows.
	const maxDepth = 4096
	for range maxDepth {
		parent, _, err := ReadParent(pid)
		if err != nil || parent <= 0 {
			return false
		}
		if parent == ancestor {
			return true
		}
		pid = parent
	}
	return false
}

// PeerPID returns the process at the other end of a socket, or 0 if it is not known.
func PeerPID(conn *net.UnixConn) PID {
	var pid PID
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { pid, _ = readPeerPID(fd) })
	}
	return pid
}
