package agent

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"stet/platform"
	"stet/policy"
)

// Files holds patterns that tell an agent's own files from the user's. A pattern also matches all below what it names.
type Files struct {
	// Generated, relative to the agent's directory, is state even where Authored matches.
	Generated []string
	// Authored, relative to the agent's directory, is what the user wrote. Anything else there is state.
	Authored []string
	// Scaffolding is what the agent creates for its own use outside its directory. These patterns match a path exactly.
	Scaffolding []string
	// Temporary is what the agent keeps in a temporary directory.
	Temporary []string
	// Wrapper is what the shell around a tool call writes for the agent.
	Wrapper []string
}

// authoredByAnyAgent is what users write in the directory of any agent, with or without an adapter.
var authoredByAnyAgent = []string{
	"{agents,commands,hooks,prompts,rules,skills,worktrees}", "{settings,settings.local,hooks,mcp,keybindings}.json*",
	"**/*.{md,mdc,txt,toml,yaml,yml,sh,py,js,mjs,ts,ps1}{,.*}", ".{env,git,gitignore}",
}

// maxPlaceholders bounds the placeholders that a StateClassifier remembers.
const maxPlaceholders = 4096

// Change is one act on one path.
type Change struct {
	Act        policy.Operation
	Path       string // slash-separated; relative to the workspace unless Outside is set
	Outside    bool
	Caller     policy.Caller
	CallerKind ProcessKind
	Stat       func() *platform.Stat // returns the file now at Path, or nil
}

// StateClassifier tells agents' own state from other changes in one session. The zero value is ready for use,
// also by several goroutines.
type StateClassifier struct {
	mu           sync.Mutex
	placeholders map[string]struct{} // the paths that a sandbox has created to mount over
}

// IsOwnState reports whether change belongs to an agent's own state, which is never a loss.
func (c *StateClassifier) IsOwnState(rules *policy.Rules, change Change) bool {
	if c.isPlaceholder(change) {
		return true
	}
	byAgent := change.CallerKind != KindOther
	if byAgent && change.Act == policy.Create && matchesAnyAdapter(change.Path, getScaffolding, matchExactly) {
		return true
	}
	if !change.Outside {
		return false
	}
	nativePath := filepath.FromSlash(change.Path)
	if relativePath, ok := rules.AgentRelativePath(nativePath); ok {
		return isStateInAgentDirectory(rules, change, relativePath)
	}
	if !rules.IsScratch(nativePath) {
		return false
	}
	return matchesAnyAdapter(change.Path, getWrapper, matchTree) ||
		byAgent && matchesAnyAdapter(change.Path, getTemporary, matchTree)
}

func isStateInAgentDirectory(rules *policy.Rules, change Change, relativePath string) bool {
	authored := matchTree(authoredByAnyAgent, relativePath) || matchesAnyAdapter(relativePath, getAuthored, matchTree)
	if authored && !matchesAnyAdapter(relativePath, getGenerated, matchTree) {
		// An agent creates the top-level directories for instructions and skills at start-up.
		return change.Act == policy.Create && change.CallerKind == KindAgent && !strings.ContainsAny(relativePath, "/.")
	}
	query := policy.Query{Operation: change.Act, Path: filepath.FromSlash(change.Path), Caller: change.Caller}
	if change.Act != policy.Unlink && change.Act != policy.Rmdir {
		return matchesAnyAdapter(change.Path, getWrapper, matchTree) || rules.IsAgentMaintenance(query)
	}
	if st := change.Stat(); st != nil {
		query.ID = st.ID
	}
	return rules.IsAgentMaintenance(query)
}

// isPlaceholder reports whether change creates or removes an empty mount point of an agent's sandbox.
func (c *StateClassifier) isPlaceholder(change Change) bool {
	switch change.Act {
	case policy.Create:
		return c.trackCreation(change)
	case policy.Unlink, policy.Rmdir:
		c.mu.Lock()
		_, tracked := c.placeholders[change.Path]
		c.mu.Unlock()
		if !tracked && change.CallerKind == KindOther {
			return false
		}
		st := change.Stat()
		if st == nil || st.Kind() == platform.KindDir {
			return tracked || change.CallerKind == KindSandbox // concurrent sandboxes share those in /tmp
		}
		// An agent also removes the read-only placeholders that an interrupted session left behind.
		return st.Kind() == platform.KindFile && st.Size == 0 && (tracked || st.Mode&0o222 == 0)
	default:
		return false
	}
}

// trackCreation records whether the new file at change.Path is a placeholder, and returns that.
func (c *StateClassifier) trackCreation(change Change) bool {
	isPlaceholder := false
	if change.CallerKind == KindSandbox {
		agentIndex, _ := findAgent(change.Caller.Lineage())
		isPlaceholder = agentIndex >= 0
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !isPlaceholder {
		delete(c.placeholders, change.Path)
		return false
	}
	if c.placeholders == nil || len(c.placeholders) >= maxPlaceholders {
		c.placeholders = map[string]struct{}{}
	}
	c.placeholders[change.Path] = struct{}{}
	return true
}

func getGenerated(f *Files) []string   { return f.Generated }
func getAuthored(f *Files) []string    { return f.Authored }
func getScaffolding(f *Files) []string { return f.Scaffolding }
func getTemporary(f *Files) []string   { return f.Temporary }
func getWrapper(f *Files) []string     { return f.Wrapper }

// matchesAnyAdapter tries every adapter's patterns, since an environment variable can put any agent in any directory.
func matchesAnyAdapter(name string, getPatterns func(*Files) []string, match func([]string, string) bool) bool {
	return slices.ContainsFunc(All(), func(a *Adapter) bool { return match(getPatterns(&a.Files), name) })
}

func matchExactly(patterns []string, name string) bool {
	name = strings.TrimPrefix(name, "/")
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return doublestar.MatchUnvalidated(pattern, name)
	})
}

// matchTree reports whether a pattern matches name or one of its ancestors.
func matchTree(patterns []string, name string) bool {
	for name = strings.TrimPrefix(name, "/"); len(patterns) > 0 && name != "" && name != "."; name = path.Dir(name) {
		if matchExactly(patterns, name) {
			return true
		}
	}
	return false
}
