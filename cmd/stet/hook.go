package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"stet/cmd/stet/ui"
	"stet/fs/agent"
	"stet/fs/hook"
	"stet/fs/hook/install"
)

func newHookCommand(a *app) *cobra.Command {
	var options hook.Options
	cmd := newAgentCommand(func(ctx context.Context, adapter *agent.Adapter) error {
		options.DefaultDirectory, _ = a.getDirectory() // each event includes its working directory
		reply, err := hook.HandleEvent(ctx, adapter, os.Stdin, options)
		if reply == nil {
			return err
		}
		return a.PrintJSON(reply)
	})
	cmd.Use = "hook claude|codex|gemini|cursor"
	cmd.Short = "Handle a coding agent's hook events, for each prompt and tool call"
	cmd.Long = `Handle a coding agent's hook event. The agent runs this, with an event on standard input.

stet records each prompt and tool call. Before a shell command, it captures the
files that would be replaced, and denies a delete that could not be undone.
Afterwards it tells the agent what was destroyed or refused, and how to restore it.`
	cmd.Example = "  stet hook install claude"
	cmd.Flags().BoolVar(&options.IsInjected, agent.InjectedFlag, false, "`stet run` has added this hook")
	cmd.Flags().Lookup(agent.InjectedFlag).Hidden = true
	cmd.AddCommand(
		newHookSetupCommand(a, "install", "Add stet's hook to an agent's settings", hook.Setup.Install),
		newHookSetupCommand(a, "uninstall", "Remove stet's hook from an agent's settings", hook.Setup.Uninstall),
	)
	return cmd
}

// newAgentCommand returns a command whose one argument names an agent.
func newAgentCommand(run func(context.Context, *agent.Adapter) error) *cobra.Command {
	cmd := &cobra.Command{Args: cobra.ExactArgs(1)}
	for _, adapter := range agent.All() {
		cmd.ValidArgs = append(cmd.ValidArgs, string(adapter.Name))
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		adapter := agent.Find(agent.Name(args[0]))
		if adapter == nil {
			return withHint(newUsageError("unknown agent %q", args[0]), "expected one of: %s",
				ui.Quote(cmd.ValidArgs...))
		}
		return run(cmd.Context(), adapter)
	}
	return cmd
}

// settingsEdit is [hook.Setup.Install] or [hook.Setup.Uninstall].
type settingsEdit func(setup hook.Setup, ctx context.Context, settingsPath string) (install.Result, error)

func newHookSetupCommand(a *app, name, short string, edit settingsEdit) *cobra.Command {
	var isUser, dryRun bool
	cmd := newAgentCommand(func(ctx context.Context, adapter *agent.Adapter) error {
		directory, err := a.getDirectory()
		if err != nil {
			return err
		}
		setup := hook.Setup{Adapter: adapter, Directory: directory, IsUser: isUser, DryRun: dryRun}
		settingsPath, err := setup.GetSettingsPath()
		if err != nil {
			return err
		}
		result, err := edit(setup, ctx, settingsPath)
		if err != nil {
			return err
		}
		return a.printHookSetup(setup, settingsPath, result)
	})
	cmd.Use, cmd.Short = name+" claude|codex|gemini|cursor", short
	cmd.Example = "  stet hook " + name + " claude\n  stet hook " + name + " --user codex"
	cmd.Flags().BoolVar(&isUser, "user", false, "edit your settings for all projects, not this project's")
	addDryRunFlag(cmd, &dryRun)
	return cmd
}

func (a *app) printHookSetup(setup hook.Setup, settingsPath string, result install.Result) error {
	for _, note := range result.Notes {
		a.Notef("%s", note)
	}
	if a.isJSON {
		return a.PrintJSON(struct {
			Agent   agent.Name `json:"agent"`
			Changed []string   `json:"changed"`
			DryRun  bool       `json:"dry_run,omitempty"`
		}{setup.Adapter.Name, append([]string{}, result.ChangedPaths...), setup.DryRun})
	}
	if len(result.ChangedPaths) == 0 {
		a.PrintLinef("nothing to change in %s", filepath.Dir(settingsPath))
	}
	verb := "changed"
	if setup.DryRun {
		verb = "would change"
	}
	for _, path := range result.ChangedPaths {
		a.PrintLinef("%s %s", verb, path)
	}
	return nil
}
