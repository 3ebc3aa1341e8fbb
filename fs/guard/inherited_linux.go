package guard

import (
	"fmt"
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"stet/fs/intercept"
	"stet/platform"
)

// reportInherited reports to the server each regular file that command will inherit open for writing, since no
// trapped call opens those.
func (g *Guard) reportInherited(command []string) error {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return fmt.Errorf("list the inherited descriptors: %w", err)
	}
	c := &caller{mounts: g.mounts, tid: os.Getpid()}
	defer c.closeDescriptors()
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		descriptorFlags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if err != nil || descriptorFlags&unix.FD_CLOEXEC != 0 && fd > unix.Stderr {
			continue
		}
		c.call = intercept.Call{Thread: platform.PID(c.tid), Command: command}
		if c.decodeContentChange(intercept.CallInherit, operand{dir: fd}) != nil {
			continue
		}
		c.call.Flags = getEffectiveFlags(fd)
		// A file that the server cannot reach by its path is recorded as unseen, as it would be if the command opened
		// it.
		errno := g.server.submit(c.call)
		if errno == replyUnreachable || errno == replyStale {
			errno = g.server.submit(c.newUnseenCall())
		}
		if errno != 0 {
			return fmt.Errorf("capture %q, which is open for writing as descriptor %d: %w",
				c.call.Path, fd, errno)
		}
	}
	return nil
}

// getEffectiveFlags returns the open flags that describe what writes to fd will do. O_RDONLY stands for plain
// output, which needs no entry: the shell has just emptied the file, or it is a log that stet itself writes to.
func getEffectiveFlags(fd int) int {
	flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	var file, stderr unix.Stat_t
	_ = unix.Fstat(fd, &file)
	_ = unix.Fstat(unix.Stderr, &stderr)
	isStderr := file.Dev == stderr.Dev && file.Ino == stderr.Ino
	if flags&unix.O_APPEND != 0 {
		if isStderr {
			return unix.O_RDONLY
		}
		return flags
	}
	offset, _ := unix.Seek(fd, 0, io.SeekCurrent)
	// A program that captures output in a temporary file opens it for reading too. It may hold stet's own notices.
	isOutput := flags&unix.O_ACCMODE == unix.O_WRONLY || isStderr
	if isOutput && offset >= file.Size {
		return unix.O_RDONLY
	}
	return flags
}
