package guard

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"stet/fs/intercept"
)

// maxUnreachableAttempts is how often a call is translated while the server cannot reach its path.
const maxUnreachableAttempts = 3

// decideCall returns the error that a call must fail with, replyPerformed, or 0 to let the kernel perform it.
func (g *Guard) decideCall(c *caller, n *notification) unix.Errno {
	for unreachableCount := 0; unreachableCount < maxUnreachableAttempts; {
		call, shouldSubmit := c.translate(g.traps[n.syscall.withoutX32Bit()], n)
		if !shouldSubmit {
			return c.refusal
		}
		errno := g.server.submit(call)
		g.creations.update(&call, errno == 0 && c.isCreation)
		switch errno {
		case replyStale: // another call has finished, so the run as a whole makes progress
		case replyUnreachable:
			unreachableCount++
		default:
			return errno
		}
	}
	return g.server.submit(c.newUnseenCall())
}

// failWith handles a call on p that would fail with errno in the current state. The call must not simply continue,
// since another process could make it succeed uncaptured before the kernel resolves the path.
func (c *caller) failWith(errno unix.Errno, kind intercept.CallKind, p location) error {
	switch {
	case c.call.KernelErrno:
	case c.readPrivilege() == intercept.PrivilegeLower:
		return c.setOperation(kind, p) // a permission error may come first; the server keeps the call pending
	default:
		c.refusal = errno
	}
	return errPass
}

// isCallError reports whether the call fails with the error that stopped the resolution of its path, and if the errno
// is certain makes that the answer.
func (c *caller) isCallError(err error) bool {
	var errno unix.Errno
	errors.As(err, &errno)
	isCertain := !c.call.KernelErrno
	switch errno {
	case unix.ENOENT, unix.ENOTDIR, unix.ELOOP:
	case unix.ENAMETOOLONG, unix.EFAULT, unix.ESRCH, unix.ENOTCONN:
		isCertain = false
	case unix.EACCES:
		// The root user of a sandbox can enter directories whose mode denies the supervisor.
		if c.isUninspectable() || readFileCapabilities(c.tid) != 0 {
			return false
		}
		isCertain = isCertain && c.readPrivilege() == intercept.PrivilegeSame
	default:
		return false
	}
	if isCertain {
		c.refusal = errno
	}
	return true
}

// readFileCapabilities returns the effective capabilities of a thread that override the permissions of files.
func readFileCapabilities(tid int) uint32 {
	const mask = 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_DAC_READ_SEARCH | 1<<unix.CAP_FOWNER
	var data [2]unix.CapUserData
	// This fails only for a thread that has been killed.
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3, Pid: int32(tid)}, &data[0])
	return data[0].Effective & mask
}

var getOwnFileCapabilities = sync.OnceValue(func() uint32 { return readFileCapabilities(os.Getpid()) })

// readPrivilege compares the caller's rights to files with the supervisor's. Under no_new_privs only root can
// change its user, and it loses these capabilities when it does.
func (c *caller) readPrivilege() intercept.Privilege {
	own, callers := getOwnFileCapabilities(), readFileCapabilities(c.tid)
	switch {
	case own&^callers != 0:
		return intercept.PrivilegeLower
	case callers != own:
		return intercept.PrivilegeHigher
	}
	return intercept.PrivilegeSame
}

// describeCredentials fills in the call's Privilege and UID.
func (c *caller) describeCredentials() {
	c.call.Privilege = c.readPrivilege()
	if c.call.Privilege != intercept.PrivilegeLower {
		return
	}
	// The last of the four IDs is the filesystem UID.
	ids := c.readField("status", "Uid")
	uid, _ := strconv.ParseUint(ids[strings.LastIndexByte(ids, '\t')+1:], 10, 32)
	c.call.UID = uint32(uid)
}
