package agent

import (
	"slices"

	"stet/policy/programs"
)

// Name identifies an agent on the command line.
type Name string

// The agents that have an adapter.
const (
	Claude Name = "claude"
	Codex  Name = "codex"
	Gemini Name = "gemini"
	Cursor Name = "cursor"
)

// Adapter describes one agent.
type Adapter struct {
	Name Name
	// Identity has its executables, packages and directories.
	Identity *programs.Agent
	// Hook is the protocol of its hooks.
	Hook *HookProtocol
	// Launch is nil if the agent always runs its commands as its own descendants.
	Launch *Launch
	// NeedsInstalledHook is set if a run cannot add its hook without changing the agent's settings.
	NeedsInstalledHook bool
	// Files tells the agent's own state from the user's files.
	Files Files
	// SandboxPrograms are the names of the programs that set up the agent's sandbox.
	SandboxPrograms []string
	// editScript is the shell script with which the agent's edit tools write a file inside its sandbox, or "".
	editScript string
	// unwrapCommand extracts the model's command from the script that the agent passes to a shell. It may be nil.
	unwrapCommand func(script string) (command string, ok bool)
}

// All returns every adapter.
func All() []*Adapter { return []*Adapter{claude, codex, gemini, cursor} }

// Find returns the adapter with the given name, or nil.
func Find(name Name) *Adapter {
	adapters := All()
	index := slices.IndexFunc(adapters, func(a *Adapter) bool { return a.Name == name })
	if index < 0 {
		return nil
	}
	return adapters[index]
}
