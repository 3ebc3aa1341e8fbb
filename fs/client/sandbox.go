package client

import (
	"context"

	"stet/engine/format"
	"stet/fs/server"
	"stet/fs/workspace"
)

// FindSandboxDenials returns the reason for each of paths that this process's sandbox does not let it remove.
// With no server it returns none, since this process then makes the calls itself.
func FindSandboxDenials(
	ctx context.Context, location *workspace.Location, paths []format.Path,
) (map[format.Path]string, error) {
	reasons, _, err := callIfServed(ctx, location, server.CheckRemovalOp, paths)
	return reasons, err
}

// BeginStandby starts the workspace's server if there is none, and keeps it running until [EndStandby] is called
// with key. A sandboxed command, which cannot write the store or start a server, can then use that one.
func BeginStandby(ctx context.Context, location *workspace.Location, key string) error {
	if err := location.Register(); err != nil {
		return err
	}
	if _, err := location.History(); err != nil {
		return err
	}
	if location.Mount != nil {
		return nil // it has a server, or is dead: starting one would clear it and end the protection unnoticed
	}
	return callInServer(ctx, location, server.BeginStandbyOp, key)
}

// EndStandby releases the request that has key, if the workspace has a server.
func EndStandby(ctx context.Context, location *workspace.Location, key string) error {
	_, _, err := callIfServed(ctx, location, server.EndStandbyOp, key)
	return err
}
