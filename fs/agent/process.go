package agent

import (
	"slices"

	"stet/platform"
	"stet/policy/programs"
)

// ProcessKind says what a process is to an agent.
type ProcessKind uint8

// The kinds of process.
const (
	KindOther   ProcessKind = iota
	KindAgent               // the agent itself
	KindSandbox             // a program that sets up a sandbox
)

// Identify returns the adapter of the agent that process runs, or nil. It goes by the arguments and not by the
// executable, because an agent's binary also serves as other programs, such as find and its sandbox launcher.
func Identify(process *platform.Process) *Adapter {
	name, path := programs.ProgramName(process)
	for _, adapter := range All() {
		inPackage := adapter.Identity.IsPackagePath(path)
		if slices.Contains(adapter.Identity.Executables, name) || inPackage && !isVendoredTool(name) {
			return adapter
		}
	}
	return nil
}

// isVendoredTool reports whether name is a separate program that agents ship in their packages.
func isVendoredTool(name string) bool {
	return name == "rg" || name == "apply-seccomp" || programs.IsShell(name) || isSandboxProgram(name)
}

func isSandboxProgram(name string) bool {
	return slices.ContainsFunc(All(), func(a *Adapter) bool { return slices.Contains(a.SandboxPrograms, name) })
}

// Classify returns the kind of a process.
func Classify(process *platform.Process) ProcessKind {
	if Identify(process) != nil {
		return KindAgent
	}
	name, _ := programs.ProgramName(process)
	if isSandboxProgram(name) {
		return KindSandbox
	}
	return KindOther
}

// findAgent returns the index in lineage of the nearest agent and its adapter, or -1 and nil.
func findAgent(lineage []platform.Process) (int, *Adapter) {
	for index := range lineage {
		if adapter := Identify(&lineage[index]); adapter != nil {
			return index, adapter
		}
	}
	return -1, nil
}
