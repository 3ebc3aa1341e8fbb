package agent

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// Claude Code has one daemon per configuration directory, which also holds the login and the transcripts, so a run
// cannot have a private one. Only background sessions need it.
var claudeLaunch = &Launch{
	environment: getClaudeEnvironment,
	check:       checkClaudeArgs,
	socket:      regexp.MustCompile(`/cc-daemon-\d+/[0-9a-f]+/control\.sock$`),
}

func checkClaudeArgs(_ Run, args []string) error {
	if option := findOption(args, "--tmux", "--desktop"); option != "" {
		return fmt.Errorf("`claude %s` hands the session to another program, outside this run's protection\n"+
			"omit %[1]s; `stet run claude` works in any terminal, also inside tmux", option)
	}
	usage := cmp.Or(findOption(args, "--bg", "--background"), findSubcommand(args, "agents", "attach", "respawn"))
	if usage == "" {
		return nil
	}
	return newDaemonError(Claude, usage,
		"use `stet run claude` (with --resume for an earlier session), in tmux if it must outlive the terminal, "+
			"or `stet run claude -p PROMPT &`")
}

// codexExecutorVariable selects where Codex runs commands. Once it is set, Codex uses its embedded server, as with
// --no-daemon. The empty value selects the local machine.
const codexExecutorVariable = "CODEX_EXEC_SERVER_URL"

var codexLaunch = &Launch{
	environment: func(run Run) []string {
		return []string{codexExecutorVariable + "=" + run.Getenv(codexExecutorVariable)}
	},
	check:   checkCodexArgs,
	addHook: addCodexHook,
	socket:  regexp.MustCompile(`/app-server-control\.sock$|/codex-daemon-\d+/`),
}

func checkCodexArgs(run Run, args []string) error {
	if executor := run.Getenv(codexExecutorVariable); executor != "" && executor != "none" {
		return fmt.Errorf("%s makes Codex run commands in another process, outside this run's protection\nunset %[1]s",
			codexExecutorVariable)
	}
	usage := cmp.Or(findOption(args, "--remote"), findSubcommand(args, "agents", "queue", "app-server proxy",
		"app-server daemon start", "app-server daemon restart", "app-server daemon bootstrap", "remote-control start"))
	if usage == "" {
		return nil
	}
	return newDaemonError(Codex, usage, "use `stet run codex`, or `stet run codex resume` for an earlier session")
}

// Gemini CLI has no daemon of its own, but with --sandbox it has a container engine start it again. The guard does
// not exist on macOS, where that option uses Seatbelt.
var geminiLaunch = &Launch{environment: getGeminiEnvironment, check: checkGeminiArgs}

// getGeminiEnvironment covers a container sandbox that a settings file or a shell turns on. Gemini CLI reads the
// variable only then, and prints it when the engine rejects the upper-case repository name, which it does offline.
func getGeminiEnvironment(run Run) []string {
	if !run.Guarded {
		return nil
	}
	const image = "stet/CANNOT-GUARD-A-CONTAINER-use-the-setting-security.toolSandboxing-instead"
	return []string{"GEMINI_SANDBOX_IMAGE=" + image}
}

func checkGeminiArgs(run Run, args []string) error {
	// In a subcommand, -s is --scope.
	isSubcommand := findSubcommand(args, "mcp", "extensions", "extension", "skills", "skill", "hooks", "hook") != ""
	if !run.Guarded || isSubcommand {
		return nil
	}
	isDisabled := func(arg string) bool { return arg == "false" || arg == "--sandbox=false" || arg == "-s=false" }
	isSandboxed := findOption(args, "-s", "--sandbox") != "" && !slices.ContainsFunc(args, isDisabled)
	if value := run.Getenv("GEMINI_SANDBOX"); value != "" {
		isSandboxed = value != "0" && value != "false"
	}
	if !isSandboxed {
		return nil
	}
	return errors.New("the sandbox of Gemini CLI is a container, which is outside this run's guard\n" +
		"use its setting security.toolSandboxing instead, or `stet run --no-guard`, which covers only the workspace")
}
