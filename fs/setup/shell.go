package setup

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"stet/fs/agent"
	"stet/fs/hook/install"
	"stet/platform/pathutil"
)

// ShouldRunCommand is the hidden subcommand with which a shell function calls [ShouldRun].
const ShouldRunCommand = "should-run"

const (
	blockStart = "# >>> stet setup >>>"
	blockEnd   = "# <<< stet setup <<<"

	// The functions leave one of the user's own in effect. With the keyword, an alias of the name is not expanded.
	posixFunction = `typeset -f %[1]s >/dev/null || function %[1]s {
  if command stet %[2]s %[1]s "$@"; then command stet run -- %[1]s "$@"; else command %[1]s "$@"; fi
}
`
	fishFunction = `if not functions -q %[1]s
  function %[1]s
    if command stet %[2]s %[1]s $argv; command stet run -- %[1]s $argv; else; command %[1]s $argv; end
  end
end
`
)

var blockPattern = regexp.MustCompile(`(?ms)^` + blockStart + `\r?$.*?^` + blockEnd + `\r?$\n?`)

// listShellTargets returns a target for the login shell, and for each other shell that has a configuration.
func listShellTargets(home string, agents []*agent.Adapter) (targets []Target) {
	bashrc, zshrc := filepath.Join(home, ".bashrc"), filepath.Join(cmp.Or(os.Getenv("ZDOTDIR"), home), ".zshrc")
	fishDirectory := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "fish")
	shells := []struct{ name, configuration, path, template string }{
		{name: "bash", configuration: bashrc, path: bashrc, template: posixFunction},
		{name: "zsh", configuration: zshrc, path: zshrc, template: posixFunction},
		{
			name: "fish", configuration: fishDirectory, path: filepath.Join(fishDirectory, "conf.d", "stet.fish"),
			template: fishFunction,
		},
	}
	for _, shell := range shells {
		if filepath.Base(os.Getenv("SHELL")) != shell.name && !pathutil.Exists(shell.configuration) {
			continue
		}
		block := formatBlock(shell.template, agents)
		targets = append(targets, Target{
			Kind: KindShell, Name: shell.name, path: shell.path,
			install: func(ctx context.Context, e *editor) (install.Result, error) {
				return e.setBlock(ctx, shell.path, block)
			},
			remove: func(ctx context.Context, e *editor) (install.Result, error) {
				return e.setBlock(ctx, shell.path, "")
			},
		})
	}
	return targets
}

// formatBlock returns the functions of the agents that a run can contain, or "" if there is none.
func formatBlock(template string, agents []*agent.Adapter) string {
	var functions strings.Builder
	for _, adapter := range agents {
		if adapter.Launch != nil {
			fmt.Fprintf(&functions, template, adapter.Name, ShouldRunCommand)
		}
	}
	if functions.Len() == 0 {
		return ""
	}
	return blockStart + "\n# These start each agent with `stet run`. `stet setup --remove` removes them.\n" +
		functions.String() + blockEnd + "\n"
}

// setBlock replaces stet's block in the file at path, or appends block if the file has none.
func (e *editor) setBlock(ctx context.Context, path, block string) (install.Result, error) {
	current, err := readFileState(path)
	if err != nil {
		return install.Result{}, err
	}
	text := current.content
	switch blockCount := len(blockPattern.FindAllStringIndex(text, -1)); {
	case strings.Count(text, blockStart) != blockCount:
		return install.Result{}, fmt.Errorf("edit %s: the line %q has no matching %q; the file is unchanged",
			path, blockStart, blockEnd)
	case blockCount > 0:
		text = blockPattern.ReplaceAllLiteralString(text, block)
	case block != "" && text != "" && !strings.HasSuffix(text, "\n"):
		text += "\n" + block
	default:
		text += block
	}
	if text == current.content {
		return install.Result{}, nil
	}
	if err := e.setFileState(ctx, path, fileState{content: text, exists: true}); err != nil {
		return install.Result{}, err
	}
	return install.Result{ChangedPaths: []string{path}}, nil
}
