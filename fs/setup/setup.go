package setup

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"slices"

	"stet/fs/agent"
	"stet/fs/client"
	"stet/fs/hook"
	"stet/fs/hook/install"
	"stet/platform/pathutil"
	"stet/policy"
)

// Kind says what a [Target] is.
type Kind string

// The kinds of targets.
const (
	KindHook  Kind = "hook"
	KindShell Kind = "shell"
)

// Target is an agent's hook, or a shell's functions.
type Target struct {
	Kind Kind
	Name string // of the agent or the shell

	path            string // the file to edit
	install, remove func(ctx context.Context, e *editor) (install.Result, error)
}

// FindAgents returns the agents that have a program in PATH, or a directory in the user's home directory.
func FindAgents() []*agent.Adapter {
	return slices.DeleteFunc(agent.All(), func(adapter *agent.Adapter) bool {
		return !slices.ContainsFunc(adapter.Identity.Executables, isInPath) && !hasUserDirectory(adapter)
	})
}

func isInPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

func hasUserDirectory(adapter *agent.Adapter) bool {
	home, err := os.UserHomeDir()
	return err == nil && pathutil.Exists(adapter.UserDirectory(home, os.Getenv))
}

// ListTargets returns the hooks of agents and, on Linux, the functions of the user's shells.
func ListTargets(agents []*agent.Adapter) ([]Target, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, err
	}
	var targets []Target
	for _, adapter := range agents {
		target, err := newHookTarget(adapter)
		if err != nil {
			return nil, err
		}
		targets = append(targets, target)
	}
	if runtime.GOOS == "linux" {
		targets = append(targets, listShellTargets(home, agents)...)
	}
	return targets, nil
}

func newHookTarget(adapter *agent.Adapter) (Target, error) {
	path, err := hook.Setup{Adapter: adapter, IsUser: true}.GetSettingsPath()
	newSetup := func(e *editor) hook.Setup {
		return hook.Setup{
			Adapter: adapter, Directory: e.historyDirectory, IsUser: true, Program: getProgramWord(), DryRun: e.dryRun,
		}
	}
	return Target{
		Kind: KindHook, Name: string(adapter.Name), path: path,
		install: func(ctx context.Context, e *editor) (install.Result, error) { return newSetup(e).Install(ctx, path) },
		remove: func(ctx context.Context, e *editor) (install.Result, error) {
			return newSetup(e).Uninstall(ctx, path)
		},
	}, err
}

// getProgramWord returns stet's absolute path as a shell word, because an agent that a desktop starts does not have the
// shell's PATH. It prefers the path in PATH, which survives a package manager's upgrade. On Windows, where the agents'
// shells quote differently and PATH is global, it returns "".
func getProgramWord() string {
	path, err := exec.LookPath("stet")
	if err != nil || runtime.GOOS == "windows" {
		return ""
	}
	return policy.Quote(path)
}

// Install adds the target, and returns the files that changed. With dryRun it only reports them.
func (t Target) Install(ctx context.Context, dryRun bool) (install.Result, error) {
	plan, err := t.install(ctx, newEditor(true))
	if err != nil || dryRun || len(plan.ChangedPaths) == 0 {
		return plan, err
	}
	record, err := readRecord(t.path)
	if err != nil {
		return install.Result{}, err
	}
	originals, err := record.readOriginals(plan.ChangedPaths)
	if err != nil {
		return install.Result{}, err
	}
	result, err := t.install(ctx, newEditor(false))
	return result, errors.Join(err, record.save(originals))
}

// Remove reverts [Target.Install]. It restores a file exactly unless it was edited since, and otherwise removes only
// stet's part of it.
func (t Target) Remove(ctx context.Context, dryRun bool) (install.Result, error) {
	record, err := readRecord(t.path)
	if err != nil {
		return install.Result{}, err
	}
	e := newEditor(dryRun)
	reverted, err := record.revertFiles(ctx, e)
	if err != nil {
		return install.Result{ChangedPaths: reverted}, err
	}
	result, err := t.remove(ctx, e)
	result.ChangedPaths = slices.Compact(slices.Sorted(slices.Values(append(reverted, result.ChangedPaths...))))
	if err != nil || dryRun {
		return result, err
	}
	return result, record.discard()
}

// maintenanceArguments are the first arguments with which no agent works on a project.
var maintenanceArguments = []string{
	"-h", "--help", "-v", "-V", "--version", "help", "update", "upgrade", "install", "doctor", "login", "logout",
	"auth", "setup-token", "completion",
}

// ShouldRun reports whether a shell function should pass an agent's command line to `stet run`. If the command works on
// a project and a run cannot contain it, the error says why.
func ShouldRun(command []string) (bool, error) {
	if client.FindEnclosingRun() != nil || len(command) > 1 && slices.Contains(maintenanceArguments, command[1]) {
		return false, nil
	}
	_, err := agent.Run{Guarded: true, Getenv: os.Getenv}.PrepareCommand(command)
	return err == nil, err
}
