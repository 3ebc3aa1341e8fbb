//go:build !linux

package guard

import (
	"errors"
	"net"
	"os/exec"

	"stet/fs/intercept"
)

// Guard serves the trapped calls of one command and its descendants.
type Guard struct{}

// Available returns the reason that the guard is unavailable on this system.
func Available() error { return errors.New("the guard exists only on Linux") }

// Start fails as [Available] does.
func Start(*exec.Cmd, *net.UnixConn, Options) (*Guard, error) { return nil, Available() }

// Serve closes conn, since no supervisor can have started a guard.
func Serve(conn *net.UnixConn, _ *intercept.Interceptor, _ *intercept.Session) { _ = conn.Close() }
