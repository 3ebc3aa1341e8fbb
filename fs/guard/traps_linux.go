package guard

import (
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"stet/fs/intercept"
)

// A trap intercepts system calls that take the same arguments.
type trap struct {
	names      []string
	conditions []condition         // all must hold
	decode     func(*caller) error // fills in caller.call; nil makes the system call fail with ENOSYS
}

func newTrap(names string, decode func(*caller) error, when ...condition) trap {
	return trap{strings.Fields(names), when, decode}
}

const (
	writingFlags = unix.O_ACCMODE | unix.O_CREAT | unix.O_TRUNC
	// nonWritingFlags prevent an open from changing a named file. O_TMPFILE includes O_DIRECTORY.
	nonWritingFlags  = unix.O_PATH | unix.O_DIRECTORY
	destructiveModes = unix.FALLOC_FL_PUNCH_HOLE | unix.FALLOC_FL_COLLAPSE_RANGE | unix.FALLOC_FL_ZERO_RANGE |
		unix.FALLOC_FL_INSERT_RANGE | writeZeroesMode
	writeZeroesMode = 0x80
	allBits         = ^uint32(0)
)

// largeFileFlag is O_LARGEFILE as the kernel reports it; 64-bit headers call it 0.
var largeFileFlag = map[string]uint32{"amd64": 0o100000, "arm64": 0o400000}[runtime.GOARCH]

func matchWritingFlags(arg uint32) []condition {
	return []condition{argDiffers(arg, writingFlags, 0), argEquals(arg, nonWritingFlags, 0)}
}

// trappedCalls lists the calls that destroy data, create a name, or set metadata. It omits writes, clones and
// copy_file_range: the file was captured when it was opened, unless with O_APPEND, which lets them only append.
var trappedCalls = []trap{
	newTrap("open", func(c *caller) error { return c.decodeOpen(c.cwdArg(0), c.intArg(1)) }, matchWritingFlags(1)...),
	newTrap("openat", func(c *caller) error { return c.decodeOpen(c.atArg(0), c.intArg(2)) }, matchWritingFlags(2)...),
	newTrap("creat",
		func(c *caller) error { return c.decodeOpen(c.cwdArg(0), unix.O_WRONLY|unix.O_CREAT|unix.O_TRUNC) }),
	newTrap("openat2", (*caller).decodeOpenat2),
	newTrap("open_by_handle_at", func(*caller) error { return errUnseen }, matchWritingFlags(2)...),

	newTrap("unlink", func(c *caller) error { return c.decodeRemove(c.cwdArg(0), 0) }),
	newTrap("rmdir", func(c *caller) error { return c.decodeRemove(c.cwdArg(0), unix.AT_REMOVEDIR) }),
	newTrap("unlinkat", func(c *caller) error { return c.decodeRemove(c.atArg(0), c.intArg(2)) }),
	newTrap("rename", func(c *caller) error { return c.decodeRename(c.cwdArg(0), c.cwdArg(1), 0) }),
	newTrap("renameat", func(c *caller) error { return c.decodeRename(c.atArg(0), c.atArg(2), 0) }),
	newTrap("renameat2", func(c *caller) error { return c.decodeRename(c.atArg(0), c.atArg(2), c.intArg(4)) }),

	newTrap("truncate", func(c *caller) error { return c.decodeTruncate(c.cwdArg(0), c.longArg(1)) }),
	newTrap("ftruncate", func(c *caller) error { return c.decodeTruncate(c.fdArg(0), c.longArg(1)) }),
	newTrap("truncate64", func(c *caller) error { return c.decodeTruncate(c.cwdArg(0), c.splitSizeArg()) }),
	newTrap("ftruncate64", func(c *caller) error { return c.decodeTruncate(c.fdArg(0), c.splitSizeArg()) }),
	newTrap("fallocate", func(c *caller) error { return c.decodeContentChange(intercept.CallOverwrite, c.fdArg(0)) },
		argDiffers(1, destructiveModes, 0)),

	// The ways to overwrite through a descriptor that was opened for appending.
	// Flags that say "large file, read-only" came from F_GETFL on a reader, as
	// they do twice for each file that a Go program opens.
	newTrap("fcntl fcntl64", func(c *caller) error { return c.decodeAppendBypass(c.fdArg(0)) },
		argEquals(1, allBits, unix.F_SETFL),
		argEquals(2, unix.O_APPEND, 0), argDiffers(2, largeFileFlag|unix.O_ACCMODE, largeFileFlag)),
	newTrap("pwritev2",
		func(c *caller) error { return c.decodeAppendBypass(c.fdArg(0)) }, argDiffers(5, unix.RWF_NOAPPEND, 0)),
	// Any protection counts, since mprotect can add PROT_WRITE later.
	newTrap("mmap mmap2", func(c *caller) error { return c.decodeAppendBypass(c.fdArg(4)) },
		argEquals(3, unix.MAP_SHARED|unix.MAP_ANONYMOUS, unix.MAP_SHARED)),

	newTrap("mkdir mknod", func(c *caller) error { return c.decodeMakeNode(c.cwdArg(0)) }),
	newTrap("mkdirat mknodat", func(c *caller) error { return c.decodeMakeNode(c.atArg(0)) }),
	newTrap("symlink", func(c *caller) error { return c.decodeMakeNode(c.cwdArg(1)) }),
	newTrap("symlinkat", func(c *caller) error { return c.decodeMakeNode(c.atArg(1)) }),
	newTrap("bind", (*caller).decodeBind),
	connectTrap,
	landlockTrap,
	newTrap("link", func(c *caller) error { return c.decodeLink(c.cwdArg(0), c.cwdArg(1), 0) }),
	newTrap("linkat", func(c *caller) error { return c.decodeLink(c.atArg(0), c.atArg(2), c.intArg(4)) }),

	newTrap("chmod chown chown32 utime utimes setxattr removexattr",
		func(c *caller) error { return c.decodeSetAttributes(c.cwdArg(0), 0) }),
	newTrap("lchown lchown32 lsetxattr lremovexattr",
		func(c *caller) error { return c.decodeSetAttributes(c.cwdArg(0), unix.AT_SYMLINK_NOFOLLOW) }),
	newTrap("fchmodat futimesat", func(c *caller) error { return c.decodeSetAttributes(c.atArg(0), 0) }),
	newTrap("setxattrat removexattrat",
		func(c *caller) error { return c.decodeSetAttributes(c.atArg(0), c.intArg(2)) }),
	newTrap("fchmodat2", func(c *caller) error { return c.decodeSetAttributes(c.atArg(0), c.intArg(3)) }),
	newTrap("fchownat", func(c *caller) error { return c.decodeSetAttributes(c.atArg(0), c.intArg(4)) }),
	newTrap("fchmod fchown fchown32 fsetxattr fremovexattr",
		func(c *caller) error { return c.decodeSetAttributes(c.fdArg(0), 0) }),
	newTrap("utimensat utimensat_time64",
		func(c *caller) error { return c.decodeSetAttributes(c.atArg(0), c.intArg(3)) }),

	newTrap("umount", (*caller).decodeUnmount),
	newTrap("umount2", (*caller).decodeUnmount, argEquals(1, unix.MNT_DETACH, 0)),

	// Seccomp does not see io_uring operations. Its users, such as Node.js, fall back to ordinary system calls, as they
	// must in containers and on older kernels.
	newTrap("io_uring_setup", nil),
}
