package policy

import (
	"path/filepath"
	"slices"

	"stet/platform"
	"stet/platform/pathutil"
	"stet/policy/programs"
)

// AgentRelativePath returns path, slash-separated and relative to the agent directory that contains it, and whether one
// does. For an agent's state file, or a backup or temporary copy beside it, the relative path is empty.
func (r *Rules) AgentRelativePath(path string) (string, bool) {
	if r == nil {
		return "", false
	}
	for _, agentPath := range r.AgentPaths {
		if pathutil.IsWithin(r.Workspace, agentPath) && pathutil.IsWithin(path, r.Workspace) {
			continue
		}
		if len(path) > len(agentPath) && path[len(agentPath)] == '.' && path[:len(agentPath)] == agentPath {
			return "", true
		}
		if relativePath, ok := pathutil.Relative(path, agentPath, pathutil.DefaultFoldCase); ok {
			return filepath.ToSlash(relativePath), true
		}
	}
	return "", false
}

// IsAgentMaintenance reports whether an operation on an agent's state comes from the agent or one of its helpers, as
// opposed to a command that the agent runs for the user. For a removal, query.ID must be set.
func (r *Rules) IsAgentMaintenance(query Query) bool {
	lineage := query.Caller.Lineage()
	isRemoval := query.Operation == Unlink || query.Operation == Rmdir
	agentIndex := slices.IndexFunc(lineage, func(p platform.Process) bool { return programs.Parse(&p).IsAgent() })
	switch {
	case len(lineage) == 0, agentIndex == 0:
		return true
	case agentIndex > 0 && lineage[0].Group == lineage[agentIndex].Group && isStartedByTool(lineage):
		return true // a tool call has its own process group
	case agentIndex > 0:
		return !isRemoval && !r.IsGeneralPurpose(lineage)
	}
	// The caller may be an unknown agent, whose lock files must not be restored.
	return (!isRemoval || query.ID.Birth > r.StartTime.UnixNano()) && !r.IsGeneralPurpose(lineage)
}
