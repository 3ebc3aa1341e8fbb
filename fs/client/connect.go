package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"stet/engine/store"
	"stet/fs/frontend"
	"stet/fs/rpc"
	"stet/fs/server"
	"stet/fs/workspace"
	"stet/platform"
)

// NewSelfCommand returns a command that starts this executable with args.
func NewSelfCommand(args ...string) (*exec.Cmd, error) {
	path, err := platform.Executable()
	return &exec.Cmd{Path: path, Args: append([]string{"stet"}, args...)}, err
}

// Connect connects to the workspace's server, which it starts if necessary, and returns the store's directories.
// If the previous server had died, it calls notify and updates location.
func Connect(
	ctx context.Context, location *workspace.Location, notify func(string),
) (connection *rpc.Connection, storeDirs []string, err error) {
	connection, clearedPoint, err := dialOrSpawn(ctx, location)
	if err != nil {
		return nil, nil, err
	}
	handshake, err := connection.Call(ctx, server.HandshakeOp.Method, server.Empty{}, nil)
	if err != nil {
		connection.Close()
		return nil, nil, err
	}
	recovery := handshake.Recovery
	recovery.ClearedPoint = cmp.Or(recovery.ClearedPoint, clearedPoint)
	if notice := recovery.String(); notice != "" {
		notify(notice)
	}
	if recovery.ClearedPoint != "" && location.Mount != nil {
		// Dir may have been inside a view, which no longer exists.
		location.Dir = location.Path(location.Dir).In(location.Root)
		location.Mount = nil
	}
	return connection, handshake.StoreDirs, nil
}

// dialOrSpawn connects to the workspace's server, and starts one if there is none. clearedPoint is the mount that it
// removed so that a killed server could exit, or "".
func dialOrSpawn(
	ctx context.Context, location *workspace.Location,
) (connection *rpc.Connection, clearedPoint string, err error) {
	var waiter rpc.LockWaiter
	for delay := rpc.LockPollInterval; ctx.Err() == nil; delay = min(2*delay, rpc.LivenessInterval) {
		connection, err = rpc.Dial(location.Workspace)
		if !errors.Is(err, rpc.ErrNoServer) {
			return connection, clearedPoint, err
		}
		if errors.Is(err, rpc.ErrServerStuck) && location.Mount != nil && clearedPoint == "" {
			if err := frontend.ClearMount(location.Mount.Point); err == nil {
				clearedPoint = location.Mount.Point
			}
		}
		err = spawnServer(location)
		if errors.Is(err, server.ErrAlreadyRunning) {
			time.Sleep(delay)
			err = waiter.Check(location.Workspace)
		}
		if err != nil {
			return nil, "", err
		}
	}
	return nil, "", ctx.Err()
}

func spawnServer(location *workspace.Location) error {
	ws := location.Workspace
	cmd, err := NewSelfCommand(server.ServeCommand, ws.Dir(), location.Root)
	if err != nil {
		return err
	}
	platform.Detach(cmd)
	logFile, err := server.OpenLog(ws)
	if err == nil {
		defer func() { _ = logFile.Close() }()
		cmd.Stderr = logFile
	}
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return fmt.Errorf("start the server: %w", err)
	}
	status, err := readStartupStatus(ws, output)
	go func() { _ = cmd.Wait() }()
	if err != nil {
		return err
	}
	switch status {
	case server.StatusReady:
		return nil
	case server.StatusDuplicate:
		return server.ErrAlreadyRunning
	case "":
		return fmt.Errorf("the server ended as it started; see %s", server.LogPath(ws))
	}
	if cause, hasNoSocket := strings.CutPrefix(status, server.ErrNoSocket.Error()); hasNoSocket {
		return fmt.Errorf("%w%s", server.ErrNoSocket, cause)
	}
	return errors.New(status)
}

// readStartupStatus returns the output of a starting server, which may first have to wait for the lock of ws.
func readStartupStatus(ws *store.Workspace, output io.Reader) (string, error) {
	status := make(chan string, 1)
	go func() {
		text, _ := io.ReadAll(output)
		status <- string(text)
	}()
	var waiter rpc.LockWaiter
	for {
		select {
		case text := <-status:
			return text, nil
		case <-time.After(rpc.LivenessInterval):
		}
		if err := waiter.Check(ws); err != nil {
			return "", err
		}
	}
}
