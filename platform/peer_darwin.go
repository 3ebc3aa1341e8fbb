package platform

import "golang.org/x/sys/unix"

func readPeerPID(fd uintptr) (PID, error) {
	pid, err := unix.GetsockoptInt(int(fd), unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	return PID(pid), err
}
