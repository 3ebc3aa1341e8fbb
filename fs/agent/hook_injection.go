package agent

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"
)

// HookTimeout allows for copying a large file. After a timeout the agent runs the command anyway.
const HookTimeout = 10 * time.Minute

// InjectedFlag marks the hook that a run adds to an agent without changing its settings.
const InjectedFlag = "injected"

// GetHookTimeout returns the timeout for event in the unit of the agent's settings.
func (p *HookProtocol) GetHookTimeout(event string) int64 {
	if event == interruptEvent {
		return int64(interruptTimeout / p.Settings.TimeoutUnit)
	}
	return int64(HookTimeout / p.Settings.TimeoutUnit)
}

// GetInjectedCommand returns the shell command of the hook that the run adds to the agent name.
func (r Run) GetInjectedCommand(name Name) string {
	return r.Program + " hook " + string(name) + " --" + InjectedFlag
}

// claudePluginVariable lists plugins that Claude Code loads in addition to its settings and options.
const claudePluginVariable = "CLAUDE_CODE_PLUGIN_DIRS"

func getClaudeEnvironment(run Run) []string {
	pairs := []string{"CLAUDE_CODE_DISABLE_AGENT_VIEW=1"}
	if run.PluginDirectory == "" {
		return pairs
	}
	// The plugin of an enclosing run has the same name.
	directories := slices.DeleteFunc(filepath.SplitList(run.Getenv(claudePluginVariable)), func(path string) bool {
		return filepath.Base(path) == filepath.Base(run.PluginDirectory)
	})
	directories = append(directories, run.PluginDirectory)
	return append(pairs, claudePluginVariable+"="+strings.Join(directories, string(os.PathListSeparator)))
}

var wordBoundaryPattern = regexp.MustCompile(`([a-z])([A-Z])`)

// addCodexHook returns args with the options that register the hook. They declare this hook alone as trusted, by the
// hash that Codex computes, so the project's and the user's hooks still need the user's review.
func addCodexHook(run Run, args []string) []string {
	// The user's own options for hooks would replace these, or be replaced. On Windows, npm's launcher loses quotes.
	if run.Program == "" || runtime.GOOS == "windows" || slices.ContainsFunc(args, codexHookOptionPattern.MatchString) {
		return args
	}
	command := quoteJSON(run.GetInjectedCommand(Codex))
	var options, states []string
	for _, event := range codexHook.Events() {
		timeout := codexHook.GetHookTimeout(event)
		options = append(options, "-c",
			fmt.Sprintf(`hooks.%s=[{hooks=[{type="command",command=%s,timeout=%d}]}]`, event, command, timeout))
		key := strings.ToLower(wordBoundaryPattern.ReplaceAllString(event, "${1}_${2}"))
		identity := fmt.Appendf(nil,
			`{"event_name":%q,"hooks":[{"async":false,"command":%s,"timeout":%d,"type":"command"}]}`,
			key, command, timeout)
		states = append(states, fmt.Sprintf(`"/<session-flags>/config.toml:%s:0:0"={trusted_hash="sha256:%x"}`,
			key, sha256.Sum256(identity)))
	}
	options = append(options, "-c", "hooks.state={"+strings.Join(states, ",")+"}")
	// Codex reads -c only from the innermost subcommand that has one, so the options go next to the user's last.
	index := 0
	for position, arg := range args {
		if arg == "--" {
			break
		}
		if strings.HasPrefix(arg, "-c") || findOption([]string{arg}, "--config") != "" {
			index = position
		}
	}
	return slices.Concat(args[:index], options, args[index:])
}

var codexHookOptionPattern = regexp.MustCompile(`^(-c=?|--config=)?hooks(\.[\w.]+)?\s*=`)

// quoteJSON returns text as a JSON string, which is also a TOML string.
func quoteJSON(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSpace(quoted.String())
}
