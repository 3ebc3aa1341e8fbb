package guard

import (
	"encoding/binary"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"stet/platform"
)

// probeTimeout bounds the connection that identifies a socket's listener.
const probeTimeout = time.Second

// connectTrap exempts the address lengths of IPv4 and IPv6, so that network connections are never trapped.
var connectTrap = newTrap("connect", (*caller).checkConnect,
	argDiffers(2, allBits, unix.SizeofSockaddrInet4), argDiffers(2, allBits, unix.SizeofSockaddrInet6))

// checkConnect refuses a connection to a daemon that would run the caller's commands outside the run.
func (c *caller) checkConnect() error {
	path, ok := c.readSocketPath()
	isDaemonSocket := c.options.IsDaemonSocket
	if ok && isDaemonSocket != nil && isDaemonSocket(path) && hasOutsideListener(c.getProcPath("root")+path) {
		// ECONNREFUSED would make the client remove the socket as stale.
		c.refusal = unix.EACCES
	}
	return errPass
}

// readSocketPath returns the path in the address argument of bind or connect, if that is a readable AF_UNIX address.
func (c *caller) readSocketPath() (path string, ok bool) {
	const familySize = 2
	size := c.intArg(2)
	if size <= familySize || size > unix.SizeofSockaddrUnix {
		return "", false
	}
	address := c.buf[:size]
	if c.readMemory(c.args[1], address) != nil || binary.NativeEndian.Uint16(address) != unix.AF_UNIX {
		return "", false
	}
	path, _, _ = strings.Cut(string(address[familySize:]), "\x00")
	return path, true
}

// hasOutsideListener reports whether a process that is not a descendant of this one listens on the socket at path.
func hasOutsideListener(path string) bool {
	// The descriptor gives a name that fits in a socket address, whatever the length of path.
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(fd) }()
	conn, err := net.DialTimeout("unix", "/proc/self/fd/"+strconv.Itoa(fd), probeTimeout)
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	unixConn, ok := conn.(*net.UnixConn)
	return ok && !platform.IsDescendant(platform.PeerPID(unixConn), platform.PID(os.Getpid()))
}
