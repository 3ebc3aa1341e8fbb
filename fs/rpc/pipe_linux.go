package rpc

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"stet/platform"
)

// The pipe transport serves clients whose sandbox blocks Unix sockets. It needs no writable filesystem,
// because a FIFO can be opened for writing on a read-only mount.
//
//  1. The client creates two pipes, takes a POSIX lock on one byte of the server's FIFO, and writes a line
//     with the offset of that byte and the descriptors of the pipes.
//  2. The server queries the lock. The kernel reports its owner in the server's PID namespace, so the client
//     does not state its own identity.
//  3. The server opens the pipes through /proc/PID/fd, and writes one byte as an acknowledgement.
const connectFormat = "%d %d %d\n"

// pipeConn is one end of a pair of pipes.
type pipeConn struct{ reader, writer *os.File }

func (c *pipeConn) Read(p []byte) (int, error)         { return c.reader.Read(p) }
func (c *pipeConn) Write(p []byte) (int, error)        { return c.writer.Write(p) }
func (c *pipeConn) CloseWrite() error                  { return c.writer.Close() }
func (c *pipeConn) Close() error                       { return errors.Join(c.reader.Close(), c.writer.Close()) }
func (c *pipeConn) SetReadDeadline(t time.Time) error  { return c.reader.SetReadDeadline(t) }
func (c *pipeConn) SetWriteDeadline(t time.Time) error { return c.writer.SetWriteDeadline(t) }

// ListenPipe creates a FIFO at path and calls serve, in a new goroutine, for each client of [DialPipe].
// Closing the result stops accepting clients; the caller removes the FIFO.
func ListenPipe(path string, serve func(Conn, platform.PID)) (io.Closer, error) {
	_ = os.Remove(path) // left by a killed server
	if err := unix.Mkfifo(path, 0o600); err != nil {
		return nil, &os.PathError{Op: "mkfifo", Path: path, Err: err}
	}
	// With O_RDWR, reads do not return EOF between clients.
	fifo, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	go func() {
		lines := bufio.NewReader(fifo)
		for {
			line, err := lines.ReadSlice('\n')
			if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
				return
			}
			// A malformed line, or one from a client that has exited, has no connection to report to.
			if conn, pid, err := acceptPipe(fifo, string(line)); err == nil {
				go serve(conn, pid)
			}
		}
	}()
	return fifo, nil
}

func acceptPipe(fifo *os.File, line string) (Conn, platform.PID, error) {
	var offset int64
	var requestFD, replyFD int
	if _, err := fmt.Sscanf(line, connectFormat, &offset, &requestFD, &replyFD); err != nil {
		return nil, 0, err
	}
	pid, err := findLockOwner(fifo, offset)
	if err != nil {
		return nil, 0, err
	}
	reader, err := openProcessPipe(pid, requestFD, os.O_RDONLY)
	if err != nil {
		return nil, 0, err
	}
	writer, err := openProcessPipe(pid, replyFD, os.O_WRONLY)
	if err != nil {
		return nil, 0, errors.Join(err, reader.Close())
	}
	conn := &pipeConn{reader, writer}
	// The deadline keeps a full pipe from blocking other clients.
	_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
	if _, err := conn.Write([]byte{0}); err != nil {
		return nil, 0, errors.Join(err, conn.Close())
	}
	_ = conn.SetWriteDeadline(time.Time{})
	return conn, pid, nil
}

func newByteLock(offset int64) *unix.Flock_t {
	return &unix.Flock_t{Type: unix.F_WRLCK, Start: offset, Len: 1}
}

func findLockOwner(fifo *os.File, offset int64) (platform.PID, error) {
	raw, err := fifo.SyscallConn()
	if err != nil {
		return 0, err
	}
	lock := newByteLock(offset)
	var lockErr error
	err = raw.Control(func(fd uintptr) { lockErr = unix.FcntlFlock(fd, unix.F_GETLK, lock) })
	if err := errors.Join(err, lockErr); err != nil {
		return 0, err
	}
	if lock.Type == unix.F_UNLCK || lock.Pid <= 0 {
		return 0, fmt.Errorf("no visible process locks offset %d of %s", offset, fifo.Name())
	}
	return platform.PID(lock.Pid), nil
}

// openProcessPipe opens descriptor fd of process pid, and fails unless it is an anonymous pipe.
func openProcessPipe(pid platform.PID, fd, flags int) (*os.File, error) {
	handle, err := unix.Open(fmt.Sprintf("/proc/%d/fd/%d", pid, fd), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(handle) }()
	path := fmt.Sprintf("/proc/self/fd/%d", handle)
	// Unlike stat, readlink sends no request to the server's own mount.
	if target, _ := os.Readlink(path); !strings.HasPrefix(target, "pipe:") {
		return nil, fmt.Errorf("descriptor %d of process %d is %q, not a pipe", fd, pid, target)
	}
	return os.OpenFile(path, flags|unix.O_NONBLOCK, 0)
}

// dialMutex serializes dials: closing any descriptor of a file releases all of the process's POSIX locks on it.
var dialMutex sync.Mutex

// DialPipe connects to the [ListenPipe] at path. It fails with os.ErrDeadlineExceeded after timeout.
func DialPipe(path string, timeout time.Duration) (Conn, error) {
	dialMutex.Lock()
	defer dialMutex.Unlock()
	fifo, err := unix.Open(path, unix.O_WRONLY|unix.O_NONBLOCK|unix.O_CLOEXEC|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer func() { _ = unix.Close(fifo) }()
	var requests, replies [2]int
	if err := unix.Pipe2(requests[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return nil, fmt.Errorf("create the request pipe: %w", err)
	}
	defer func() { _ = unix.Close(requests[0]) }()
	writer := os.NewFile(uintptr(requests[1]), "requests")
	if err := unix.Pipe2(replies[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return nil, errors.Join(fmt.Errorf("create the reply pipe: %w", err), writer.Close())
	}
	defer func() { _ = unix.Close(replies[1]) }()
	conn := &pipeConn{os.NewFile(uintptr(replies[0]), "replies"), writer}
	err = requestConnection(fifo, requests[0], replies[1])
	if err == nil {
		err = awaitAcknowledgement(fifo, replies[0], time.Now().Add(timeout))
	}
	if err != nil {
		return nil, errors.Join(&os.PathError{Op: "connect", Path: path, Err: err}, conn.Close())
	}
	return conn, nil
}

func requestConnection(fifo, requestFD, replyFD int) error {
	offset := rand.Int64N(1 << 62)
	if err := unix.FcntlFlock(uintptr(fifo), unix.F_SETLK, newByteLock(offset)); err != nil {
		return err
	}
	// The leading newline ends any partial line that another program wrote.
	_, err := unix.Write(fifo, fmt.Appendf(nil, "\n"+connectFormat, offset, requestFD, replyFD))
	return err
}

// awaitAcknowledgement consumes one byte from replyFD. It fails with EPIPE if the server closes fifo first.
func awaitAcknowledgement(fifo, replyFD int, deadline time.Time) error {
	for time.Now().Before(deadline) {
		fds := []unix.PollFd{{Fd: int32(replyFD), Events: unix.POLLIN}, {Fd: int32(fifo)}}
		_, err := unix.Poll(fds, int(max(0, time.Until(deadline).Milliseconds()))+1)
		switch {
		case err != nil && !errors.Is(err, unix.EINTR):
			return err
		case fds[0].Revents != 0:
			_, err := unix.Read(replyFD, make([]byte, 1))
			return err
		case fds[1].Revents != 0:
			return unix.EPIPE
		}
	}
	return os.ErrDeadlineExceeded
}
