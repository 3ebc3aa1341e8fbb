// Package platform wraps the file and process system calls of each operating system. Of stet's packages it imports
// only platform/pathutil.
//
// A file is addressed by an open [Dir] and a single name. A full path could re-enter a mount that covers its own
// backing directory, or be redirected by a symlink. No call follows a symlink in that name.
//
// On every OS, a failed call matches a POSIX error such as [syscall.ENOENT] under [errors.Is].
package platform
