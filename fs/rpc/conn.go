package rpc

import (
	"io"
	"time"
)

// Conn is a byte stream between a client and a server: a Unix socket, or a pair of pipes.
type Conn interface {
	io.ReadWriteCloser
	CloseWrite() error
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
}
