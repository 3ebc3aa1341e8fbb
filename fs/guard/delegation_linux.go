package guard

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// landlockMark is the RLIMIT_LOCKS of a process that has a Landlock domain of its own. The kernel shows no process's
// domain, but this limit is inherited as a domain is, cannot be raised, and has had no effect since Linux 2.4.
const landlockMark = 1<<31 - 2

// landlockTrap marks the callers that restrict themselves.
var landlockTrap = newTrap("landlock_restrict_self", func(c *caller) error {
	c.delegation.markLandlocked(c.tid)
	return errPass
})

// delegation decides whether the server may perform a call for a caller. It may only if the kernel would make the same
// permission checks for both, so that no sandbox is widened. It is safe for concurrent use.
type delegation struct {
	getServerContext func() string
	isDisabled       atomic.Bool
}

func newDelegation(serverPID int) *delegation {
	// Landlock denies the inspection of a process outside the reader's domain, so the result is "" if this process is
	// more restricted than the server.
	return &delegation{getServerContext: sync.OnceValue(func() string { return readSecurityContext(serverPID) })}
}

// isAllowed reports whether the server may perform a call for thread tid.
func (d *delegation) isAllowed(tid int) bool {
	var limit unix.Rlimit
	if d.isDisabled.Load() || unix.Prlimit(tid, unix.RLIMIT_LOCKS, nil, &limit) != nil || limit.Max <= landlockMark {
		return false
	}
	serverContext := d.getServerContext()
	return serverContext != "" && readSecurityContext(tid) == serverContext
}

// markLandlocked excludes the process of thread tid and its future children, or else every caller.
func (d *delegation) markLandlocked(tid int) {
	var limit unix.Rlimit
	err := unix.Prlimit(tid, unix.RLIMIT_LOCKS, nil, &limit)
	if err == nil {
		limit = unix.Rlimit{Cur: min(limit.Cur, landlockMark), Max: min(limit.Max, landlockMark)}
		err = unix.Prlimit(tid, unix.RLIMIT_LOCKS, &limit, nil)
	}
	if err != nil {
		d.isDisabled.Store(true)
	}
}

// readSecurityContext returns the credentials, namespaces and security label of thread tid in a comparable form, or ""
// if they cannot be read.
func readSecurityContext(tid int) string {
	directory := "/proc/" + strconv.Itoa(tid)
	status, err := os.ReadFile(directory + "/status")
	if err != nil {
		return ""
	}
	var context strings.Builder
	for line := range strings.Lines(string(status)) {
		switch name, _, _ := strings.Cut(line, ":"); name {
		case "Uid", "Gid", "Groups", "CapEff":
			context.WriteString(line)
		}
	}
	for _, name := range [...]string{"/ns/mnt", "/ns/user"} {
		namespace, err := os.Readlink(directory + name)
		if err != nil {
			return ""
		}
		context.WriteString(namespace)
	}
	label, _ := os.ReadFile(directory + "/attr/current") // unreadable without SELinux, AppArmor or Smack
	context.Write(label)
	return context.String()
}
