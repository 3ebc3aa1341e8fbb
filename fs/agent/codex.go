package agent

import (
	"strings"

	"stet/policy/programs"
)

var codex = &Adapter{
	Name:            Codex,
	Identity:        programs.Codex,
	Hook:            codexHook,
	Launch:          codexLaunch,
	SandboxPrograms: []string{"codex-linux-sandbox", "bwrap"},
	unwrapCommand:   unwrapCodexCommand,
	Files: Files{
		Generated: []string{
			"{.tmp,tmp,cache,log,packages,plugins,sessions,shell_snapshots,vendor_imports}", "skills/.system",
		},
		Temporary: []string{"**/{codex,codex-*}"},
		Wrapper:   []string{"**/shell_snapshots"},
	},
}

// unwrapCodexCommand reads a script that loads a snapshot of the environment and ends in "exec SHELL -c 'COMMAND'".
func unwrapCodexCommand(script string) (string, bool) {
	if !strings.Contains(script, "/shell_snapshots/") {
		return "", false
	}
	command := getShellScript(findLastCall(script, "exec"))
	return command, command != ""
}
