package agent

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"stet/platform"
	"stet/policy"
	"stet/policy/programs"
)

// ToolCall is a shell command that an agent runs.
type ToolCall struct {
	PID     platform.PID // of the outermost process that runs it
	Name    string       // the kernel's name for that process
	Command string       // as the agent wrote it, without the agent's wrapper
	// IsEdit is set if the command is the agent's own helper that writes a file for an edit tool.
	IsEdit bool
}

// FindToolCall returns the tool call that lineage[0] works for, or nil. The lineage lists a process and its ancestors.
func FindToolCall(lineage []platform.Process) *ToolCall {
	agentIndex, adapter := findAgent(lineage)
	// A child in the agent's own process group, such as an MCP server, shares its transaction with the agent's edits.
	if agentIndex <= 0 || lineage[0].Group == lineage[agentIndex].Group {
		return nil
	}
	descendants := lineage[:agentIndex]
	for _, process := range slices.Backward(descendants) {
		if command, ok := adapter.unwrap(getShellScript(process.Args)); ok {
			return &ToolCall{PID: process.PID, Name: process.Name, Command: command}
		}
	}
	// Without a wrapper the script is the command. A shell that has executed its last command is gone from the lineage.
	for _, process := range slices.Backward(descendants) {
		if script := getShellScript(process.Args); script != "" {
			return &ToolCall{PID: process.PID, Name: process.Name, Command: script}
		}
		if Classify(&process) == KindOther && len(process.Args) > 0 {
			return &ToolCall{
				PID: process.PID, Name: process.Name, Command: quoteArguments(process.Args),
				IsEdit: slices.ContainsFunc(descendants, adapter.isEditHelper),
			}
		}
	}
	return nil
}

// IsWrapper reports whether process is a shell that an agent started to run command, or a subshell of it.
func IsWrapper(process *platform.Process, command string) bool {
	script := getShellScript(process.Args)
	if script == "" || script == command {
		return script != ""
	}
	return slices.ContainsFunc(All(), func(adapter *Adapter) bool {
		unwrapped, ok := adapter.unwrap(script)
		return ok && unwrapped == command
	})
}

// isEditHelper reports whether process runs a's editScript, or is the sandbox around it.
func (a *Adapter) isEditHelper(process platform.Process) bool {
	return a.editScript != "" && slices.Contains(process.Args, a.editScript)
}

func (a *Adapter) unwrap(script string) (string, bool) {
	if script == "" || a.unwrapCommand == nil {
		return "", false
	}
	return a.unwrapCommand(script)
}

// getShellScript returns SCRIPT if args end in "SHELL [OPTIONS] SCRIPT" with the option -c, and "" otherwise.
// Sandbox launchers take the shell's arguments after their own.
func getShellScript(args []string) string {
	hasCommandOption := false
	for index := len(args) - 2; index >= 0; index-- {
		arg := args[index]
		if programs.IsShell(programs.CommandName(arg)) && hasCommandOption {
			return args[len(args)-1]
		}
		if !strings.HasPrefix(arg, "-") {
			break
		}
		hasCommandOption = hasCommandOption || !strings.HasPrefix(arg, "--") && strings.Contains(arg, "c")
	}
	return ""
}

func quoteArguments(args []string) string {
	words := make([]string, len(args))
	for index, arg := range args {
		words[index] = policy.Quote(arg)
	}
	return strings.Join(words, " ")
}

// findLastCall returns the arguments, without quotes, of the last command in script that is called name. It skips
// commands inside compound statements and those with an argument that needs an expansion.
func findLastCall(script, name string) []string {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil
	}
	var found []string
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.File, *syntax.Stmt, *syntax.BinaryCmd:
			return true
		case *syntax.CallExpr:
			words, err := expand.Fields(&expand.Config{NoUnset: true}, node.Args...)
			if err == nil && len(words) > 1 && words[0] == name {
				found = words[1:]
			}
		}
		return false
	})
	return found
}
