package main

import (
	"os"
	"slices"

	"github.com/spf13/cobra"

	"stet/fs/client"
)

// commandGroup is a heading in the help's list of commands.
type commandGroup string

const (
	groupProtect     commandGroup = "Protect a workspace:"
	groupRecover     commandGroup = "Find and recover:"
	groupMaintenance commandGroup = "Maintain the store:"
	groupAgents      commandGroup = "For agents and scripts:"
)

// addCommands adds every command to root.
func (a *app) addCommands(root *cobra.Command) {
	addGroup := func(group commandGroup, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: string(group), Title: string(group)})
		for _, cmd := range commands {
			cmd.GroupID = string(group)
			root.AddCommand(cmd)
			a.addCompletion(cmd)
		}
	}
	addGroup(groupProtect, newSetupCommand(a),
		newRunCommand(a), newMountCommand(a), newUnmountCommand(a),
		newSnapshotCommand(a), newStatusCommand(a))
	addGroup(groupRecover, newReviewCommand(a), newListCommand(a), newShowCommand(a), newDiffCommand(a),
		newCatCommand(a), newBrowseCommand(a), newRestoreCommand(a), newUndoCommand(a))
	addGroup(groupMaintenance, newLogCommand(a), newVerifyCommand(a), newPurgeCommand(a), newDoctorCommand(a))
	addGroup(groupAgents, newPlanCommand(a), newApplyCommand(a), newLockCommand(a), newCheckCommand(a),
		newHookCommand(a))
	root.AddCommand(newVersionCommand(a))
	root.AddCommand(slices.Concat(newInternalCommands(), newReleaseBuildCommands())...)
}

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "stet",
		Short: "Capture whatever a process deletes or overwrites, and restore it",
		Example: `  stet run claude     work as usual, with the project protected
  stet review         see what it lost and changed
  stet undo           revert the most recent loss`,
		Version:       formatVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("stet {{.Version}}\n")
	installUsageTemplate(root)
	flags := root.PersistentFlags()
	flags.StringVarP(&a.directory, "directory", "C", "", "act as if started in `DIR`")
	flags.BoolVar(&a.isJSON, "json", false, "print the result as JSON")
	flags.BoolVarP(&a.assumeYes, "yes", "y", false, "do not ask for confirmation")
	_ = root.MarkPersistentFlagDirname("directory")
	a.addCommands(root)
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		if cmd.Name() == "completion" {
			cmd.Example = "  source <(stet completion bash)"
			for _, shell := range cmd.Commands() {
				shell.Example = "  stet completion " + shell.Name()
			}
		}
		a.wrapRunFunctions(cmd)
	}
	return root
}

// wrapRunFunctions makes cmd and its subcommands set a.isStarted, so that main can distinguish cobra's errors, which
// are all usage errors, from a command's own.
func (a *app) wrapRunFunctions(cmd *cobra.Command) {
	if !cmd.Runnable() {
		// Otherwise cobra answers an unknown subcommand with help and success.
		cmd.Args = cobra.NoArgs
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			a.isStarted = true
			if !cmd.Hidden {
				go a.exitOnStall(cmd)
			}
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		a.wrapRunFunctions(sub)
	}
}

// exitOnStall ends cmd with an error if it blocks in a system call that an unresponsive server must answer.
func (a *app) exitOnStall(cmd *cobra.Command) {
	a.reportError(client.WaitForStall())
	if cmd.Name() == "run" {
		os.Exit(exitUnprotected)
	}
	os.Exit(exitFailure)
}
