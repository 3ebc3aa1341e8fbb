package programs

import (
	"slices"
	"strings"
)

// Agent identifies a coding agent's processes and files. Any field may be empty.
type Agent struct {
	// Executables are the agent's command names, without a directory or an extension.
	Executables []string
	// Packages are path fragments that identify the agent's script or binary, wherever it is installed.
	Packages []string
	// Directory is the name of the agent's directory, both in the user's home directory and in a project.
	// The one in the home directory is protected as tool state.
	Directory string
	// DirectoryVariable is the environment variable that gives the path of the user's Directory.
	DirectoryVariable string
	// HomeVariable is the environment variable that gives the parent of the user's Directory.
	HomeVariable string
	// StatePaths are the agent's other state files and directories, relative to the home directory.
	StatePaths []string
}

// The agents that have an adapter in fs/agent.
var (
	Claude = &Agent{
		Executables:       []string{"claude"},
		Packages:          []string{"/@anthropic-ai/claude-code", "/claude/versions/"},
		Directory:         ".claude",
		DirectoryVariable: "CLAUDE_CONFIG_DIR",
		StatePaths:        []string{".claude.json", ".local/share/claude", ".local/state/claude"},
	}
	Codex = &Agent{
		Executables:       []string{"codex"},
		Packages:          []string{"/@openai/codex"},
		Directory:         ".codex",
		DirectoryVariable: "CODEX_HOME",
	}
	Gemini = &Agent{
		Executables:  []string{"gemini"},
		Packages:     []string{"/@google/gemini-cli/"},
		Directory:    ".gemini",
		HomeVariable: "GEMINI_CLI_HOME",
	}
	Cursor = &Agent{
		Executables: []string{"cursor", "cursor-agent"},
		Packages:    []string{"/cursor-agent/"},
		Directory:   ".cursor",
		StatePaths:  []string{".config/cursor", ".local/share/cursor-agent"},
	}
)

// Agents lists every known agent.
var Agents = []*Agent{
	Claude, Codex, Gemini, Cursor,
	{Executables: []string{"opencode"}, StatePaths: []string{".local/share/opencode", ".local/state/opencode"}},
	{Executables: []string{"copilot"}, StatePaths: []string{".copilot"}},
	{Executables: []string{"dsh"}, Directory: ".dsh"},
	{Executables: []string{"aider"}},
	{Executables: []string{"amp"}},
	{Executables: []string{"goose"}},
	{Executables: []string{"qwen"}},
	{Directory: ".agents"},
	{Directory: ".memdex"},
	{Directory: ".reason"},
}

// IsPackagePath reports whether path, with either kind of separator, is in one of the agent's Packages.
func (a *Agent) IsPackagePath(path string) bool {
	path = strings.ReplaceAll(path, `\`, "/")
	return slices.ContainsFunc(a.Packages, func(fragment string) bool { return strings.Contains(path, fragment) })
}
