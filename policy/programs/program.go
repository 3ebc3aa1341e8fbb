package programs

import (
	"slices"
	"strings"

	"stet/platform"
)

// Program is a parsed command line.
type Program struct {
	Name   string   // the [CommandName] of the executable
	Tool   string   // the name of the script or module that an interpreter runs; otherwise equal to Name
	Script string   // the script's path; empty for inline code, a module or standard input
	Args   []string // the arguments after Tool
}

// Parse returns the program that process runs.
func Parse(process *platform.Process) Program {
	args := process.Args
	switch {
	case len(args) == 0 && process.Exe != "":
		args = []string{process.Exe}
	case len(args) == 0:
		args = []string{process.Name}
	case strings.HasPrefix(args[0], "npm "):
		args = strings.Fields(args[0]) // npm overwrites its arguments with a process title
	}
	name := CommandName(args[0])
	if (name == "busybox" || name == "toybox") && len(args) > 1 {
		args = args[1:]
		name = CommandName(args[0])
	}
	if executableName := CommandName(process.Exe); removalUtilities[executableName] {
		name = executableName
	}
	program := Program{Name: name, Tool: name, Args: args[1:]}
	isBunInstall := name == "bun" && len(args) > 1 && installSubcommands[args[1]]
	if program.IsInterpreted() && !isBunInstall {
		program.parseInterpreterArgs()
	}
	return program
}

// ProgramName returns the name of the program or script that process runs, and the path by which it was started.
func ProgramName(process *platform.Process) (name, path string) {
	program := Parse(process)
	if program.Script == "" && len(process.Args) > 0 {
		return program.Tool, process.Args[0]
	}
	return program.Tool, program.Script
}

// parseInterpreterArgs sets Tool, Script and Args if the arguments name a script or a module.
func (p *Program) parseInterpreterArgs() {
	isPython := p.Name == "python" || p.Name == "pypy"
	inlineCodeFlags := "eEp"
	switch {
	case shells[p.Name]:
		inlineCodeFlags = "cs"
	case isPython:
		inlineCodeFlags = "c"
	case p.Name == "php":
		inlineCodeFlags = "r"
	}
	for index := 0; index < len(p.Args); index++ {
		arg := p.Args[index]
		option, _, _ := strings.Cut(strings.ToLower(arg), "=")
		isShortOption := len(arg) > 1 && len(arg) < 6 && arg[0] == '-' && arg[1] != '-' && option != "-file"
		switch {
		case arg == "-" || inlineCodeOptions[option] || isShortOption && strings.ContainsAny(arg, inlineCodeFlags):
			return
		case arg == "-m" && isPython && index+1 < len(p.Args):
			p.Tool = p.Args[index+1]
			p.Args = p.Args[index+2:]
			return
		case optionsWithValue[arg]:
			index++
		case arg != "run" && isOperand(arg):
			p.Script = arg
			p.Tool = CommandName(arg)
			p.Args = p.Args[index+1:]
			return
		}
	}
}

func isOperand(arg string) bool { return !strings.HasPrefix(arg, "-") }

// IsInterpreted reports whether the executable is a shell or another interpreter.
func (p Program) IsInterpreted() bool { return shells[p.Name] || interpreters[p.Name] }

// IsGit reports whether the program is git or one of its helpers.
func (p Program) IsGit() bool { return p.Tool == "git" || strings.HasPrefix(p.Name, "git-") }

// IsAgent reports whether the program is one of [Agents].
func (p Program) IsAgent() bool {
	return slices.ContainsFunc(Agents, func(agent *Agent) bool {
		return slices.Contains(agent.Executables, p.Tool) || agent.IsPackagePath(p.Script)
	})
}

// IsManagingPackages reports whether the program is a package manager that is not launching the user's code.
func (p Program) IsManagingPackages() bool {
	if !packageManagers[p.Tool] {
		return false
	}
	for _, arg := range p.Args {
		switch {
		case installSubcommands[arg]:
			return true
		case runSubcommands[arg]:
			return false
		}
	}
	return !implicitRunManagers[p.Tool] || p.Tool != "bun" && !slices.ContainsFunc(p.Args, isOperand)
}
