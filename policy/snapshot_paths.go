package policy

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"stet/platform/pathutil"
	"stet/policy/config"
)

// The names that snapshots cover outside the workspace, by the directory that contains them.
const (
	zshStartupNames  = ".zshenv .zprofile .zshrc .zlogin .zlogout"
	homeStartupNames = `.profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases
		.gitconfig .gitignore_global`
	configNames     = "git/config git/ignore git/attributes fish/config.fish fish/conf.d fish/functions"
	powerShellNames = "profile.ps1 Microsoft.PowerShell_profile.ps1"
	agentNames      = `settings.json settings.local.json hooks.json mcp.json keybindings.json cli-config.json
		config.toml CLAUDE.md AGENTS.md AGENTS.override.md GEMINI.md
		agents commands hooks output-styles policies prompts rules skills`
)

// ListSnapshotPaths returns the canonical paths that snapshots cover besides workspace: the start-up files of shells
// and git, the agents' settings, instructions and skills, and the paths in settings. A symlink comes with its target.
// The paths need not exist.
func ListSnapshotPaths(settings config.Config, workspace string) ([]string, error) {
	home, err := config.HomeDir()
	if err != nil {
		return nil, err
	}
	paths := hostEnvironment{goos: runtime.GOOS, home: home, getenv: os.Getenv}.listStartupPaths()
	for _, input := range settings.Snapshot {
		expanded, err := expandPath(input, workspace, home)
		if err != nil {
			return nil, fmt.Errorf("%s: snapshot %q: %w", config.UserFile(home), input, err)
		}
		paths = append(paths, expanded...)
	}
	var canonicalPaths []string
	var parent, canonicalParent string // neighbors mostly share them
	hasParent := false
	for _, path := range paths {
		if filepath.Dir(path) != parent {
			parent = filepath.Dir(path)
			canonicalParent, hasParent = pathutil.Canonical(parent), pathutil.Exists(parent)
		}
		canonicalPaths = append(canonicalPaths, filepath.Join(canonicalParent, filepath.Base(path)))
		if hasParent && isSymlink(path) {
			canonicalPaths = append(canonicalPaths, pathutil.Canonical(path))
		}
	}
	slices.Sort(canonicalPaths)
	isInWorkspace := func(path string) bool { return pathutil.IsWithin(path, workspace) }
	return slices.DeleteFunc(slices.Compact(canonicalPaths), isInWorkspace), nil
}

func isSymlink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

// listStartupPaths includes the paths in directories that do not exist yet, so that a scan records their creation.
func (h hostEnvironment) listStartupPaths() []string {
	paths := joinEach(h.home, homeStartupNames)
	addNames := func(names string, directories ...string) {
		for _, directory := range directories {
			paths = append(paths, joinEach(directory, names)...)
		}
	}
	addNames(zshStartupNames, append(h.lookupDirs("ZDOTDIR"), h.home)...)
	addNames(configNames, append(h.lookupDirs("XDG_CONFIG_HOME"), filepath.Join(h.home, ".config"))...)
	addNames(powerShellNames,
		joinEach(h.home, "Documents/PowerShell Documents/WindowsPowerShell .config/powershell")...)
	addNames(agentNames, h.listAgentConfigDirs()...)
	addNames(agentNames, slices.DeleteFunc(h.listAgentStatePaths(), func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || !info.IsDir()
	})...)
	return paths
}
