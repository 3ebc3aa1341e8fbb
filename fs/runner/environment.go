package runner

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"stet/engine/store"
	"stet/fs/agent"
	"stet/fs/client"
	"stet/fs/hook/install"
	"stet/fs/workspace"
	"stet/platform/pathutil"
	"stet/policy"
)

// buildEnvironment returns the environment of a command that starts in directory. It keeps the shell's $PWD if that
// resolves to directory.
func buildEnvironment(ref *client.RunRef, directory string) []string {
	environment := append(os.Environ(), client.RunVariable+"="+ref.String())
	if pwd, isSet := os.LookupEnv("PWD"); isSet && pathutil.Canonical(pwd) != directory {
		environment = append(environment, "PWD="+directory)
	}
	return environment
}

// checkAgents fails with the fix if command starts an agent in a way that cannot stay inside the run.
func checkAgents(command []string, isGuarded bool) error {
	_, err := agent.Run{Guarded: isGuarded, Getenv: os.Getenv}.PrepareCommand(command)
	return err
}

// prepareAgents returns the command line to start for command, and the NAME=VALUE pairs for its environment. They keep
// agents' commands inside the run, and add the hook that records turns in ws. It fails as checkAgents does.
func prepareAgents(
	ctx context.Context, ws *store.Workspace, command []string, isGuarded bool,
) (prepared, pairs []string, err error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, nil, fmt.Errorf("find stet's executable: %w", err)
	}
	run := agent.Run{Guarded: isGuarded, Getenv: os.Getenv, Program: policy.Quote(filepath.ToSlash(executable))}
	// On a full disk, or from a sandbox, the command still runs. Only Claude Code's turns may be missing.
	if writeRunPlugin(ctx, ws, run.GetInjectedCommand(agent.Claude)) == nil {
		run.PluginDirectory = filepath.Join(ws.Dir(), install.RunPluginName)
	}
	prepared, err = run.PrepareCommand(command)
	return prepared, run.Environment(), err
}

// writeRunPlugin writes the files of the run's Claude Code plugin that are missing or out of date.
func writeRunPlugin(ctx context.Context, ws *store.Workspace, hookCommand string) error {
	files := slices.DeleteFunc(install.ListRunPluginFiles(hookCommand), func(file workspace.StateFile) bool {
		content, _ := os.ReadFile(file.Path(ws))
		return bytes.Equal(content, file.Data)
	})
	if len(files) == 0 {
		return nil
	}
	location, err := workspace.LocateHistory(ws)
	if err != nil {
		return err
	}
	return client.WriteStateFiles(ctx, location, files)
}
