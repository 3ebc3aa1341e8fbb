package client

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"stet/engine/journal"
	"stet/engine/store"
	"stet/fs/rpc"
	"stet/fs/sandbox"
	"stet/fs/server"
	"stet/fs/workspace"
	"stet/platform"
)

// Call runs op in the workspace's server or, if there is none, in this process under the workspace's lock.
// It returns the response even with an error. progress may be nil.
func Call[Req, Res any](
	ctx context.Context, location *workspace.Location, op *server.Operation[Req, Res], req Req,
	progress func(store.Progress),
) (res Res, err error) {
	ws, err := location.History()
	if err != nil {
		return res, err
	}
	var waiter rpc.LockWaiter
	for {
		connection, err := rpc.Dial(ws)
		if err == nil {
			defer connection.Close()
			return connection.Call(ctx, op.Method, req, progress)
		}
		if !errors.Is(err, rpc.ErrNoServer) {
			return res, err
		}
		host, err := server.OpenLocalHost(location, progress)
		if err == nil {
			res, err = op.Run(ctx, host, req)
			return res, explainReadOnlyStore(ws, errors.Join(err, host.Close()))
		}
		if !errors.Is(err, journal.ErrLocked) || ctx.Err() != nil {
			return res, errors.Join(explainReadOnlyStore(ws, err), ctx.Err())
		}
		if err := waiter.Check(ws); err != nil {
			return res, err
		}
		if progress != nil {
			progress(store.Progress{Task: "waiting for another stet command"})
		}
		time.Sleep(rpc.LockPollInterval)
	}
}

// callIfServed runs op only if the workspace has a server.
func callIfServed[Req, Res any](
	ctx context.Context, location *workspace.Location, op *server.Operation[Req, Res], req Req,
) (res Res, isServed bool, err error) {
	if location.Workspace == nil {
		return res, false, nil
	}
	connection, err := rpc.Dial(location.Workspace)
	if errors.Is(err, rpc.ErrNoServer) {
		return res, false, nil
	}
	if err != nil {
		return res, true, err
	}
	defer connection.Close()
	res, err = connection.Call(ctx, op.Method, req, nil)
	return res, true, err
}

// explainReadOnlyStore returns err, with advice if a command failed to write the store because that is read-only.
func explainReadOnlyStore(ws *store.Workspace, err error) error {
	if !errors.Is(err, syscall.EROFS) || !isStoreReadOnly(ws) {
		return err
	}
	return fmt.Errorf("the store at %s cannot be written (%w), and no server is running; inside a sandbox, "+
		"this command needs `stet run`, `stet mount` or stet's hook", ws.Home, readOnlyStoreError{})
}

func isStoreReadOnly(ws *store.Workspace) bool {
	directory, err := platform.OpenDir(ws.Dir())
	if err != nil {
		return false
	}
	defer directory.Close()
	return errors.Is(directory.CheckWritable("."), syscall.EROFS)
}

// readOnlyStoreError is EROFS on the store, which nearly always comes from a sandbox.
type readOnlyStoreError struct{}

func (readOnlyStoreError) Error() string   { return syscall.EROFS.Error() }
func (readOnlyStoreError) Unwrap() []error { return []error{syscall.EROFS, sandbox.ErrDenied} }
