package main

import (
	"os"
	"slices"
	"syscall"

	"stet/cmd/stet/ui"
)

// startDirectory is the working directory before any command changes it, or "" if that was deleted.
// Unlike os.Getwd, syscall.Getwd sends no request to a mount, whose server may be stopped.
var startDirectory, _ = syscall.Getwd()

// formatSandboxHint returns the hint for something that the sandbox denied: the command line that runs stet with
// args in startDirectory.
func formatSandboxHint(args []string) string {
	command := "stet " + ui.Quote(args...)
	if startDirectory != "" {
		command = "cd " + ui.Quote(startDirectory) + " && " + command
	}
	return "the user can run this outside the sandbox: " + command
}

// getRetryArgs returns the arguments that repeat this command later, when a bare undo may select another transaction.
func (r rewindPrinter) getRetryArgs() []string {
	args := slices.Clone(os.Args[1:])
	if r.isBare && len(r.Sources) == 1 {
		args = append(args, string(r.Sources[0].ID))
	}
	return args
}
