package agent

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Launch describes how to keep an agent's commands inside a run. An agent that hands them to a daemon escapes the
// run's guard and session, because the daemon is not a descendant of the run.
type Launch struct {
	// environment returns the NAME=VALUE pairs that turn the daemon off and may add the run's hook. They reach the
	// agent through any wrapper.
	environment func(run Run) []string
	// check returns an error with the fix if args, which follow the agent's name, cannot work without the daemon.
	check func(run Run, args []string) error
	// addHook, if not nil, returns args with the options that add the run's hook.
	addHook func(run Run, args []string) []string
	// socket matches the paths of the daemon's sockets.
	socket *regexp.Regexp
}

// Run describes the run in which an agent may start.
type Run struct {
	Guarded bool
	Getenv  func(name string) string
	// Program is the shell word that starts stet. PluginDirectory holds a Claude Code plugin with the run's hook.
	// If they are empty, the run adds no hook.
	Program, PluginDirectory string
}

// Environment returns the NAME=VALUE pairs that every command of the run needs, since any of them may start an agent.
func (r Run) Environment() []string {
	var pairs []string
	for _, adapter := range All() {
		if adapter.Launch != nil {
			pairs = append(pairs, adapter.Launch.environment(r)...)
		}
	}
	return pairs
}

// wrappers are programs that start the program that one of their arguments names.
var wrappers = []string{
	"bun", "bunx", "caffeinate", "env", "mise", "nice", "node", "nohup", "npm", "npx", "pnpm", "pnpx", "setsid",
	"stdbuf", "time", "timeout", "yarn",
}

// PrepareCommand returns the command line to start for command, or an error with the fix if command starts an agent
// whose own commands would be outside the run.
func (r Run) PrepareCommand(command []string) ([]string, error) {
	for index, word := range command {
		if adapter := findLaunchedAdapter(word); adapter != nil {
			if err := adapter.Launch.check(r, command[index+1:]); err != nil {
				return nil, err
			}
			wrapper := insertAssignments(command[:index], adapter.Launch.environment(r))
			args := command[index+1:]
			if adapter.Launch.addHook != nil && isExecuted(command[:index], word) {
				args = adapter.Launch.addHook(r, args)
			}
			return slices.Concat(wrapper, []string{word}, args), nil
		}
		if index == 0 && !slices.Contains(wrappers, getProgramName(word)) {
			break
		}
	}
	return command, nil
}

// transparentWordPattern matches what may precede a program that receives all later arguments unchanged: a wrapper,
// an option without a value, an assignment, or a number.
var transparentWordPattern = regexp.MustCompile(`^((.*/)?(bunx|caffeinate|env|nice|node|nohup|npx|pnpx|setsid|stdbuf|` +
	`time|timeout)|--?|-[iny]|--yes|\w+=.*|-?\d[\d.]*[smhd]?)$`)

// isExecuted reports whether word, after the words of wrapper, is certainly the agent that starts. It is not in
// `npm install PACKAGE`, nor if it is the user's own script.
func isExecuted(wrapper []string, word string) bool {
	isOpaque := func(word string) bool { return !transparentWordPattern.MatchString(word) }
	isOwnScript := filepath.Ext(word) != "" && !strings.Contains(word, "@")
	return !isOwnScript && !slices.ContainsFunc(wrapper, isOpaque)
}

// insertAssignments inserts pairs after the options of each `env` in wrapper, since -i and -u remove variables.
func insertAssignments(wrapper, pairs []string) []string {
	index := slices.IndexFunc(wrapper, func(word string) bool { return getProgramName(word) == "env" })
	if index < 0 {
		return wrapper
	}
	for index++; index < len(wrapper) && strings.HasPrefix(wrapper[index], "-"); index++ {
		if !envOptionPattern.MatchString(wrapper[index]) {
			return wrapper
		}
		if envValueOptionPattern.MatchString(wrapper[index]) {
			index++
		}
	}
	if index > len(wrapper) {
		return wrapper
	}
	return slices.Concat(wrapper[:index], pairs, insertAssignments(wrapper[index:], pairs))
}

var (
	// envOptionPattern matches the options of `env` that assignments may follow.
	envOptionPattern = regexp.MustCompile(`^(--?|-i?([uC].*)?|--ignore-environment|--(unset|chdir)(=.*)?)$`)
	// envValueOptionPattern matches those whose value is the next argument.
	envValueOptionPattern = regexp.MustCompile(`^(-i?[uC]|--unset|--chdir)$`)
)

// findLaunchedAdapter returns the adapter, among those with a Launch, whose executable or npm package word names.
func findLaunchedAdapter(word string) *Adapter {
	isInPackage := func(fragment string) bool {
		return strings.Contains("/"+filepath.ToSlash(word), strings.TrimSuffix(fragment, "/"))
	}
	for _, adapter := range All() {
		isNamed := slices.Contains(adapter.Identity.Executables, getProgramName(word))
		if adapter.Launch != nil && (isNamed || slices.ContainsFunc(adapter.Identity.Packages, isInPackage)) {
			return adapter
		}
	}
	return nil
}

func getProgramName(path string) string {
	return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
}

// IsDaemonSocket reports whether path is a socket of an agent's daemon.
func IsDaemonSocket(path string) bool {
	return slices.ContainsFunc(All(), func(a *Adapter) bool {
		return a.Launch != nil && a.Launch.socket != nil && a.Launch.socket.MatchString(path)
	})
}

// findOption returns the first of names that args has before "--", alone or as NAME=VALUE, or "".
func findOption(args []string, names ...string) string {
	for _, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		if arg == "--" {
			break
		}
		if slices.Contains(names, name) {
			return name
		}
	}
	return ""
}

// findSubcommand returns the first of subcommands whose words args starts with, or "".
func findSubcommand(args []string, subcommands ...string) string {
	for _, subcommand := range subcommands {
		words := strings.Fields(subcommand)
		if len(args) >= len(words) && slices.Equal(args[:len(words)], words) {
			return subcommand
		}
	}
	return ""
}

func newDaemonError(name Name, usage, fix string) error {
	return fmt.Errorf("`%s %s` hands commands to a daemon that other projects share, outside this run's protection\n%s",
		name, usage, fix)
}
