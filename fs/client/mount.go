package client

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"stet/fs/frontend"
	"stet/fs/rpc"
	"stet/fs/server"
	"stet/fs/workspace"
	"stet/platform"
	"stet/platform/pathutil"
	"stet/policy"
)

// selfTestTimeout bounds the wait for a new mount to answer its first requests.
const selfTestTimeout = 30 * time.Second

// MountOptions describe a mount that lasts until it is unmounted.
type MountOptions struct {
	RootFlags
	Base       string // the directory that the paths are relative to; "" for the current one
	Dir, Point string // as the user typed them; with no Point, the mount goes over Dir
	Foreground bool
	Handlers   []server.Handler // as for server.Serve; used with Foreground
	Notify     func(string)
	// Ready is called once the mount has passed its self-test.
	Ready func(*Status)
}

// Mount mounts a workspace, and returns once the mount has passed its self-test. With options.Foreground this process
// becomes the server, unless there is one, and Mount returns when the mount has ended; canceling ctx ends it.
func Mount(ctx context.Context, options MountOptions) error {
	base, err := workspace.MakeAbsolute(options.Base)
	if err != nil {
		return err
	}
	options.Base = base
	inRun := FindEnclosingRun() != nil
	if inRun && len(options.Unprotect) > 0 {
		return ErrUnprotectInRun
	}
	location, point, err := options.resolveTarget()
	if err != nil {
		return err
	}
	var localServer *server.Server
	if options.Foreground {
		localServer, err = server.Start(location.Workspace, location.Root, options.Handlers)
		if err != nil && !errors.Is(err, server.ErrAlreadyRunning) {
			return err
		}
	}
	err = options.mountAndPin(ctx, location, point, inRun)
	if localServer != nil {
		err = errors.Join(err, localServer.Wait())
	}
	return err
}

func (o *MountOptions) mountAndPin(ctx context.Context, location *workspace.Location, point string, inRun bool) error {
	if err := frontend.CheckAvailable(); err != nil && location.Mount == nil {
		return newMountError(err)
	}
	connection, storeDirs, err := Connect(ctx, location, o.Notify)
	if err != nil {
		return err
	}
	defer connection.CloseAndWait()
	rules, err := LoadSessionRules(location, storeDirs, o.RootFlags, o.Base, inRun)
	if err != nil {
		return err
	}
	ReportRetainedProtection(location, o.Notify, "")
	if location.Mount == nil {
		if err := location.CheckMountable(point); err != nil {
			return newMountError(err)
		}
	}
	mount, err := AcquireMount(ctx, connection, server.MountRequest{Point: point, Rules: rules.WithoutFlags})
	if err != nil {
		return err
	}
	if mount.Point != point {
		return fmt.Errorf("%s is already mounted at %s; use that, or run `stet unmount %s` first",
			location.Root, mount.Point, policy.Quote(mount.Point))
	}
	request := server.PinRequest{Rules: rules.WithFlags, Config: rules.Config}
	wasPinned, err := connection.Call(ctx, server.PinOp.Method, request, nil)
	if err != nil {
		return err
	}
	if wasPinned && len(o.Unprotect) > 0 {
		o.Notify("--unprotect does not change a mount that is there already; unmount it first")
	}
	location, err = workspace.LocateHistory(location.Workspace)
	if err != nil {
		return err
	}
	o.Ready(GetStatus(location))
	if !o.Foreground {
		return nil
	}
	return waitForUnmount(ctx, connection, o.Notify)
}

func newMountError(cause error) error {
	return fmt.Errorf("cannot mount: %w\n`stet run` works without a mount", cause)
}

// waitForUnmount returns when the mount has ended, or unpins it when ctx is canceled.
func waitForUnmount(ctx context.Context, connection *rpc.Connection, notify func(string)) error {
	isUnmounted, err := connection.Call(ctx, server.WatchOp.Method, true, nil)
	if isUnmounted || err != nil {
		return err
	}
	users, err := connection.Call(context.WithoutCancel(ctx), server.UnpinOp.Method, server.Empty{}, nil)
	if len(users) > 0 {
		notify(fmt.Sprintf("the mount stays until these have left it: %s", users))
	}
	return err
}

// resolveTarget validates the workspace and the mount point, and registers the workspace.
func (o *MountOptions) resolveTarget() (location *workspace.Location, point string, err error) {
	location, err = workspace.LocateExact(workspace.ResolvePath(o.Base, o.Dir))
	if err != nil {
		return nil, "", err
	}
	if err := location.CheckOutsideStore(); err != nil {
		return nil, "", err
	}
	if location.Mount != nil && location.Dir != location.Root && location.Dir != location.Mount.Point {
		return nil, "", fmt.Errorf("%s is already covered by the mount at %s", location.Dir, location.Mount.Point)
	}
	point = location.Dir
	if o.Point != "" {
		point = pathutil.Canonical(workspace.ResolvePath(o.Base, o.Point))
	}
	if location.Mount == nil || location.Mount.Point != point {
		if err := checkMountPoint(location.Root, point); err != nil {
			return nil, "", err
		}
	}
	if point != location.Root || !location.ContainsStore() { // otherwise CheckMountable has the more useful error
		if err := checkWorkingDirectory(location.Root, point); err != nil {
			return nil, "", err
		}
	}
	return location, point, location.Register()
}

// checkWorkingDirectory fails if the user's shell is inside point, where it would bypass the mount unnoticed.
func checkWorkingDirectory(root, point string) error {
	workingDirectory, _ := workspace.MakeAbsolute("")
	if workingDirectory == "" || !pathutil.IsWithin(workingDirectory, point) || GetCoverage("").Mount {
		return nil
	}
	command := "stet mount " + policy.Quote(root)
	if point != root {
		command += " " + policy.Quote(point)
	}
	return fmt.Errorf("you are inside %s, and your shell would stay underneath the mount, unprotected. "+
		"Either of these works:\ncd %s && %s && cd %s\nstet run",
		point, policy.Quote(filepath.Dir(point)), command, policy.Quote(workingDirectory))
}

func checkMountPoint(root, point string) error {
	switch {
	case !platform.CanMountOverDirectory && pathutil.Exists(point):
		return fmt.Errorf("a mount cannot go over %s here; name a directory that does not exist, or a free drive: "+
			"stet mount DIR MOUNTPOINT", point)
	case point == root:
		return nil
	case pathutil.IsWithin(point, root):
		return fmt.Errorf("the mount point %s is inside the workspace; choose one outside it", point)
	case !platform.CanMountOverDirectory:
		return nil
	}
	entries, err := os.ReadDir(point)
	if err != nil {
		return fmt.Errorf("cannot use the mount point: %w; make an empty directory there", err)
	}
	if len(entries) > 0 {
		return fmt.Errorf("the mount point %s is not empty, and the mount would hide its files; "+
			"choose an empty directory", point)
	}
	return nil
}

// AcquireMount returns once the workspace is on a mount that has passed its self-test. The mount lasts at least as
// long as connection.
func AcquireMount(ctx context.Context, connection *rpc.Connection, req server.MountRequest) (server.MountReply, error) {
	mount, err := connection.Call(ctx, server.MountOp.Method, req, nil)
	if err != nil || mount.IsVerified {
		return mount, err
	}
	if err := runSelfTest(ctx, connection, mount); err != nil {
		return mount, fmt.Errorf("the mount at %s failed its self-test: %w; `stet doctor` looks for the cause",
			mount.Point, err)
	}
	return mount, nil
}

// runSelfTest deletes the canary through the mount, and has the server verify the capture.
func runSelfTest(ctx context.Context, connection *rpc.Connection, mount server.MountReply) error {
	result := make(chan error, 1)
	go func() {
		err := workspace.CheckDevice(mount.Point, mount.Device)
		if err == nil && mount.Canary != "" {
			err = os.Remove(mount.Canary.In(mount.Point))
		}
		result <- err
	}()
	err := error(syscall.ETIMEDOUT)
	select {
	case err = <-result:
	case <-time.After(selfTestTimeout):
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	if err != nil && errno == 0 {
		return err
	}
	isMounted, err := connection.Call(ctx, server.FinishSelfTestOp.Method, errno, nil)
	if err == nil && !isMounted {
		return errors.New("the mount has ended")
	}
	return err
}

// DescribeBackingUsers returns the notice that names users, the processes underneath a mount, and their coverage.
func DescribeBackingUsers(users workspace.Processes, hasSnapshot bool) string {
	coverage := "unprotected until a background snapshot is complete or"
	if hasSnapshot {
		coverage = "covered only by a background snapshot until"
	}
	return fmt.Sprintf("underneath the mount, and %s they enter it: %s", coverage, users)
}
