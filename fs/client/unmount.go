package client

import (
	"context"
	"errors"
	"fmt"
	"os"

	"stet/fs/frontend"
	"stet/fs/rpc"
	"stet/fs/server"
	"stet/fs/workspace"
	"stet/policy"
)

// Unmount ends the mount at directory, live or dead, and returns its mount point.
// With force it does not wait for the processes that use the mount, whose calls then fail.
func Unmount(ctx context.Context, directory string, force bool, notify func(string)) (point string, err error) {
	location, err := workspace.Locate(directory)
	inRun := FindEnclosingRun() != nil
	if orphan, ok := errors.AsType[*workspace.OrphanedMountError](err); ok && !inRun {
		return orphan.Point, frontend.ClearMount(orphan.Point)
	}
	if err != nil {
		return "", err
	}
	if inRun {
		return "", errors.New("unmounting does not work from inside a run; leave the run first")
	}
	if location.Mount == nil {
		return clearStaleMountRecord(ctx, location, notify)
	}
	point = location.Mount.Point
	if location.Dir != point && location.Dir != location.Root {
		return "", fmt.Errorf("%s is inside the mount; to end that, run `stet unmount %s`",
			location.Dir, policy.Quote(point))
	}
	_ = os.Chdir(location.Home) // this process must not keep the mount busy
	connection, _, err := Connect(ctx, location, notify)
	if _, isOtherVersion := errors.AsType[*rpc.ProtocolError](err); isOtherVersion {
		connection, err = rpc.Dial(location.Workspace)
	}
	if err != nil {
		return "", err
	}
	defer connection.CloseAndWait()
	_, err = connection.Call(ctx, server.UnmountOp.Method, force, nil)
	return point, err
}

// clearStaleMountRecord removes the record of a mount that ended without `stet unmount`, and returns the root.
func clearStaleMountRecord(ctx context.Context, location *workspace.Location, notify func(string)) (string, error) {
	if location.Workspace == nil || workspace.ReadMountRecord(location.Workspace) == nil {
		return "", fmt.Errorf("%s is not mounted; `stet status --everywhere` lists what is", location.Root)
	}
	notify("the mount had already ended without `stet unmount`")
	if _, err := Refresh(ctx, location); err != nil {
		return "", err
	}
	return location.Root, workspace.RemoveMountRecord(location.Workspace)
}
