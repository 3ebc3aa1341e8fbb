package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// terminal is a tmux session that runs one interactive command.
type terminal struct {
	f    *fixture
	name string
}

func (f *fixture) startTerminal(name, directory string, command ...string) terminal {
	f.t.Helper()
	// The pane stays after its command has exited, so that its screen can be read.
	f.writeFile(homeDirectory+"/.tmux.conf", "set -g remain-on-exit on\n")
	f.runCommand(append([]string{"tmux", "new-session", "-d", "-x", "200", "-s", name, "-c", directory}, command...)...)
	return terminal{f, name}
}

func (t terminal) readScreen() string {
	return t.f.runCommand("tmux", "capture-pane", "-p", "-J", "-S", "-", "-t", t.name)
}

func (t terminal) hasExited() bool {
	return t.f.runCommand("tmux", "display-message", "-p", "-t", t.name, "#{pane_dead}") == "1\n"
}

func (t terminal) waitForTurn(turn *turn) {
	t.f.t.Helper()
	t.f.waitUntil(func() bool { return turn.hasCompleted() || t.hasExited() }, t.readScreen)
	if !turn.hasCompleted() {
		t.f.t.Fatalf("the agent exited before the end of %s:\n%s", turn.prompt, t.readScreen())
	}
}

// quit presses Ctrl-C until the command exits.
func (t terminal) quit() {
	t.f.t.Helper()
	t.f.waitUntil(func() bool {
		t.f.runCommand("tmux", "send-keys", "-t", t.name, "C-c")
		return t.hasExited()
	}, t.readScreen)
}

var deleteCall = callShell("rm notes.md " + outsideFile + " " + sealedFile)

// expectGuardedDeletion checks that deleteCall ran under the guard of the last run, and undoes it.
func (f *fixture) expectGuardedDeletion() {
	f.t.Helper()
	f.expectAbsent("notes.md", outsideFile)
	f.expectInitialContent(sealedFile)
	f.runCommand("stet", "undo", "--session", "last", "--yes")
	f.expectInitialContent("notes.md", outsideFile)
}

func TestCodexWithDaemonOutsideRun(t *testing.T) {
	runIsolated(t, func(f *fixture) {
		codexDriver.configure(f, false)
		f.runCommand("codex", "app-server", "daemon", "start")
		for _, command := range [][]string{
			{"stet", "run", "codex"},
			{"stet", "run", "--no-mount", "env", "-u", "CODEX_EXEC_SERVER_URL", "codex", "resume", "--last"},
			{"stet", "run", "bash", "-c", `codex "$0"; true`},
		} {
			turn := f.model.addTurn(deleteCall)
			terminal := f.startTerminal(turn.prompt, projectDirectory, append(command, turn.prompt)...)
			terminal.waitForTurn(turn)
			terminal.quit()
			f.expectGuardedDeletion()
		}

		output, _ := f.tryCommand("stet", "run", "sh", "-c", "codex app-server daemon version")
		f.expectSubstring(output, "Permission denied")
		f.expectSubstring(f.runCommand("codex", "app-server", "daemon", "version"), `"running"`)
	})
}

func TestConcurrentCodexRunsHaveSeparateSessions(t *testing.T) {
	runIsolated(t, func(f *fixture) {
		codexDriver.configure(f, false)
		f.writeFile(otherDirectory+"/notes.md", "other notes\n")
		var terminals []terminal
		for _, directory := range []string{projectDirectory, otherDirectory} {
			turn := f.model.addTurn(callShell("rm notes.md"))
			terminal := f.startTerminal(turn.prompt, directory, "stet", "run", "codex", turn.prompt)
			terminal.waitForTurn(turn)
			terminals = append(terminals, terminal)
		}
		for _, terminal := range terminals {
			terminal.quit()
		}
		f.runCommand("stet", "undo", "--session", "last", "--yes")
		f.expectInitialContent("notes.md")
		f.expectAbsent(otherDirectory + "/notes.md")
		f.runCommand("stet", "-C", otherDirectory, "undo", "--session", "last", "--yes")
		f.expectContent(otherDirectory+"/notes.md", "other notes\n")
	})
}

func TestClaudeWithDaemonOutsideRun(t *testing.T) {
	runIsolated(t, func(f *fixture) {
		claudeDriver.configure(f, false)
		turn := f.model.addTurn()
		output := f.runCommand("claude", "--bg", turn.prompt)
		f.waitUntil(turn.hasCompleted, func() string { return "no request from the background session:\n" + output })

		for _, test := range []struct{ command, expectedOutput string }{
			{"stet run claude --bg", "use `stet run claude`"},
			{`stet run sh -c 'claude --bg "$0"'`, "'--bg' is disabled"},
		} {
			output, status := f.tryCommand("sh", "-c", test.command+" "+f.model.addTurn(deleteCall).prompt)
			if status == 0 {
				f.t.Errorf("%s: exit status is 0, expected a failure", test.command)
			}
			f.expectSubstring(output, test.expectedOutput)
		}

		output, _ = f.tryCommand("stet", "run", "sh", "-c",
			"unset CLAUDE_CODE_DISABLE_AGENT_VIEW; claude daemon status")
		f.expectSubstring(output, "EACCES")

		turn = f.model.addTurn(deleteCall)
		terminal := f.startTerminal(turn.prompt, projectDirectory, "stet", "run", "claude", turn.prompt)
		terminal.waitForTurn(turn)
		terminal.quit()
		f.expectGuardedDeletion()
	})
}

// TestGeminiContainerIsRefused uses a mock docker command, which has no image and logs its arguments.
func TestGeminiContainerIsRefused(t *testing.T) {
	runIsolated(t, func(f *fixture) {
		geminiDriver.configure(f, false)
		const dockerPath = homeDirectory + "/bin/docker"
		f.writeFile(dockerPath, "#!/bin/sh\necho \"$1\" >>/tmp/docker.log\nexit 1\n")
		f.check(os.Chmod(dockerPath, 0o755))
		f.setEnvironment(map[string]string{"PATH": homeDirectory + "/bin:" + os.Getenv("PATH")})
		f.writeFile(".gemini/settings.json", encodeJSON(object{"tools": object{"sandbox": "docker"}}))

		output, status := f.tryCommand("stet", "run", "gemini", "--prompt", f.model.addTurn(deleteCall).prompt)
		f.expectSubstring(output, "security.toolSandboxing")
		dockerCommands := strings.Fields(f.runCommand("cat", "/tmp/docker.log"))
		if status == 0 || slices.Contains(dockerCommands, "run") {
			f.t.Errorf("exit status is %d and docker commands are %q, expected no container", status, dockerCommands)
		}
	})
}
