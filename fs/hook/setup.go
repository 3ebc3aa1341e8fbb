package hook

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"stet/engine/format"
	"stet/fs/agent"
	"stet/fs/client"
	"stet/fs/hook/install"
	"stet/fs/workspace"
	"stet/platform/pathutil"
	"stet/policy"
)

// installRecordDirectory has an empty file for each agent whose hook was installed in the workspace's own settings.
const installRecordDirectory = "installed-hooks"

// Setup selects the settings in which to install or uninstall an agent's hook.
type Setup struct {
	Adapter   *agent.Adapter
	Directory string // the working directory, which selects the project
	IsUser    bool   // use the user's settings for all projects, and not the project's
	Program   string // the shell word that starts stet; empty for the default
	DryRun    bool   // report the files that would change, and write nothing
}

// GetSettingsPath returns the file that Install and Uninstall edit.
func (s Setup) GetSettingsPath() (string, error) {
	if s.IsUser {
		return getUserSettingsPath(s.Adapter)
	}
	location, err := workspace.LocateRun(s.Directory)
	if err != nil {
		return "", err
	}
	return filepath.Join(getProjectDirectory(location), s.Adapter.Identity.Directory, s.Adapter.Hook.Settings.File), nil
}

// Install adds the hook to the settings at path. For a project it records that, so that [FindRemovedHooks] can tell.
func (s Setup) Install(ctx context.Context, path string) (install.Result, error) {
	installer := newInstaller(ctx, s.Adapter, s.Directory, path)
	installer.DryRun = s.DryRun
	result, err := installer.Install(cmp.Or(s.Program, getProgramWord()))
	if err != nil || s.IsUser || s.DryRun {
		return result, err
	}
	if len(result.ChangedPaths) > 0 && !isKnownToGit(ctx, path) {
		result.Notes = append(result.Notes, fmt.Sprintf("your own `git clean` would delete %s and turn the hook off; "+
			"commit the file, or use `stet hook install --user %s`", path, s.Adapter.Name))
	}
	location, err := workspace.LocateRun(s.Directory)
	if err == nil {
		err = location.Register()
	}
	if err != nil {
		return result, err
	}
	record := getInstallRecord(s.Adapter)
	record.Touch = true
	return result, client.WriteStateFiles(ctx, location, []workspace.StateFile{record})
}

// Uninstall removes the hook from the settings at path.
func (s Setup) Uninstall(ctx context.Context, path string) (install.Result, error) {
	installer := newInstaller(ctx, s.Adapter, s.Directory, path)
	installer.DryRun = s.DryRun
	result, err := installer.Uninstall()
	if err != nil || s.DryRun {
		return result, err
	}
	location, err := workspace.LocateRun(s.Directory)
	if err != nil || location.Workspace == nil {
		return result, nil //nolint:nilerr // Outside a workspace there is no state to remove.
	}
	// Without its state, a command that is still running does not put the hook back when it ends.
	removals := []workspace.StateFile{{Dir: callStateDirectory, Name: lastReportName, MaxAge: time.Nanosecond}}
	if !s.IsUser {
		removals = append(removals, getInstallRecord(s.Adapter))
	}
	return result, client.WriteStateFiles(ctx, location, removals)
}

// FindRemovedHooks returns a warning for each agent whose hook was installed in the project at location, was not
// uninstalled, and is no longer in the project's or the user's settings.
func FindRemovedHooks(location *workspace.Location) (warnings []string) {
	if location.Workspace == nil || location.IsMissing {
		return nil
	}
	for _, adapter := range agent.All() {
		if _, err := os.Stat(getInstallRecord(adapter).Path(location.Workspace)); err != nil {
			continue
		}
		paths := listSettingsPaths(adapter, getProjectDirectory(location))
		if !slices.ContainsFunc(paths, func(path string) bool { return hasHookInFile(adapter, path) }) {
			warnings = append(warnings, fmt.Sprintf("the hook for %s is off: %s was removed or changed; "+
				"run `stet hook install %[1]s`, or `stet hook uninstall %[1]s` to leave it off",
				adapter.Name, paths[0]))
		}
	}
	return warnings
}

// ListHookedAgents returns the names of the agents that call the hook in the project at location.
func ListHookedAgents(location *workspace.Location) (names []string) {
	for _, adapter := range agent.All() {
		if !location.IsMissing && len(FindHookFiles(adapter, location)) > 0 {
			names = append(names, string(adapter.Name))
		}
	}
	return names
}

// FindHookFiles returns the settings files, of the user and of the project at location, that register the hook.
func FindHookFiles(adapter *agent.Adapter, location *workspace.Location) []string {
	paths := slices.Compact(listSettingsPaths(adapter, getProjectDirectory(location)))
	return slices.DeleteFunc(paths, func(path string) bool { return !hasHookInFile(adapter, path) })
}

func getInstallRecord(adapter *agent.Adapter) workspace.StateFile {
	return workspace.StateFile{Dir: installRecordDirectory, Name: string(adapter.Name)}
}

func getProjectDirectory(location *workspace.Location) string {
	if location.Mount != nil {
		return location.Mount.Point
	}
	return location.Root
}

func getUserSettingsPath(adapter *agent.Adapter) (string, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(pathutil.Canonical(adapter.UserDirectory(home, os.Getenv)), adapter.Hook.Settings.File), nil
}

// getProgramWord returns the shell word that starts stet. The bare name also works for others who share the settings.
func getProgramWord() string {
	_, lookupError := exec.LookPath("stet")
	executable, err := os.Executable()
	if lookupError == nil || err != nil {
		return "stet"
	}
	return policy.Quote(filepath.ToSlash(executable))
}

// newInstaller returns an installer that captures settingsPath in the history of the workspace around directory.
func newInstaller(ctx context.Context, adapter *agent.Adapter, directory, settingsPath string) install.Installer {
	captureAndReplace := func(path string, replace func() error) error {
		return CaptureAndChange(ctx, directory, format.OpRenameOver, path, replace)
	}
	return install.Installer{Adapter: adapter, SettingsPath: settingsPath, CaptureAndReplace: captureAndReplace}
}

// CaptureAndChange captures the file at path in the history of the workspace around directory, and then calls change,
// which performs op on it.
func CaptureAndChange(ctx context.Context, directory string, op format.Op, path string, change func() error) error {
	if newCoverageTest(directory)(path) {
		return change()
	}
	location, err := findWorkspace(directory)
	if err != nil {
		location, err = workspace.Locate(filepath.Dir(path))
	}
	var captured []format.ObjectID
	if err == nil {
		targets := []captureTarget{{Op: op, Path: path}}
		captured, err = captureBeforeCommand(ctx, location, captureRequest{Args: os.Args}, targets)
	}
	if err != nil {
		return fmt.Errorf("capture %s before editing it: %w", path, err)
	}
	if err := change(); err != nil {
		return err
	}
	_, err = client.Call(ctx, location, confirmOperation, captured, nil)
	return err
}
