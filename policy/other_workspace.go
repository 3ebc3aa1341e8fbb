package policy

import (
	"path/filepath"

	"stet/platform/pathutil"
	"stet/policy/config"
	"stet/policy/glob"
)

// OtherWorkspace describes a workspace that a session reaches into.
type OtherWorkspace struct {
	Root string // canonical
	// RecordDirectory is the workspace's directory in the store, or "" if it has no history.
	RecordDirectory string
	// MapPath returns the path through which a file can be read without entering the caller's own mount.
	MapPath func(path string) string
}

// LoadOtherWorkspace returns the rules of other that bind the session that has r: its protect entries, its
// configuration file and its .git. If the configuration is invalid, the whole workspace is sealed.
func (r *Rules) LoadOtherWorkspace(other OtherWorkspace) *Rules {
	rules := &Rules{Workspace: other.Root, Home: r.Home, StartTime: r.StartTime, TempDirs: r.TempDirs,
		aliases: aliasResolver{}}
	mappedRoot := other.MapPath(other.Root)
	options := glob.Options{FoldCase: pathutil.DetectFoldCase(mappedRoot), MapPath: func(path string) string {
		if !pathutil.IsWithin(path, other.Root) && !pathutil.IsWithin(other.Root, path) {
			return "" // these rules are consulted only for paths in other.Root
		}
		return other.MapPath(path)
	}}
	listAliases := func(path string) []string {
		if options.MapPath(path) != path {
			return []string{path}
		}
		return rules.aliases.listAliases(path)
	}
	record, err := config.ReadRecord(other.RecordDirectory).Update(mappedRoot, nil)
	lists := record.Lists()
	if len(lists) > 0 {
		// The record cannot tell this session's change to the file from the user's.
		lists = append(lists, []string{"./" + config.WorkspaceFile})
	}
	// A run in the home directory must not make a pattern such as *.db apply to every project.
	if !pathutil.IsWithin(r.Home, other.Root) {
		lists = append(lists, r.UserProtect)
	}
	if err == nil {
		err = rules.addProtectLists(lists, options, listAliases)
	}
	if err != nil {
		rules.SortedRoots = nil
		rules.Roots = []Root{
			{Path: other.Root, Level: Sealed, Source: FromConfig, Exists: true, LoadError: err.Error()},
		}
	}
	gitDirectory := filepath.Join(other.Root, ".git")
	if pathutil.Exists(other.MapPath(gitDirectory)) {
		root := Root{Path: gitDirectory, Level: ToolState, IsGitDir: true, Exists: true, FoldCase: options.FoldCase}
		rules.Roots = append(rules.Roots, root)
	}
	rules.removeDefaultRoots(r.Unprotected)
	return rules
}
