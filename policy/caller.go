package policy

import (
	"path/filepath"
	"strings"

	"stet/platform"
	"stet/platform/pathutil"
	"stet/policy/programs"
)

// IsGeneralPurpose reports whether lineage[0] operates on arbitrary files, as rm, cp and inline code do.
func (r *Rules) IsGeneralPurpose(lineage []platform.Process) bool {
	if len(lineage) > 0 && programs.IsCreationUtility(programs.Parse(&lineage[0]).Name) {
		return !isStartedByTool(lineage)
	}
	return r.isGeneralPurposeRemover(lineage)
}

// isGeneralPurposeRemover reports whether lineage[0] is a program that may not remove tool state. An unknown caller
// could be git, so its removals are allowed and captured.
func (r *Rules) isGeneralPurposeRemover(lineage []platform.Process) bool {
	if r == nil || len(lineage) == 0 {
		return false
	}
	program := programs.Parse(&lineage[0])
	isGeneralPurpose := programs.IsRemovalUtility(program.Tool) || programs.IsTestRunner(program.Tool) ||
		program.IsInterpreted() && (program.Script == "" || r.isAdHocScript(program.Script, lineage))
	return isGeneralPurpose && !isStartedByTool(lineage)
}

// isAdHocScript reports whether script is in the workspace or a temporary directory, or is a pipe.
func (r *Rules) isAdHocScript(script string, lineage []platform.Process) bool {
	isAdHoc := func(path string) bool {
		return pathutil.IsWithin(path, r.Workspace) || r.isTemporary(path) ||
			strings.HasPrefix(path, "/dev/") || strings.HasPrefix(path, "/proc/")
	}
	if filepath.IsAbs(script) {
		return isAdHoc(filepath.Clean(script))
	}
	// The script may have changed its working directory, so its parent's is also checked.
	for _, process := range lineage[:min(2, len(lineage))] {
		if process.Cwd == "" || isAdHoc(filepath.Join(process.Cwd, script)) {
			return true
		}
	}
	return false
}

// isStartedByTool reports whether lineage[0] is an agent, or is or descends from git or a package manager. The search
// stops at an agent, so the agent's own ancestors do not exempt its commands.
func isStartedByTool(lineage []platform.Process) bool {
	for index := range lineage {
		program := programs.Parse(&lineage[index])
		if program.IsAgent() {
			return index == 0
		}
		if program.IsGit() || program.IsManagingPackages() {
			return true
		}
	}
	return false
}

func isGitCaller(caller Caller) bool {
	if caller == nil {
		return false
	}
	lineage := caller.Lineage()
	return len(lineage) > 0 && programs.Parse(&lineage[0]).IsGit()
}
