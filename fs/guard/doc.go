// Package guard is the front end for Linux system calls. It runs a command
// under a seccomp filter, translates each trapped call into paths in the user's
// mount namespace, and asks package tracker whether the kernel may perform it.
// Only a rename or link across the edge of the mount is performed by the server, for a caller with equal rights.
//
// The work is split between two processes. The supervisor ([Start]) is the
// command's ancestor, reads its memory and resolves its paths, which may lead
// into the mount. The server ([Serve]) must never access the mount, and only
// receives the translated call. They communicate through shared memory (shm_*.go).
//
// It may import tracker, intercept and platform. Package intercept documents the lock order.
package guard

// Options describe the run that is guarded.
type Options struct {
	// IsDaemonSocket, if not nil, selects the Unix sockets that the command may connect to only if the listener is
	// inside the run.
	IsDaemonSocket func(path string) bool
	// OnPrivilegedProgram, if not nil, is called before a setuid, setgid or file-capability program starts without its
	// privileges. It may be called concurrently.
	OnPrivilegedProgram func(path string)
}
