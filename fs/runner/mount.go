package runner

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"stet/fs/client"
	"stet/fs/frontend"
	"stet/fs/rpc"
	"stet/fs/server"
	"stet/fs/workspace"
	"stet/platform"
	"stet/platform/pathutil"
	"stet/policy"
)

var errComposeProject = errors.New("this is a Compose project, and Docker could not enter the mount " +
	"without user_allow_other in /etc/fuse.conf")

// startMountCheck runs checkMountable while the server starts. wait returns the result.
func (r *runner) startMountCheck() (wait func() error) {
	result := make(chan error, 1)
	initial := *r.location
	go func() { result <- r.checkMountable(&initial) }()
	return func() error {
		err := <-result
		if r.location.Mount != initial.Mount { // the server has cleared a dead mount
			return r.checkMountable(r.location)
		}
		return err
	}
}

// checkMountable returns why the run should not create a mount, or nil. It sets r.isOnlyUser.
func (r *runner) checkMountable(location *workspace.Location) error {
	if r.options.NoMount || location.Mount != nil {
		return nil
	}
	users, err := location.InspectMountPoint(location.RunMountPoint())
	if err != nil {
		return err
	}
	r.isOnlyUser = len(users.ExcludeRelated(platform.PID(os.Getpid()))) == 0
	// This mount would be safe, but Docker could not use it.
	if r.isGuardEnabled() && isComposeProject(location) && !frontend.CanAllowOther() {
		return errComposeProject
	}
	return nil
}

func isComposeProject(location *workspace.Location) bool {
	directories := []string{
		location.Root, location.Dir,
		filepath.Join(location.Root, "docker"), filepath.Join(location.Root, ".devcontainer"),
	}
	for _, directory := range directories {
		for _, name := range []string{"compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"} {
			if pathutil.Exists(filepath.Join(directory, name)) {
				return true
			}
		}
	}
	return false
}

// acquireMount points spec at the workspace's mount, or else sets r.mountErr. An existing mount is always
// used; a new one is created only if checkErr, the result of checkMountable, is nil.
func (r *runner) acquireMount(
	ctx context.Context, connection *rpc.Connection, rules *policy.Rules, checkErr error, spec *launchSpec,
) (isMounted bool, err error) {
	location := r.location
	if r.options.NoMount || checkErr != nil {
		// Another run may have mounted since the workspace was located.
		state, err := connection.Call(ctx, rpc.StateMethod, true, nil)
		if err != nil || state.Point == "" {
			r.mountErr = checkErr
			return false, err
		}
	}
	request := server.MountRequest{Point: location.RunMountPoint(), Rules: rules}
	mount, err := client.AcquireMount(ctx, connection, request)
	if errors.Is(err, rpc.ErrServerDied) {
		return false, err
	}
	if err != nil {
		r.mountErr = err
		return false, nil //nolint:nilerr // Another layer covers the workspace.
	}
	spec.Dir = location.Path(location.Dir).In(mount.Point)
	spec.Device = mount.Device
	if mount.Point != location.Root && !pathutil.IsWithin(location.Dir, mount.Point) {
		r.options.Notify("running in the workspace's view at " + mount.Point)
	}
	return true, nil
}
