// Package relay raises inotify events in a mount. The kernel raises them only for system calls on the mount, so a child
// process repeats each backing change as a call that the server acknowledges without performing it. The server cannot
// make those calls itself: if it were killed during one, it could never exit, and the mount would hang.
//
// The package may import only platform.
package relay

// Command is the hidden stet command that must call [Run].
const Command = "internal-relay"
