// Package frontend selects the front ends of this build: the FUSE library that mounts, and whether there is a guard.
// It may import fs/gofuse and fs/cgofuse.
package frontend

import "runtime"

// HasGuard reports whether this operating system has a guard.
const HasGuard = runtime.GOOS == "linux"
