package agent

import (
	"regexp"

	"stet/policy/programs"
)

var gemini = &Adapter{
	Name:               Gemini,
	Identity:           programs.Gemini,
	Hook:               geminiHook,
	Launch:             geminiLaunch,
	NeedsInstalledHook: true,
	SandboxPrograms:    []string{"bwrap"},
	editScript:         `tee -- "$@" > /dev/null`,
	unwrapCommand:      unwrapGeminiCommand,
	Files: Files{
		Generated: []string{"{history,tmp}"},
		Authored:  []string{"{extensions,policies}"},
		Temporary: []string{"**/{gemini,gemini-*,node-compile-cache}"},
		Wrapper:   []string{"**/gemini-shell-*"},
	},
}

// geminiWrapper matches the script around a command, with and without the subshell that lists background jobs.
var geminiWrapper = regexp.MustCompile(
	`(?s)^shopt -u promptvars [a-z ]+; (?:_bgpids_file=[^\n]*\n\(\n *trap [^\n]*\n(.*)\n\)\n__code=.*|(.*))$`)

func unwrapGeminiCommand(script string) (string, bool) {
	match := geminiWrapper.FindStringSubmatch(script)
	if match == nil {
		return "", false
	}
	return match[1] + match[2], true
}
