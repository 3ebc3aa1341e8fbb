package guard

import (
	"net"

	"golang.org/x/sys/unix"
)

// createChannel creates a channel, and sends the server its end over conn.
func createChannel(conn *net.UnixConn) (*shmChannel, error) {
	memoryFD, err := unix.MemfdCreate("stet-guard", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(memoryFD) }()
	if err := unix.Ftruncate(memoryFD, sharedBufferSize); err != nil {
		return nil, err
	}
	wakeFDs, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(wakeFDs[serverSide]) }()
	channel, err := openChannel(supervisorSide, memoryFD, wakeFDs[supervisorSide])
	if err != nil {
		return nil, err
	}
	_, _, err = conn.WriteMsgUnix([]byte{0}, unix.UnixRights(memoryFD, wakeFDs[serverSide]), nil)
	if err != nil {
		channel.close()
		return nil, err
	}
	return channel, nil
}

// receiveFiles reads one message from conn and returns the descriptors that it carries.
func receiveFiles(conn *net.UnixConn) ([]int, error) {
	control := make([]byte, unix.CmsgSpace(2*4))
	_, n, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:n])
	if len(messages) == 0 {
		return nil, err
	}
	return unix.ParseUnixRights(&messages[0])
}

// acceptChannel opens the server's end of a channel from its memory file and wake socket. If that fails, the supervisor
// reads EOF from the socket.
func acceptChannel(fds []int) (*shmChannel, error) {
	if len(fds) > 0 {
		defer func() { _ = unix.Close(fds[0]) }()
	}
	if len(fds) < 2 {
		return nil, unix.EMFILE
	}
	return openChannel(serverSide, fds[0], fds[1])
}
