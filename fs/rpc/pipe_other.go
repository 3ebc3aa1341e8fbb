//go:build !linux

package rpc

import (
	"errors"
	"io"
	"time"

	"stet/platform"
)

// ListenPipe fails: the pipe transport needs Linux's /proc.
func ListenPipe(string, func(Conn, platform.PID)) (io.Closer, error) {
	return nil, errors.ErrUnsupported
}

// DialPipe fails like [ListenPipe].
func DialPipe(string, time.Duration) (Conn, error) { return nil, errors.ErrUnsupported }
