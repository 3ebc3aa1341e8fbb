package agent

import (
	"strings"

	"stet/policy/programs"
)

var claude = &Adapter{
	Name:            Claude,
	Identity:        programs.Claude,
	Hook:            claudeHook,
	Launch:          claudeLaunch,
	SandboxPrograms: []string{"bwrap"},
	unwrapCommand:   unwrapClaudeCommand,
	Files: Files{
		Generated: []string{
			"{backups,cache,debug,file-history,paste-cache,plans,plugins,session-env,sessions,shell-snapshots,todos}",
			"{daemon,jobs,local,tasks,versions}", "projects/*/????????-????-*",
		},
		Authored: []string{"{output-styles,routines,workflows}"},
		Scaffolding: []string{
			"**/.claude", "**/.claude/.cc-writes", "**/.claude-sandbox-noreplace",
			"**/.config{,/anthropic,/git,/git/ignore}",
			"**/.git/{NOTES_MERGE_WORKTREE,config.worktree,glab-cli,lfs,lfs/tmp,remotes,worktrees}",
			"**/.git/objects/info/{alternates,commit-graphs}",
		},
		Temporary: []string{"**/{claude,claude-*,cc-*,srt-*,node-compile-cache}"},
		Wrapper: []string{
			"**/shell-snapshots", "**/claude-*/cwd-*", "**/claude-*-cwd", "**/claude-*/*/*/tasks/*.output",
			"**/claude-host-*", "**/claude-*.sock",
		},
	},
}

// unwrapClaudeCommand reads a script of the form "SETUP && eval 'COMMAND' && pwd -P >| FILE".
func unwrapClaudeCommand(script string) (string, bool) {
	if !strings.Contains(script, "&& pwd -P >") {
		return "", false
	}
	arguments := findLastCall(script, "eval")
	if len(arguments) == 0 {
		return "", false
	}
	// To close standard input, the agent quotes a redirection as further arguments.
	return strings.TrimSuffix(strings.Join(arguments, " "), " < /dev/null"), true
}
