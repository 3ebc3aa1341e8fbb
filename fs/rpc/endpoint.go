package rpc

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"

	"stet/engine/store"
	"stet/fs/sandbox"
	"stet/platform"
)

const socketName = "socket"

// Purpose is a client's first byte on the socket, which selects the protocol of the connection.
type Purpose byte

// The purposes of a connection.
const (
	PurposeCalls Purpose = 'c'
	PurposeGuard Purpose = 'g'
)

// SocketPath returns the path of the server's socket.
func SocketPath(ws *store.Workspace) string { return filepath.Join(ws.Dir(), socketName) }

// FIFOPath returns the path of the server's endpoint for clients that cannot use its socket.
func FIFOPath(ws *store.Workspace) string { return filepath.Join(ws.Dir(), "fifo") }

// ServerLockPath returns the path of the file that a server locks while it runs.
func ServerLockPath(ws *store.Workspace) string { return filepath.Join(ws.Dir(), "server.lock") }

// withSocketAddress calls use with a short address for the socket, whose path may exceed the limit of an address.
func withSocketAddress[T any](ws *store.Workspace, use func(*net.UnixAddr) (T, error)) (T, error) {
	directory, err := platform.OpenDir(ws.Dir())
	if err != nil {
		var zero T
		return zero, err
	}
	defer directory.Close()
	return use(&net.UnixAddr{Net: "unix", Name: directory.ShortPath(socketName)})
}

// ListenSocket creates the socket of ws. The store's mode excludes other users until the socket has its own mode.
func ListenSocket(ws *store.Workspace) (*net.UnixListener, error) {
	_ = os.Remove(SocketPath(ws)) // left by a killed server
	listener, err := withSocketAddress(ws, func(address *net.UnixAddr) (*net.UnixListener, error) {
		return net.ListenUnix("unix", address)
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false) // the address is no longer valid
	return listener, os.Chmod(SocketPath(ws), 0o600)
}

// DialSocket connects to the socket of ws and sends purpose. Its error wraps [ErrNoServer].
func DialSocket(ws *store.Workspace, purpose Purpose) (*net.UnixConn, error) {
	conn, err := withSocketAddress(ws, func(address *net.UnixAddr) (*net.UnixConn, error) {
		return net.DialUnix("unix", nil, address)
	})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoServer, err)
	}
	if _, err := conn.Write([]byte{byte(purpose)}); err != nil {
		return nil, errors.Join(ErrNoServer, conn.Close())
	}
	return conn, nil
}

// dialSocketOrPipe connects for calls through the socket or, if a sandbox blocks that, through the FIFO.
func dialSocketOrPipe(ws *store.Workspace) (Conn, error) {
	socket, socketErr := DialSocket(ws, PurposeCalls)
	if socketErr == nil {
		return socket, nil
	}
	pipe, err := DialPipe(FIFOPath(ws), hiddenServerTimeout)
	switch {
	case err == nil:
		// The server may have started after the first attempt, and it permits fewer operations on a pipe.
		socket, socketErr = DialSocket(ws, PurposeCalls)
		if socketErr == nil {
			_ = pipe.Close()
			return socket, nil
		}
		return pipe, nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, &unresponsiveError{root: ws.Path(), timeout: hiddenServerTimeout}
	case errors.Is(socketErr, os.ErrPermission) && !errors.Is(err, syscall.EPIPE) && isServerLockHeld(ws):
		return nil, fmt.Errorf("connect to the server of %s: %w to its socket and its FIFO",
			ws.Path(), sandbox.ErrDenied)
	}
	return nil, socketErr
}

// isServerLockHeld reports whether a server is running. It needs only read access to the store.
func isServerLockHeld(ws *store.Workspace) bool {
	lock := flock.New(ServerLockPath(ws), flock.SetFlag(os.O_RDONLY))
	defer func() { _ = lock.Close() }()
	isFree, err := lock.TryRLock()
	return err == nil && !isFree
}
