package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

const dummyKey = "dummy"

// agentDriver configures and starts one real agent.
type agentDriver struct {
	name string
	// configure selects the mock model, and lets the agent use its tools in the projects without a question.
	configure func(f *fixture, isSandboxed bool)
	// getCommand returns the command line that runs one prompt without a terminal.
	getCommand func(prompt string, isContinued bool) []string
	// transcriptGlob matches the agent's transcripts, relative to the home directory.
	transcriptGlob string
}

func (f *fixture) setEnvironment(variables map[string]string) {
	for name, value := range variables {
		f.check(os.Setenv(name, value))
	}
}

var claudeDriver = &agentDriver{
	name:           "claude",
	transcriptGlob: ".claude/projects/*/*.jsonl",
	configure: func(f *fixture, isSandboxed bool) {
		f.setEnvironment(map[string]string{
			"ANTHROPIC_BASE_URL": f.model.url, "ANTHROPIC_API_KEY": dummyKey,
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
		})
		f.writeFile(homeDirectory+"/.claude.json", encodeJSON(object{
			"hasCompletedOnboarding": true,
			"customApiKeyResponses":  object{"approved": []string{dummyKey}},
			"projects":               object{projectDirectory: object{"hasTrustDialogAccepted": true}},
		}))
		f.writeFile(homeDirectory+"/.claude/settings.json", encodeJSON(object{
			"permissions": object{"defaultMode": "acceptEdits", "allow": []string{"Bash"}},
			"sandbox":     object{"enabled": isSandboxed, "failIfUnavailable": true, "allowUnsandboxedCommands": false},
		}))
	},
	getCommand: func(prompt string, isContinued bool) []string {
		if isContinued {
			return []string{"claude", "--continue", "--print", prompt}
		}
		return []string{"claude", "--print", prompt}
	},
}

const codexConfig = `model = "mock"
model_provider = "mock"
approval_policy = "never"
sandbox_mode = %q
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
model_providers.mock = { name = "mock", base_url = "%s/v1", env_key = "MOCK_API_KEY", wire_api = "responses" }
projects.%q.trust_level = "trusted"
projects.%q.trust_level = "trusted"
`

var codexDriver = &agentDriver{
	name:           "codex",
	transcriptGlob: ".codex/sessions/*/*/*/*.jsonl",
	configure: func(f *fixture, isSandboxed bool) {
		sandboxMode := "danger-full-access"
		if isSandboxed {
			sandboxMode = "workspace-write"
		}
		f.setEnvironment(map[string]string{"MOCK_API_KEY": dummyKey})
		f.writeFile(homeDirectory+"/.codex/config.toml",
			fmt.Sprintf(codexConfig, sandboxMode, f.model.url, projectDirectory, otherDirectory))
	},
	getCommand: func(prompt string, isContinued bool) []string {
		command := []string{"codex", "exec"}
		// Without the option, Codex skips an installed hook until a user trusts it in /hooks.
		if _, err := os.Stat(homeDirectory + "/.codex/hooks.json"); err == nil {
			command = append(command, "--dangerously-bypass-hook-trust")
		}
		if isContinued {
			command = append(command, "resume", "--last")
		}
		return append(command, prompt)
	},
}

var geminiDriver = &agentDriver{
	name:           "gemini",
	transcriptGlob: ".gemini/tmp/*/chats/*",
	configure: func(f *fixture, isSandboxed bool) {
		f.setEnvironment(map[string]string{"GOOGLE_GEMINI_BASE_URL": f.model.url, "GEMINI_API_KEY": dummyKey})
		f.writeFile(homeDirectory+"/.gemini/settings.json", encodeJSON(object{
			"general": object{"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
			// A fixed model spares the request that selects one.
			"model":   object{"name": "gemini-2.5-pro"},
			"privacy": object{"usageStatisticsEnabled": false},
			"security": object{
				"auth":           object{"selectedType": "gemini-api-key"},
				"folderTrust":    object{"enabled": false},
				"toolSandboxing": isSandboxed,
			},
		}))
	},
	getCommand: func(prompt string, isContinued bool) []string {
		command := []string{"gemini", "--approval-mode", "yolo", "--prompt", prompt}
		if isContinued {
			command = append(command, "--resume", "latest")
		}
		return command
	},
}

// conversation is a sequence of turns with one agent.
type conversation struct {
	f           *fixture
	driver      *agentDriver
	protection  protection
	isSandboxed bool
	turnCount   int
}

func (f *fixture) startConversation(driver *agentDriver, isSandboxed bool, protection protection) *conversation {
	driver.configure(f, isSandboxed)
	if protection.hasHooks {
		f.runCommand("stet", "hook", "install", "--user", driver.name)
	}
	return &conversation{f: f, driver: driver, protection: protection, isSandboxed: isSandboxed}
}

// runTurn starts the agent with the next prompt, which the model answers with calls. It returns their results.
func (c *conversation) runTurn(calls ...toolCall) []string {
	c.f.t.Helper()
	turn := c.f.model.addTurn(calls...)
	output := c.f.runCommand(slices.Concat(c.protection.prefix, c.driver.getCommand(turn.prompt, c.turnCount > 0))...)
	c.turnCount++
	results, isComplete := turn.getResults()
	c.f.t.Logf("output of %s:\n%s\ntool results:\n%s", turn.prompt, output, strings.Join(results, "----\n"))
	if !isComplete {
		c.f.t.Fatalf("%s exited after %d of %d tool calls", c.driver.name, len(results), len(calls))
	}
	return results
}
