package doctor

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"stet/fs/agent"
	"stet/fs/hook"
	"stet/fs/hook/install"
	"stet/fs/setup"
	"stet/fs/workspace"
)

// checkAgents tests each settings file that registers the hook, and names the installed agents that have none.
func checkAgents(ctx context.Context, location *workspace.Location) (findings findingList) {
	installed := setup.FindAgents()
	for _, adapter := range agent.All() {
		check, paths := string(adapter.Name), hook.FindHookFiles(adapter, location)
		if len(paths) == 0 && slices.Contains(installed, adapter) {
			findings.addNote(check, "it has no hook, so only `stet run` protects it; run `stet setup`")
		}
		for _, path := range paths {
			findings.addResult(check, checkHook(ctx, adapter, path),
				"a canary was overwritten under the hook in "+path+", and restored")
		}
	}
	return findings
}

func checkHook(ctx context.Context, adapter *agent.Adapter, path string) error {
	registrations, err := install.ReadRegistrations(adapter, path)
	if err != nil {
		return err
	}
	commands := map[string]string{}
	for _, registration := range registrations {
		commands[registration.Event] = registration.Command
	}
	for _, event := range adapter.Hook.Events() {
		if commands[event] == "" {
			return fmt.Errorf("%s has no hook for the event %s; run `stet setup`, or `stet hook install %s`",
				path, event, adapter.Name)
		}
	}
	err = testWithCanary(ctx, func(c canary) error { return c.overwriteUnderHook(ctx, adapter, commands) })
	if err != nil {
		return fmt.Errorf("the hook in %s does not protect: %w", path, err)
	}
	if adapter.Name == agent.Codex {
		return checkCodexTrust(adapter, path, registrations)
	}
	return nil
}

func checkCodexTrust(adapter *agent.Adapter, path string, registrations []install.Registration) error {
	home, err := os.UserHomeDir()
	if err != nil {
		return err
	}
	for _, registration := range registrations {
		isTrusted, err := registration.IsTrustedByCodex(adapter.UserDirectory(home, os.Getenv))
		if err != nil {
			return err
		}
		if !isTrusted {
			return fmt.Errorf("the %s hook in %s is untrusted or disabled, so Codex skips it; open /hooks there",
				registration.Event, path)
		}
	}
	return nil
}

// overwriteUnderHook plays the agent's part in one tool call. commands has the hook's command for each event.
func (c canary) overwriteUnderHook(ctx context.Context, adapter *agent.Adapter, commands map[string]string) error {
	before, after := adapter.Hook.BeforeEvent, adapter.Hook.AfterEvents[0]
	if err := c.sendEvent(ctx, adapter, before, commands[before]); err != nil {
		return err
	}
	if err := os.WriteFile(c.path, nil, 0o600); err != nil {
		return err
	}
	return c.sendEvent(ctx, adapter, after, commands[after])
}

func (c canary) sendEvent(ctx context.Context, adapter *agent.Adapter, event, hookCommand string) error {
	type toolInput struct {
		Command string `json:"command"`
	}
	input, err := json.Marshal(struct {
		Event     string    `json:"hook_event_name"`
		Session   string    `json:"session_id"`
		Directory string    `json:"cwd"`
		Tool      string    `json:"tool_name"`
		Input     toolInput `json:"tool_input"`
	}{
		Event: event, Session: "doctor", Directory: c.root, Tool: adapter.Hook.ShellTools[0],
		Input: toolInput{Command: ": > " + canaryName},
	})
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "sh", "-c", hookCommand)
	if runtime.GOOS == "windows" {
		code := "& " + strings.TrimPrefix(hookCommand, "&")
		cmd = exec.CommandContext(ctx, "powershell", "-NoProfile", "-Command", code)
	}
	if variable := adapter.Hook.ProjectVariable; variable != "" {
		cmd.Env = append(os.Environ(), variable+"="+c.root)
	}
	cmd.Stdin = bytes.NewReader(input)
	if err := c.runCommand(ctx, cmd); err != nil {
		return fmt.Errorf("run %q: %w", hookCommand, err)
	}
	return nil
}
