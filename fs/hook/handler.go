package hook

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"stet/engine/format"
	"stet/fs/agent"
	"stet/fs/client"
	"stet/fs/workspace"
	"stet/platform/pathutil"
	"stet/policy/programs"
	"stet/policy/shell"
	"stet/policy/shell/simulate"
)

// Options describe one call of the hook.
type Options struct {
	DefaultDirectory string // the command's working directory, if the event names none
	IsInjected       bool   // a run has added the hook; the user has not installed it
}

// HandleEvent reads one of an agent's events from input, and returns the reply, or nil if there is nothing to say.
func HandleEvent(
	ctx context.Context, adapter *agent.Adapter, input io.Reader, options Options,
) (*agent.HookReply, error) {
	event, err := adapter.ReadHookEvent(input)
	if err != nil || event.Kind == agent.EventIgnored || options.IsInjected && client.FindEnclosingRun() == nil {
		return nil, err
	}
	event.Directory = pathutil.Canonical(cmp.Or(event.Directory, options.DefaultDirectory))
	event.ProjectDirectory = getAgentProject(adapter, cmp.Or(event.ProjectDirectory, options.DefaultDirectory))
	// A failure to record a turn must not stop the agent, or skip the check of its command.
	turn, turnErr := recordEvent(ctx, adapter, event, options.IsInjected)
	if event.Kind == agent.EventBeforeTool && event.ToolKind == agent.ToolShell && isGuarded() {
		// The guard refuses and records by itself, so only a hook that the user has installed denies commands.
		if options.IsInjected {
			saveStartTime(ctx, event)
			return nil, nil //nolint:nilnil // No reply is no objection.
		}
	} else if turn.IsDuplicate {
		return nil, turnErr
	}
	return dispatchEvent(ctx, adapter, event, turn, turnErr)
}

// dispatchEvent does the work for each kind of event. turnErr is returned unless there is a reply or another error.
func dispatchEvent(
	ctx context.Context, adapter *agent.Adapter, event agent.HookEvent, turn turnContext, turnErr error,
) (*agent.HookReply, error) {
	scan := scanAtEvent(ctx, event, turn)
	switch {
	case event.Kind == agent.EventPrompt:
		report := agent.Report{ForModel: turn.RevertNotice, ForUser: scan.formatProblems()}
		return adapter.Hook.FormatReport(event, report), turnErr
	case event.ToolKind == agent.ToolEdit && event.Kind == agent.EventBeforeTool:
		denial, err := handleBeforeEdit(ctx, event, turn, scan)
		if denial.MayRun() {
			scan.beginCall(ctx, event, turn)
		}
		return adapter.Hook.FormatDenial(denial), errors.Join(turnErr, err)
	case event.ToolKind == agent.ToolOther && event.Kind == agent.EventBeforeTool:
		scan.beginCall(ctx, event, turn)
		return nil, turnErr
	case event.ToolKind != agent.ToolShell:
		return nil, errors.Join(turnErr, scan.err, confirmEdit(ctx, event, scan))
	case event.Kind == agent.EventAfterTool:
		report, err := handleAfterCommand(ctx, adapter, event, scan)
		updateStandby(ctx, event, client.EndStandby)
		return adapter.Hook.FormatReport(event, report), err
	}
	denial, err := handleBeforeCommand(ctx, adapter, event, turn, scan)
	if err != nil {
		denial = agent.Denial{
			Reason: "stet stopped this command, because nothing can be captured: " +
				quoteError(err) + ". Ask the user.",
		}
	}
	if denial.MayRun() {
		scan.beginCall(ctx, event, turn)
		updateStandby(ctx, event, client.BeginStandby)
	}
	return adapter.Hook.FormatDenial(denial), nil
}

// isGuarded reports whether this process is under a run's guard.
func isGuarded() bool {
	run := client.FindEnclosingRun()
	if run == nil {
		return false
	}
	info := run.QueryInfo()
	return info != nil && info.Guarded
}

func handleBeforeCommand(
	ctx context.Context, adapter *agent.Adapter, event agent.HookEvent, turn turnContext, scan eventScan,
) (agent.Denial, error) {
	isCovered := newCoverageTest(event.Directory)
	simulation := simulate.New(isCovered)
	classification, err := shell.ClassifyIn(event.Command, newEnvironment(adapter, event, simulation))
	if err != nil {
		return agent.Denial{}, err
	}
	if classification.Restricted != "" {
		return denyRestricted(classification.Restricted), nil
	}
	var denial agent.Denial
	state := callState{Since: format.TimestampOf(time.Now())}
	location, err := findWorkspace(event.Directory)
	if err == nil && len(simulation.Steps) > 0 {
		denial, state.Captured, err = evaluateAndCapture(ctx, location, event, turn, simulation, isCovered, scan)
	}
	switch {
	case err != nil && slices.ContainsFunc(simulation.Steps, simulate.Step.MayDestroy):
		return denial, err
	case err == nil && denial.MayRun():
		state.Settings = snapshotSettings(adapter, location, event.Directory)
		saveCallState(ctx, location, event, state)
	}
	// A failure in stet must not stop a command that destroys nothing.
	return denial, nil
}

func newEnvironment(adapter *agent.Adapter, event agent.HookEvent, disk shell.Disk) *shell.Environment {
	return &shell.Environment{
		Directory: event.Directory,
		Disk:      disk,
		IsZsh:     programs.CommandName(os.Getenv("SHELL")) == "zsh",
		// On Windows, only Claude Code has a shell tool that runs bash.
		IsPowerShell: event.Tool == "PowerShell" || runtime.GOOS == "windows" && adapter.Name != agent.Claude,
		LookupEnv: func(name string) (string, bool) {
			// An agent sets these for its hooks, and not for its shell commands.
			if name == adapter.Hook.ProjectVariable || strings.HasPrefix(name, "CLAUDE_PLUGIN_") {
				return "", false
			}
			return os.LookupEnv(name)
		},
	}
}

// evaluateAndCapture evaluates a command's steps and, unless it is denied, captures the files that it will replace.
func evaluateAndCapture(
	ctx context.Context, location *workspace.Location, event agent.HookEvent, turn turnContext,
	simulation *simulate.Simulation, isCovered func(path string) bool, scan eventScan,
) (agent.Denial, []format.ObjectID, error) {
	rules, err := newRuleGate(ctx, location)
	if err != nil {
		return agent.Denial{}, nil, err
	}
	e := newEvaluator(rules, event.Directory, isCovered, scan)
	e.evaluateSteps(simulation)
	denial := e.getDenial(event.Command)
	if !denial.MayRun() || len(e.captures) == 0 {
		return denial, nil, nil
	}
	request := captureRequest{Command: event.Command, Session: turn.Session, Turn: turn.Turn, Tool: turn.Tool}
	captured, err := captureBeforeCommand(ctx, location, request, e.captures)
	return denial, captured, err
}

func handleAfterCommand(
	ctx context.Context, adapter *agent.Adapter, event agent.HookEvent, scan eventScan,
) (agent.Report, error) {
	var losses string
	notice := scan.formatProblems()
	scanned := scan.reply.Transactions
	location, err := findWorkspace(event.Directory)
	if err == nil && location.Workspace != nil {
		state := takeCallState(ctx, location, event)
		if scan.location != nil && scan.location.Root == location.Root {
			state.scanned, scanned = scanned, nil
		}
		losses, err = reportLosses(ctx, location, event, state)
		notice = strings.TrimSpace(notice + "\n" + repairSettings(ctx, adapter, location, state.Settings))
	}
	if len(scanned) > 0 { // the shell is outside the project
		state := callState{Since: scan.reply.Coverage.Time, scanned: scanned}
		projectLosses, projectErr := reportLosses(ctx, scan.location, event, state)
		losses, err = losses+"\n"+projectLosses, errors.Join(err, projectErr)
	}
	return agent.Report{ForModel: strings.TrimSpace(losses + "\n" + notice), ForUser: notice}, err
}

// findWorkspace returns the workspace that records a command in directory. Inside a run that is always the run's.
func findWorkspace(directory string) (*workspace.Location, error) {
	if run := client.FindEnclosingRun(); run != nil {
		return workspace.LocateHistory(run.Workspace)
	}
	location, err := workspace.Locate(directory)
	if err == nil && location.Mount == nil && containsHome(location.Root) {
		// Snapshots do not copy a home directory, so its history must not absorb the projects below it.
		return workspace.LocateRun(directory)
	}
	return location, err
}

// newCoverageTest returns a function that reports whether the mount or the guard captures a change to a path. The
// hook inherits the agent's working directory, which may be underneath the mount that directory resolves to.
func newCoverageTest(directory string) func(path string) bool {
	getCoverage := sync.OnceValue(func() client.Coverage {
		inherited := client.GetCoverage("")
		if inherited.Guard || inherited.Mount {
			return inherited
		}
		workingDirectory, _ := os.Getwd()
		named := client.GetCoverage(directory)
		if named.Mount && !pathutil.IsWithin(pathutil.Canonical(workingDirectory), named.Point) {
			return named
		}
		return inherited
	})
	return func(path string) bool {
		coverage := getCoverage()
		return coverage.Guard || coverage.Mount && pathutil.IsWithin(path, coverage.Point)
	}
}
