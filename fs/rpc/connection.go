package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"stet/engine/store"
	"stet/platform"
	"stet/policy"
)

var (
	// ErrNoServer reports that no server accepts connections.
	ErrNoServer = errors.New("the workspace has no server")
	// ErrServerStuck reports a killed server that still holds its locks, because its own mount blocks its exit.
	ErrServerStuck = fmt.Errorf("%w: it was killed", ErrNoServer)
	// ErrServerDied reports a connection that closed during a call.
	ErrServerDied = errors.New("the workspace's server ended before it answered; `stet status` says what to do")
)

// Connection is a [Client] of a workspace's server, with timeouts and with errors that tell the user what to do.
type Connection struct {
	// RetryOnTimeout, if not nil, is called while the server is unresponsive. It returns whether to keep waiting.
	RetryOnTimeout func(error) bool

	conn      Conn
	client    *Client
	root      string       // the workspace's path, for error messages
	serverPID platform.PID // in the server's PID namespace
	localPID  platform.PID // the server's ID in this process's PID namespace, or 0
}

// Dial connects to the server of ws. If there is none, the error wraps [ErrNoServer].
func Dial(ws *store.Workspace) (*Connection, error) {
	conn, err := dialSocketOrPipe(ws)
	if err != nil {
		return nil, err
	}
	c := &Connection{conn: conn, root: ws.Path()}
	if socket, ok := conn.(*net.UnixConn); ok {
		c.localPID = platform.PeerPID(socket)
	}
	c.serverPID = c.localPID
	c.client, err = NewClient(struct {
		io.Reader
		io.WriteCloser
	}{c, conn})
	if err != nil {
		c.Close()
		if cause := errors.Unwrap(err); IsUnresponsive(cause) || errors.Is(cause, ErrServerStuck) {
			return nil, cause
		}
		return nil, ErrNoServer // it was shutting down
	}
	c.serverPID = c.client.ServerPID()
	return c, nil
}

// Call is [Method.Call] on this connection.
func (c *Connection) Call[Req, Res any](
	ctx context.Context, method Method[Req, Res], req Req, progress func(store.Progress),
) (Res, error) {
	res, err := method.Call(ctx, c.client, req, progress)
	return res, c.explainCallError(err)
}

// Close closes the connection without waiting for the server.
func (c *Connection) Close() { _ = c.conn.Close() }

// CloseAndWait closes the connection, and returns once the server has released the client's resources. If the
// server has no other user and little background work, it has also exited by then.
func (c *Connection) CloseAndWait() {
	if c.conn.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, c)
	}
	c.Close()
}

// explainCallError replaces an error of the transport with one that tells the user what to do.
func (c *Connection) explainCallError(err error) error {
	if _, ok := errors.AsType[*ProtocolError](err); ok {
		return fmt.Errorf("another version of stet serves %s as process %d (%w); end its runs, "+
			"run `stet unmount %s` if it is still mounted, and try again",
			c.root, c.serverPID, err, policy.Quote(c.root))
	}
	failure, ok := errors.AsType[*ConnectionError](err)
	switch {
	case !ok:
		return err
	case IsUnresponsive(failure):
		return failure.Err
	}
	return ErrServerDied
}
