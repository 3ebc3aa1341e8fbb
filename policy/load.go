package policy

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"stet/platform/pathutil"
	"stet/policy/config"
	"stet/policy/glob"
)

// LoadOptions holds the inputs of [Load].
type LoadOptions struct {
	Workspace          string // canonical
	StoreDirs          []string
	Config             config.Config
	WorkspaceLists     [][]string // the workspace's own protect lists
	Protect, Unprotect []string   // flag values, not yet expanded
	SkipFileIndex      bool       // omit [Rules.IndexSealedFiles], which is slow for a large root
}

// Load returns the rules of a session that starts now. It reads the filesystem.
func Load(options LoadOptions) (*Rules, error) {
	home, err := config.HomeDir()
	if err != nil {
		return nil, err
	}
	host := hostEnvironment{goos: runtime.GOOS, home: home, getenv: os.Getenv}
	aliases := aliasResolver{}
	rules := &Rules{
		Workspace:   options.Workspace,
		Home:        pathutil.Canonical(home),
		StartTime:   time.Now(),
		UserProtect: options.Config.Protect,
		TempDirs:    aliases.listAllAliases(host.listTempDirs()),
		CacheDirs:   aliases.listAllAliases(host.listCacheDirs()),
		AgentPaths:  aliases.listAllAliases(host.listAgentPaths()),
		aliases:     aliases,
	}
	configFile := config.UserFile(home)
	for _, path := range append(slices.Clone(options.StoreDirs), filepath.Dir(configFile), configFile) {
		rules.addRoot(Root{Path: path, Level: Sealed, Source: FromStet})
	}
	if err := rules.applyProtect(options, home); err != nil {
		return nil, err
	}
	for _, dir := range findGitDirs(options.Workspace) {
		rules.addRoot(Root{Path: dir, Level: ToolState, IsGitDir: true})
	}
	for _, root := range host.listDefaultRoots() {
		rules.addRoot(root)
	}
	rules.addRoot(Root{Path: options.Workspace, Level: Anchor})
	rules.addRoot(Root{Path: home, Level: Anchor})
	if err := rules.applyUnprotect(options, home); err != nil {
		return nil, err
	}
	if !options.SkipFileIndex {
		rules.IndexSealedFiles()
	}
	return rules, nil
}

// addRoot adds a copy of root for each alias of its path.
func (r *Rules) addRoot(root Root) {
	if root.Path == "" {
		return
	}
	root.Exists = pathutil.Exists(root.Path)
	for index, alias := range r.aliases.listAliases(root.Path) {
		// If /bin is a symlink to /usr/bin, a separate root for /usr/bin would survive --unprotect /usr.
		if index > 0 && root.Level == ToolState && !root.IsGitDir && r.isToolStateRoot(filepath.Dir(alias)) {
			continue
		}
		root.Path = alias
		root.FoldCase = pathutil.DetectFoldCase(alias)
		root.Exceptions = nil
		if root.Source == FromDefault && root.Level != Anchor {
			for _, dir := range []string{r.Workspace, r.Home} {
				if pathutil.IsWithinFold(dir, alias, root.FoldCase) {
					root.Exceptions = append(root.Exceptions, dir)
				}
			}
		}
		r.Roots = append(r.Roots, root)
	}
}

func (r *Rules) isToolStateRoot(path string) bool {
	return slices.ContainsFunc(r.Roots, func(root Root) bool { return root.Level == ToolState && root.Path == path })
}

// applyProtect adds the roots of the --protect flags and the protect lists.
func (r *Rules) applyProtect(options LoadOptions, home string) error {
	for _, input := range options.Protect {
		paths, err := expandPath(input, ".", home)
		if err != nil {
			return fmt.Errorf("--protect %s: %w", Quote(input), err)
		}
		if _, err := os.Lstat(paths[0]); err != nil {
			return fmt.Errorf("--protect %s: %w; name a file or directory that exists", Quote(input), err)
		}
		for _, path := range paths {
			r.addRoot(Root{Path: path, Level: Sealed, Source: FromFlag})
		}
	}
	globOptions := glob.Options{
		FoldCase: pathutil.DetectFoldCase(options.Workspace),
		MapPath:  func(path string) string { return path },
	}
	lists := append([][]string{options.Config.Protect}, options.WorkspaceLists...)
	return r.addProtectLists(lists, globOptions, r.aliases.listAliases)
}

// findGitDirs returns the workspace's .git and, for a worktree or submodule, the repository that it refers to.
func findGitDirs(workspace string) []string {
	dotGit := filepath.Join(workspace, ".git")
	if workspace == "" || !pathutil.Exists(dotGit) {
		return nil
	}
	gitDir := readGitReference(dotGit, "gitdir: ")
	if gitDir == "" {
		return []string{dotGit}
	}
	if commonDir := readGitReference(filepath.Join(gitDir, "commondir"), ""); commonDir != "" {
		gitDir = commonDir
	}
	return []string{dotGit, gitDir}
}

// readGitReference returns the canonical form of the path that follows prefix in file, or "" if there is none.
func readGitReference(file, prefix string) string {
	text, _ := config.ReadText(file)
	target, hasPrefix := strings.CutPrefix(strings.TrimSpace(string(text)), prefix)
	if !hasPrefix || target == "" {
		return ""
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(file), target)
	}
	return pathutil.Canonical(target)
}
