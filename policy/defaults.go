package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"stet/platform/pathutil"
	"stet/platform/toolfiles"
	"stet/policy/programs"
)

// hostEnvironment holds the inputs from which the default directories are computed.
type hostEnvironment struct {
	goos   string
	home   string
	getenv func(string) string
}

// credentialDirs lists the sealed directories in the home directory, with patterns for the files that their tools
// replace routinely.
var credentialDirs = []struct{ name, toolStatePatterns string }{
	{".ssh", "known_hosts* *.sock sockets agent cm-* cm_* control* master-* mux-*"},
	{".gnupg", "trustdb.gpg* pubring.* public-keys.d tofu.db* crls.d random_seed *.lock */*.lock .#lk* */.#lk* S.*"},
	{".aws", "sso/cache cli/cache login/cache"},
}

func (h hostEnvironment) listDefaultRoots() []Root {
	var roots []Root
	for _, dir := range credentialDirs {
		patterns := strings.Fields(dir.toolStatePatterns)
		roots = append(roots, Root{Path: filepath.Join(h.home, dir.name), Level: Sealed, ToolStatePatterns: patterns})
	}
	for _, dir := range slices.Concat(h.listAgentDirs(), joinEach(h.home, ".config .safe-trash"), h.listSystemDirs()) {
		roots = append(roots, Root{Path: dir, Level: ToolState})
	}
	return roots
}

func (h hostEnvironment) listSystemDirs() []string {
	unixDirs := strings.Fields("/usr /etc /opt /bin /sbin /lib /lib64 /boot")
	switch h.goos {
	case "windows":
		return slices.Concat(
			h.lookupDirs("APPDATA SystemRoot ProgramFiles ProgramFiles(x86) ProgramW6432 ProgramData"),
			joinEach(h.getenv("LOCALAPPDATA"), "Programs Packages Temp/claude"))
	case "darwin":
		return slices.Concat(
			unixDirs, strings.Fields("/System /Library /Applications /private/var/db"), joinEach(h.home, "Library"))
	}
	return unixDirs
}

func (h hostEnvironment) listTempDirs() []string {
	dirs := h.lookupDirs("TMPDIR TMP TEMP XDG_RUNTIME_DIR")
	if h.goos == "windows" {
		return dirs
	}
	return append(dirs, "/tmp", "/var/tmp", "/dev/shm", "/run/user", "/run/lock")
}

func (h hostEnvironment) listCacheDirs() []string {
	return slices.Concat(
		h.lookupDirs("XDG_CACHE_HOME GOCACHE GOTMPDIR npm_config_cache PIP_CACHE_DIR UV_CACHE_DIR"),
		joinEach(h.home, strings.Join(toolfiles.HomeCacheDirectories, " ")),
		joinEach(h.getenv("LOCALAPPDATA"), "npm-cache go-build pip/cache"))
}

// listAgentDirs returns the agents' default directories in the home directory.
func (h hostEnvironment) listAgentDirs() []string {
	var dirs []string
	for _, agent := range programs.Agents {
		dirs = append(dirs, joinEach(h.home, agent.Directory)...)
	}
	return dirs
}

// listAgentPaths returns every file and directory in which an agent keeps state.
func (h hostEnvironment) listAgentPaths() []string {
	return append(h.listAgentConfigDirs(), h.listAgentStatePaths()...)
}

// listAgentStatePaths returns the agents' state outside their configuration directories.
func (h hostEnvironment) listAgentStatePaths() (paths []string) {
	for _, agent := range programs.Agents {
		for _, name := range agent.StatePaths {
			paths = append(paths, filepath.Join(h.home, name))
		}
	}
	return paths
}

// listAgentConfigDirs returns listAgentDirs and the directories that the environment names in their stead.
func (h hostEnvironment) listAgentConfigDirs() []string {
	paths := h.listAgentDirs()
	for _, agent := range programs.Agents {
		paths = append(paths, h.lookupDirs(agent.DirectoryVariable)...)
		if parent := h.getenv(agent.HomeVariable); filepath.IsAbs(parent) {
			paths = append(paths, filepath.Join(parent, agent.Directory))
		}
	}
	return paths
}

// lookupDirs returns the absolute paths in the space-separated environment variables. It omits the home directory and
// the filesystem's root, either of which would classify all the user's files as temporary.
func (h hostEnvironment) lookupDirs(variables string) []string {
	var dirs []string
	for variable := range strings.FieldsSeq(variables) {
		dir := filepath.Clean(h.getenv(variable))
		if filepath.IsAbs(dir) && !pathutil.IsRoot(dir) && dir != h.home {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// joinEach joins dir to each of the space-separated names. It returns nil if dir is "".
func joinEach(dir, names string) []string {
	if dir == "" {
		return nil
	}
	paths := strings.Fields(names)
	for index, name := range paths {
		paths[index] = filepath.Join(dir, name)
	}
	return paths
}
