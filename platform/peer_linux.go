package platform

import "golang.org/x/sys/unix"

func readPeerPID(fd uintptr) (PID, error) {
	cred, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	return PID(cred.Pid), nil
}
