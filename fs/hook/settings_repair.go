package hook

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"stet/engine/format"
	"stet/fs/agent"
	"stet/fs/hook/install"
	"stet/fs/workspace"
	"stet/platform/pathutil"
)

// settingsSnapshot is a settings file that registers the hook, as it is before a command. A command such as
// `git clean` may remove it. The agent still calls the hook after that command, but then drops it.
type settingsSnapshot struct {
	Path    format.Text `json:"path"`
	Content []byte      `json:"content"`
	Mode    os.FileMode `json:"mode"`
}

// listSettingsPaths returns the files in which the user's settings, or those of projectDirectories, may register hooks.
func listSettingsPaths(adapter *agent.Adapter, projectDirectories ...string) (paths []string) {
	settings := adapter.Hook.Settings
	for _, directory := range slices.Compact(projectDirectories) {
		for _, name := range []string{settings.File, settings.LocalFile} {
			if name != "" {
				paths = append(paths, filepath.Join(pathutil.Canonical(directory), adapter.Identity.Directory, name))
			}
		}
	}
	if path, err := getUserSettingsPath(adapter); err == nil {
		paths = append(paths, path)
	}
	return paths
}

func hasHookInFile(adapter *agent.Adapter, path string) bool {
	content, err := os.ReadFile(path)
	return err == nil && install.HasHook(adapter, string(content))
}

func snapshotSettings(
	adapter *agent.Adapter, location *workspace.Location, directory string,
) (snapshots []settingsSnapshot) {
	projectDirectories := []string{getProjectDirectory(location), directory}
	if project := os.Getenv(adapter.Hook.ProjectVariable); project != "" {
		projectDirectories = []string{project}
	}
	for _, path := range listSettingsPaths(adapter, projectDirectories...) {
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		content, err := os.ReadFile(path)
		if err == nil && install.HasHook(adapter, string(content)) {
			snapshots = append(snapshots, settingsSnapshot{format.Text(path), content, info.Mode().Perm()})
		}
	}
	return snapshots
}

// repairSettings registers the hook again if none of the files in snapshots still does. It returns a notice, or "".
func repairSettings(
	ctx context.Context, adapter *agent.Adapter, location *workspace.Location, snapshots []settingsSnapshot,
) string {
	isRegistered := func(s settingsSnapshot) bool { return hasHookInFile(adapter, string(s.Path)) }
	if len(snapshots) == 0 || slices.ContainsFunc(snapshots, isRegistered) {
		return ""
	}
	notice := "stet: this command removed stet's hook from " + quoteText(string(snapshots[0].Path))
	path, err := registerHookAgain(ctx, adapter, location, snapshots[0])
	if err != nil {
		return fmt.Sprintf("%s, and stet cannot restore it: %s. Protection is off once %s reloads its settings. "+
			"The user can restore it with `stet hook install --user %[3]s`.", notice, quoteError(err), adapter.Name)
	}
	return notice + ". stet has restored it in " + quoteText(path) + ", so protection is still on."
}

// registerHookAgain restores the file of snapshot, or adds the hook to what has replaced it, and returns its path.
func registerHookAgain(
	ctx context.Context, adapter *agent.Adapter, location *workspace.Location, snapshot settingsSnapshot,
) (string, error) {
	original := string(snapshot.Path)
	path, localFile := original, adapter.Hook.Settings.LocalFile
	if _, err := os.Stat(filepath.Dir(filepath.Dir(path))); err != nil {
		return "", err
	}
	// Writing a file that git has stashed or switched away would make `git stash pop` or the switch back fail.
	if localFile != "" && isKnownToGit(ctx, path) {
		path = filepath.Join(filepath.Dir(path), localFile)
	}
	if isKnownToGit(ctx, path) {
		return "", errors.New("a commit or a stash has the file, and would conflict with a new one")
	}
	// The command may have run in a sandbox, and must not choose where the hook writes.
	if pathutil.Canonical(path) != path {
		return "", errors.New("the path leads through a symlink")
	}
	if _, err := os.Lstat(path); path == original && errors.Is(err, os.ErrNotExist) {
		return path, install.WriteFile(path, snapshot.Content, snapshot.Mode)
	}
	_, err := newInstaller(ctx, adapter, location.Root, path).AddHook(getProgramWord())
	return path, err
}

const gitTimeout = 10 * time.Second

// isKnownToGit reports whether any commit or stash contains the file at path, which is in an agent's directory.
func isKnownToGit(ctx context.Context, path string) bool {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, "git", "--literal-pathspecs", "rev-list", "--all", "--full-history",
		"--max-count=1", "--", filepath.Join(filepath.Base(filepath.Dir(path)), filepath.Base(path)))
	command.Dir = filepath.Dir(filepath.Dir(path))
	output, _ := command.Output() // it fails outside a repository
	return len(output) > 0
}
