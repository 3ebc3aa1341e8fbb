package guard

import (
	"os"
	"os/exec"
	"path"
	"runtime"
	"runtime/debug"

	"golang.org/x/sys/unix"

	"stet/platform"
)

// listExecTraps returns the traps that detect privileged programs, unless the guard takes nothing from those: root
// needs no no_new_privs for a filter, and a process that has inherited the flag cannot clear it.
func listExecTraps() []trap {
	hasNoNewPrivs, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)
	if os.Geteuid() == 0 || hasNoNewPrivs != 0 {
		return nil
	}
	return []trap{
		newTrap("execve", func(c *caller) error { return c.checkExec(c.cwdArg(0)) }),
		newTrap("execveat", func(c *caller) error { return c.checkExec(c.atArg(0)) }),
	}
}

// checkExec reports the program at o if it would gain privileges without the guard. The call always continues.
func (c *caller) checkExec(o operand) error {
	text, _ := c.readPath(o.addr)
	if path.IsAbs(text) {
		o.dir = atRoot
	}
	link := c.getDescriptorLink(o.dir)
	if text != "" {
		link += "/" + text
	}
	// A sandbox takes the privileges away by itself.
	if c.options.OnPrivilegedProgram != nil && c.isPrivilegedProgram(link) &&
		platform.SharesMountNamespace(platform.PID(c.tid)) {
		if text == "" {
			text, _ = os.Readlink(link)
		}
		c.options.OnPrivilegedProgram(text)
	}
	return errPass
}

// isPrivilegedProgram reports whether executing the file at name changes the user or group, or grants capabilities.
func (c *caller) isPrivilegedProgram(name string) bool {
	var status unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, name, unix.AT_STATX_DONT_SYNC, unix.STATX_BASIC_STATS, &status)
	if err != nil || status.Mode&unix.S_IFMT != unix.S_IFREG ||
		c.mounts.isExempt(unix.Mkdev(status.Dev_major, status.Dev_minor)) {
		return false
	}
	isSetUID := status.Mode&unix.S_ISUID != 0 && int(status.Uid) != os.Geteuid()
	// ssh-agent has the bit only to prevent ptrace, and drops the group at once.
	isSetGID := status.Mode&unix.S_ISGID != 0 && int(status.Gid) != os.Getegid() && path.Base(name) != "ssh-agent"
	if !isSetUID && !isSetGID {
		if _, err := unix.Getxattr(name, "security.capability", nil); err != nil {
			return false
		}
	}
	var filesystem unix.Statfs_t
	return unix.Statfs(name, &filesystem) == nil && filesystem.Flags&unix.ST_NOSUID == 0
}

// startCommand starts cmd, whose execve may be trapped. Until a receiver has answered it, the calling thread is in
// vfork, where it occupies one of the runtime's processors and would block a garbage collection.
func startCommand(cmd *exec.Cmd) error {
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 2))
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	return cmd.Start()
}
