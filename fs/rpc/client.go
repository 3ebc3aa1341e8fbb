package rpc

import (
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"sync"

	"stet/engine/store"
	"stet/platform"
)

// ProtocolError reports a call to a server whose protocol is not [Protocol].
type ProtocolError struct{ ServerProtocol int }

func (e *ProtocolError) Error() string {
	return fmt.Sprintf("the server has protocol %d, expected %d", e.ServerProtocol, Protocol)
}

// ConnectionError reports a failed read from the server. The connection is closed.
type ConnectionError struct{ Err error }

func (e *ConnectionError) Error() string { return "read from the server: " + e.Err.Error() }
func (e *ConnectionError) Unwrap() error { return e.Err }

// Client is a connection to a server. It carries one call at a time.
type Client struct {
	conn    io.Closer
	encoder *gob.Encoder
	decoder *gob.Decoder
	hello   hello
	failure *ConnectionError
}

// NewClient reads the server's first message from conn. Reads from conn must have a timeout.
func NewClient(conn io.ReadWriteCloser) (*Client, error) {
	c := &Client{conn: conn, encoder: gob.NewEncoder(conn), decoder: gob.NewDecoder(conn)}
	if err := c.decoder.Decode(&c.hello); err != nil {
		return nil, &ConnectionError{err}
	}
	return c, nil
}

// ServerPID returns the server's process ID in its own PID namespace.
func (c *Client) ServerPID() platform.PID { return c.hello.PID }

func (c *Client) roundTrip(ctx context.Context, req request, progress func(store.Progress)) (*reply, error) {
	if c.failure != nil {
		return nil, c.failure
	}
	// A large request blocks until the server reads it, so it is written while this goroutine checks for timeouts.
	var sending sync.WaitGroup
	defer sending.Wait()
	finished := make(chan struct{})
	defer close(finished)
	sending.Go(func() { c.sendRequest(ctx, req, finished) })
	for {
		var r reply
		if err := c.decoder.Decode(&r); err != nil {
			c.failure = &ConnectionError{err}
			_ = c.conn.Close()
			return nil, c.failure
		}
		if r.Progress == nil {
			return &r, nil
		}
		if progress != nil && *r.Progress != (store.Progress{}) {
			progress(*r.Progress)
		}
	}
}

// sendRequest writes req, and then a cancellation if ctx ends before finished is closed.
func (c *Client) sendRequest(ctx context.Context, req request, finished <-chan struct{}) {
	if c.encoder.Encode(req) != nil {
		_ = c.conn.Close()
		return
	}
	select {
	case <-ctx.Done():
		_ = c.encoder.Encode(request{})
	case <-finished:
	}
}
