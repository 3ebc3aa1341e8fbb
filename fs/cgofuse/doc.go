// Package cgofuse is the front end for WinFsp on Windows and, with the build tag
// cgofuse, for libfuse 2 on macOS (FUSE-T or macFUSE) and Linux. It translates
// calls by path into calls on an [intercept.Core], and applies no rules itself.
// It may import intercept, engine and platform.
//
// Nothing is cached, in the kernel or here: libfuse 2 has no way to invalidate,
// and shows each name of a file as an inode of its own.
package cgofuse
