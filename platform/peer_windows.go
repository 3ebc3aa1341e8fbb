package platform

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

const sioGetPeerPID = 0x58000100 // SIO_AF_UNIX_GETPEERPID

func readPeerPID(fd uintptr) (PID, error) {
	var pid PID
	var n uint32
	err := windows.WSAIoctl(windows.Handle(fd), sioGetPeerPID, nil, 0, (*byte)(unsafe.Pointer(&pid)),
		uint32(unsafe.Sizeof(pid)), &n, nil, 0)
	return pid, err
}
