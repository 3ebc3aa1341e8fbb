package intercept

import (
	"os"
	"path/filepath"
	"slices"
	"sync"

	"stet/engine/format"
	"stet/engine/journal"
	"stet/engine/store"
	"stet/platform"
	"stet/policy"
	"stet/policy/config"
)

// maxCachedDirectories bounds the directory cache, which is cleared when it is full.
const maxCachedDirectories = 8192

// otherWorkspaces finds the workspaces, other than a run's own, whose rules apply to it: those with a history or a
// configuration file. A cache hit costs one map lookup. The zero value is ready to use.
type otherWorkspaces struct {
	mutex       sync.Mutex // guards the fields below; it is never held during I/O
	byDirectory map[string][]*policy.Rules
	byRoot      map[workspaceKey]func() *policy.Rules
	histories   func() []*store.Workspace
}

// workspaceKey includes the path, so that a renamed workspace's rules are loaded again.
type workspaceKey struct {
	path string
	id   platform.FileID
}

// findRules returns the rules of each other workspace that contains directory, an absolute path.
func (o *otherWorkspaces) findRules(writer *journal.Writer, own *policy.Rules, directory string) []*policy.Rules {
	o.mutex.Lock()
	rules, isCached := o.byDirectory[directory]
	o.mutex.Unlock()
	if isCached {
		return rules
	}
	parent := filepath.Dir(directory)
	if parent != directory {
		rules = o.findRules(writer, own, parent)
	}
	loadRules := o.detectWorkspace(writer, own, directory)
	if loadRules != nil {
		rules = append(slices.Clip(rules), loadRules())
	}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.byDirectory == nil || len(o.byDirectory) >= maxCachedDirectories {
		o.byDirectory = map[string][]*policy.Rules{}
	}
	o.byDirectory[directory] = rules
	return rules
}

// clearDirectoryCache precedes the rename of a directory, which may move a workspace to a cached path.
func (o *otherWorkspaces) clearDirectoryCache() {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.byDirectory = nil
}

// detectWorkspace returns the loader of directory's rules, or nil if directory is not another workspace's root.
func (o *otherWorkspaces) detectWorkspace(
	writer *journal.Writer, own *policy.Rules, directory string,
) func() *policy.Rules {
	tree := writer.Tree
	if directory == tree.Root {
		return nil
	}
	mapPath := func(path string) string { return bypassMount(tree, path) }
	other := policy.OtherWorkspace{Root: directory, MapPath: mapPath}
	stat, err := platform.StatPath(other.MapPath(directory))
	// A run can remove a directory that it created, such as its own clone of a project.
	if err != nil || stat.ID.Birth > own.StartTime.UnixNano() {
		return nil
	}
	for _, history := range o.listHistories(writer.Workspace.Home) {
		if history.ID != writer.Workspace.ID && history.IsHistoryOf(directory, stat.ID) {
			other.RecordDirectory = history.Dir()
		}
	}
	key := workspaceKey{directory, stat.ID}
	_, configErr := os.Lstat(other.MapPath(filepath.Join(directory, config.WorkspaceFile)))
	isWorkspace := other.RecordDirectory != "" || configErr == nil
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if isWorkspace && o.byRoot[key] == nil {
		if o.byRoot == nil {
			o.byRoot = map[workspaceKey]func() *policy.Rules{}
		}
		o.byRoot[key] = sync.OnceValue(func() *policy.Rules { return own.LoadOtherWorkspace(other) })
	}
	return o.byRoot[key]
}

// listHistories reads the store's registry once.
func (o *otherWorkspaces) listHistories(home string) []*store.Workspace {
	o.mutex.Lock()
	if o.histories == nil {
		o.histories = sync.OnceValue(func() []*store.Workspace {
			histories, _ := store.ListWorkspaces(home) // an unreadable one is still found by its configuration file
			return histories
		})
	}
	histories := o.histories
	o.mutex.Unlock()
	return histories()
}

// bypassMount returns a path to the same file as path that does not lead through the server's own mount.
func bypassMount(tree *store.Tree, path string) string {
	recorded := format.PathOf(tree.Root, path)
	if recorded.IsExternal() {
		return path
	}
	return tree.Backing.ShortPath(filepath.FromSlash(string(recorded)))
}
