// Package lease owns the advisory lock of `stet lock`, which keeps two agents from installing or upgrading in one
// workspace at once. It may import the packages of fs, engine and platform.
//
// The lease is a file in the store, and one file lock serializes its updates. The holder of a lease that lasts for
// one command also holds a second file lock, which the kernel releases if the holder dies.
package lease
