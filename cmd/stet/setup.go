package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"stet/cmd/stet/ui"
	"stet/fs/agent"
	"stet/fs/setup"
)

type setupOptions struct{ remove, noShell, dryRun bool }

// setupChange is what `stet setup` does, or would do, to one target.
type setupChange struct {
	Kind    setup.Kind `json:"kind"`
	Name    string     `json:"name"`
	Changed []string   `json:"changed"`
	Error   string     `json:"error,omitempty"`

	target setup.Target
	notes  []string
}

func newSetupCommand(a *app) *cobra.Command {
	var options setupOptions
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Protect every installed agent, in every project",
		Long: `Add stet's hook to the user settings of each installed agent. On Linux, also add shell
functions, so that typing claude runs "stet run claude". It shows the files and asks
first, and captures each one. Run it again after installing another agent.`,
		Example: "  stet setup\n  stet setup --remove",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.runSetup(cmd.Context(), options) },
	}
	cmd.Flags().BoolVar(&options.remove, "remove", false, "remove the hooks and the shell functions")
	cmd.Flags().BoolVar(&options.noShell, "no-shell", false, "leave the shells' start-up files unchanged")
	addDryRunFlag(cmd, &options.dryRun)
	return cmd
}

func (a *app) runSetup(ctx context.Context, options setupOptions) error {
	agents := setup.FindAgents()
	if options.remove {
		agents = agent.All()
	}
	if len(agents) == 0 {
		return withHint(errors.New("found no agent: Claude Code, Codex, Gemini CLI or Cursor"),
			"install one and run this again; `stet run COMMAND` protects any other program")
	}
	targets, err := setup.ListTargets(agents)
	if err != nil {
		return err
	}
	changes := []setupChange{}
	for _, target := range targets {
		if target.Kind == setup.KindShell && options.noShell {
			continue
		}
		change := applySetupTarget(ctx, target, options.remove, true)
		if change.isPending() || change.Error != "" || !options.remove {
			changes = append(changes, change)
		}
	}
	if !a.isJSON {
		a.printSetupPlan(changes, options.remove)
	}
	if !options.dryRun && slices.ContainsFunc(changes, setupChange.isPending) {
		changes, err = a.confirmSetup(changes, options.remove)
		if err != nil {
			return err
		}
		for index, change := range changes {
			if change.isPending() {
				changes[index] = applySetupTarget(ctx, change.target, options.remove, false)
			}
		}
	}
	return a.printSetupResult(changes, options)
}

func (c setupChange) isPending() bool { return len(c.Changed) > 0 }

func applySetupTarget(ctx context.Context, target setup.Target, remove, dryRun bool) setupChange {
	apply := target.Install
	if remove {
		apply = target.Remove
	}
	result, err := apply(ctx, dryRun)
	change := setupChange{
		Kind: target.Kind, Name: target.Name, Changed: append([]string{}, result.ChangedPaths...), target: target,
	}
	if err != nil {
		change.Error = err.Error()
	} else if !dryRun {
		change.notes = result.Notes
	}
	return change
}

func (a *app) printSetupPlan(changes []setupChange, remove bool) {
	verb := "add"
	if remove {
		verb = "remove"
	}
	subjects := map[setup.Kind]string{
		setup.KindHook: "stet's hook", setup.KindShell: "functions that start each agent with `stet run`",
	}
	for _, change := range changes {
		if change.isPending() {
			a.PrintLinef("%s: %s %s", change.Name, verb, subjects[change.Kind])
		} else if change.Error == "" {
			a.PrintLinef("%s: nothing to change", change.Name)
		}
		for _, path := range change.Changed {
			a.PrintLinef("  %s", path)
		}
	}
}

// confirmSetup returns the changes that the user accepts. The shell functions are a separate offer.
func (a *app) confirmSetup(changes []setupChange, remove bool) ([]setupChange, error) {
	isShellChange := func(c setupChange) bool { return c.Kind == setup.KindShell && c.isPending() }
	hookChanges := slices.DeleteFunc(slices.Clone(changes), isShellChange)
	if remove || len(hookChanges) == len(changes) || !slices.ContainsFunc(hookChanges, setupChange.isPending) {
		return changes, a.confirm("Change these files?")
	}
	if err := a.confirm("Add the hooks?"); err != nil {
		return nil, err
	}
	if a.assumeYes || a.Confirm("Add the shell functions too?") {
		return changes, nil
	}
	return hookChanges, nil
}

func (a *app) printSetupResult(changes []setupChange, options setupOptions) (status error) {
	fileCount := 0
	for _, change := range changes {
		fileCount += len(change.Changed)
		for _, note := range change.notes {
			a.Notef("%s", note)
		}
		if change.Error != "" {
			a.Notef("%s: %s", change.Name, change.Error)
			status = errReported
		}
	}
	files := ui.FormatCount(fileCount, "file")
	switch {
	case a.isJSON:
		return errors.Join(status, a.PrintJSON(struct {
			Targets []setupChange `json:"targets"`
			DryRun  bool          `json:"dry_run,omitempty"`
		}{Targets: changes, DryRun: options.dryRun}))
	case options.dryRun:
		a.PrintLinef("would change %s", files)
	case fileCount == 0 || options.remove:
		a.PrintLinef("changed %s", files)
	default:
		a.PrintLinef("changed %s; restart your agents and shells, and check with `stet doctor`", files)
	}
	return status
}

// newShouldRunCommand returns the command whose exit status tells a shell function whether to use `stet run`.
func newShouldRunCommand() *cobra.Command {
	return &cobra.Command{
		Use: setup.ShouldRunCommand, Hidden: true, DisableFlagParsing: true, Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, command []string) error {
			shouldRun, err := setup.ShouldRun(command)
			if err != nil {
				reason, _, _ := strings.Cut(err.Error(), "\n")
				return fmt.Errorf("starting %s without `stet run`, so only its hooks protect it: %s",
					command[0], reason)
			}
			if !shouldRun {
				return errReported
			}
			return nil
		},
	}
}
