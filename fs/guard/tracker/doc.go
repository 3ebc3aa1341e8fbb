// Package tracker determines the outcome of the system calls that the guard lets the kernel perform. The kernel
// does not report results, so the tracker keeps these invariants:
//
//   - A call continues only while it is held as pending. A call that is predicted to fail gets its errno here.
//   - A pending call is resolved before any later call on its paths, their ancestors or descendants, or its inodes.
//   - While a session holds a file open for writing, changes to the file are that session's, and its final state
//     is recorded.
//
// One mutex guards the table of calls and open files, and no I/O is done under it. A goroutine gains exclusive use
// of a call by moving it to another state, and of an open file by claiming its inode.
//
// It may import intercept, engine and platform.
package tracker
