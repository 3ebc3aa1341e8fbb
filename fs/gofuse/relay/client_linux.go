package relay

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os/exec"
	"sync/atomic"

	"stet/platform"
)

// Client runs the relay process for a server, and starts it on first use.
// Only IsRelayThread is safe for concurrent use.
type Client struct {
	threadID atomic.Uint32 // 0 unless the process is running
	cmd      *exec.Cmd
	encoder  *gob.Encoder
	decoder  *gob.Decoder
}

// IsRelayThread reports whether threadID, from a request header, belongs to the relay.
func (c *Client) IsRelayThread(threadID uint32) bool {
	return threadID != 0 && threadID == c.threadID.Load()
}

// Send returns when the relay has raised event. After an error, the next call starts a new process.
func (c *Client) Send(event *Event) error {
	var err error
	if c.cmd == nil {
		err = c.startProcess()
	}
	if err == nil {
		err = c.encoder.Encode(event)
	}
	if err == nil {
		err = c.decoder.Decode(new(int))
	}
	if err != nil {
		c.Close()
		return fmt.Errorf("relay an event for %q: %w", event.Path, err)
	}
	return nil
}

func (c *Client) startProcess() error {
	executable, err := platform.Executable()
	if err != nil {
		return err
	}
	cmd := &exec.Cmd{Path: executable, Args: []string{"stet", Command}, Dir: "/"}
	stdin, stdinErr := cmd.StdinPipe()
	stdout, stdoutErr := cmd.StdoutPipe()
	if err := errors.Join(stdinErr, stdoutErr); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	c.cmd, c.encoder, c.decoder = cmd, gob.NewEncoder(stdin), gob.NewDecoder(stdout)
	var threadID int
	err = c.decoder.Decode(&threadID)
	c.threadID.Store(uint32(threadID))
	return err
}

// Close ends the process, if it is running.
func (c *Client) Close() {
	if c.cmd != nil {
		_ = c.cmd.Process.Kill()
		_ = c.cmd.Wait()
		c.threadID.Store(0) // only now, because a request from the relay must never be performed
		c.cmd = nil
	}
}
