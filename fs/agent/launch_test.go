package agent

import (
	"slices"
	"strings"
	"testing"
)

func createRun(guarded bool, variable string) Run {
	name, value, _ := strings.Cut(variable, "=")
	return Run{Guarded: guarded, Getenv: func(key string) string { return map[string]string{name: value}[key] }}
}

func TestPrepareCommandRefusesDaemons(t *testing.T) {
	for _, test := range []struct{ command, variable, expectedError string }{
		{command: "claude"},
		{command: "claude -p agents"},
		{command: "claude -- --bg"},
		{command: "claude daemon stop"},
		{command: "claude --model opus --bg task", expectedError: "`claude --bg`"},
		{command: "/opt/bin/claude.exe attach 1234", expectedError: "`claude attach`"},
		{command: "npx -y @anthropic-ai/claude-code@latest --background task", expectedError: "`claude --background`"},
		{command: "claude -w --tmux=classic", expectedError: "omit --tmux"},
		{command: "grep claude --bg"},
		{command: "codex resume --last"},
		{command: "codex app-server daemon stop"},
		{command: "codex", variable: "CODEX_EXEC_SERVER_URL=none"},
		{command: "codex", variable: "CODEX_EXEC_SERVER_URL=ws://127.0.0.1:1", expectedError: "unset CODEX_EXEC"},
		{command: "make", variable: "CODEX_EXEC_SERVER_URL=ws://127.0.0.1:1"},
		{command: "env A=1 timeout 5 codex agents", expectedError: "`codex agents`"},
		{command: "codex resume --remote=unix://", expectedError: "`codex --remote`"},
		{command: "codex app-server daemon start", expectedError: "`codex app-server daemon start`"},
		{command: "gemini --sandbox=false"},
		{command: "gemini mcp add -s user name command"},
		{command: "gemini -s", variable: "GEMINI_SANDBOX=false"},
		{command: "npx @google/gemini-cli -s", expectedError: "toolSandboxing"},
		{command: "gemini", variable: "GEMINI_SANDBOX=docker", expectedError: "toolSandboxing"},
		{command: "cursor-agent --bg"},
	} {
		_, err := createRun(true, test.variable).PrepareCommand(strings.Fields(test.command))
		isExpected := err == nil
		if test.expectedError != "" {
			isExpected = err != nil && strings.Contains(err.Error(), test.expectedError)
		}
		if !isExpected {
			t.Errorf("%s %s: error is %v, expected %q", test.variable, test.command, err, test.expectedError)
		}
	}
}

func TestPrepareCommandRestoresVariablesAfterEnv(t *testing.T) {
	for command, expected := range map[string]string{
		"codex resume":                  "codex resume",
		"env -i make":                   "env -i make",
		"env -i A=1 npx codex env":      "env -i CODEX_EXEC_SERVER_URL= A=1 npx codex env",
		"nice env -u A --unset=B codex": "nice env -u A --unset=B CODEX_EXEC_SERVER_URL= codex",
		"env env - codex":               "env CODEX_EXEC_SERVER_URL= env - CODEX_EXEC_SERVER_URL= codex",
		"env -S nice codex":             "env -S nice codex",
		"env -C codex make":             "env -C codex make",
	} {
		prepared, err := createRun(true, "").PrepareCommand(strings.Fields(command))
		if actual := strings.Join(prepared, " "); err != nil || actual != expected {
			t.Errorf("%s: command is %q (error: %v), expected %q", command, actual, err, expected)
		}
	}
}

func TestPrepareCommandAddsHookOnlyToCodex(t *testing.T) {
	run := createRun(true, "")
	run.Program = "stet"
	for command, expected := range map[string]bool{
		"codex exec task":                       true,
		"timeout 5m npx -y @openai/codex@0.182": true,
		"npm install -g @openai/codex":          false,
		"timeout 5 rm codex":                    false,
		"./codex.sh":                            false,
		"codex -c hooks.Stop=[]":                false,
	} {
		prepared, err := run.PrepareCommand(strings.Fields(command))
		if actual := strings.Contains(strings.Join(prepared, " "), "--injected"); err != nil || actual != expected {
			t.Errorf("%s: command is %q (error: %v), expected a hook: %t", command, prepared, err, expected)
		}
	}
}

func TestUnguardedRunAllowsGeminiContainer(t *testing.T) {
	run := createRun(false, "")
	if _, err := run.PrepareCommand([]string{"gemini", "--sandbox"}); err != nil {
		t.Error(err)
	}
	if pairs := strings.Join(run.Environment(), " "); strings.Contains(pairs, "GEMINI") {
		t.Errorf("environment is %s, expected no variable of Gemini CLI", pairs)
	}
}

func TestEnvironmentKeepsCodexExecutor(t *testing.T) {
	const variable = "CODEX_EXEC_SERVER_URL=none"
	if pairs := createRun(true, variable).Environment(); !slices.Contains(pairs, variable) {
		t.Errorf("environment is %q, expected it to contain %s", pairs, variable)
	}
}
