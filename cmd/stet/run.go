package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"stet/cmd/stet/ui"
	"stet/engine/format"
	"stet/fs/client"
	"stet/fs/hook"
	"stet/fs/runner"
	"stet/platform"
)

// exitUnprotected is the status of a run whose protection could not start.
const exitUnprotected = 125

func newRunCommand(a *app) *cobra.Command {
	options := runner.Options{Notify: a.notify, StartProgress: a.StartProgress}
	cmd := &cobra.Command{
		Use:   "run [flags] [--] [COMMAND...]",
		Short: "Run a command, and capture whatever it deletes or overwrites",
		Long: `Run a command, or your shell, and capture whatever it and its descendants destroy.

A mount covers the workspace: the enclosing mount, else the git top level, else
the current directory. On Linux a guard covers everything else. sudo does not
work under the guard; add --no-guard if the command needs it. With neither a
mount nor a guard, snapshots cover the workspace.

The exit status is the command's, or 125 if protection could not start.`,
		Example: `  stet run claude
  stet run --protect data -- make clean
  stet run                     a protected shell`,
		RunE: func(cmd *cobra.Command, args []string) error {
			options.Dir, options.Command = a.directory, args
			if len(args) == 0 {
				options.Command = []string{getUserShell()}
			}
			if notice := hook.CheckTurnRecording(options.Command, options.Dir); notice != "" {
				a.notify(notice)
			}
			result, err := runner.Run(cmd.Context(), options)
			if failure, ok := errors.AsType[*runner.CommandError](err); ok {
				return exitWith(failure.Status, err)
			} else if err != nil {
				return exitWith(exitUnprotected, err)
			}
			a.printRunSummary(result)
			if result.Signal != 0 {
				platform.ExitWithSignal(result.Signal)
			}
			return exitWith(result.Status, nil)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	addProtectionFlags(flags, &options.RootFlags)
	flags.BoolVar(&options.NoGuard, "no-guard", false, "cover only the workspace, so that sudo works")
	flags.BoolVar(&options.NoMount, "no-mount", false, "cover the workspace with the guard, or else with snapshots")
	return cmd
}

func addProtectionFlags(flags *pflag.FlagSet, roots *client.RootFlags) {
	flags.StringArrayVar(&roots.Protect, "protect", nil, "refuse to destroy what is in `PATH`; may be repeated")
	flags.StringArrayVar(&roots.Unprotect, "unprotect", nil, "remove the default protection of `PATH`; may be repeated")
}

func (a *app) notify(line string) { a.Notef("%s", line) }

func getUserShell() string {
	name, fallback := os.Getenv("SHELL"), "/bin/sh"
	if runtime.GOOS == "windows" {
		fallback = "cmd.exe"
	}
	if name == "" {
		return fallback
	}
	return name
}

type runResultJSON struct {
	Session     format.SessionID `json:"session"`
	Status      int              `json:"status"`
	Files       int              `json:"files"`
	Directories int              `json:"folders"`
	Bytes       int64            `json:"bytes"`
	Commands    int              `json:"commands"`
	Refused     int              `json:"refused"`
	Unseen      int              `json:"unseen"`
	OnlyCopies  int              `json:"only_copies,omitempty"`
	NotCovered  int              `json:"not_covered"`

	Mounted        bool   `json:"mounted"`
	Guarded        bool   `json:"guarded"`
	Snapshots      bool   `json:"snapshots"`
	FallbackReason string `json:"fallback_reason,omitempty"`

	Survivors       []processJSON    `json:"survivors,omitempty"`
	SurvivorSession format.SessionID `json:"survivor_session,omitempty"`
}

func newRunResultJSON(result *runner.Result) runResultJSON {
	object := runResultJSON{
		Session: result.Session, Status: result.Status, SurvivorSession: result.Survivors.Session,
		Files: result.Files, Directories: result.Directories, Bytes: result.Bytes,
		Commands: result.Commands, Refused: result.Refused, Unseen: result.Unseen,
		NotCovered: result.NotCovered + result.UnlistedDirectories,
		Mounted:    result.Mounted, Guarded: result.Guarded, Snapshots: result.Snapshots,
		FallbackReason: result.FallbackReason,
		OnlyCopies:     len(result.OnlyCopies),
	}
	for _, process := range result.Survivors.Processes {
		object.Survivors = append(object.Survivors, processJSON{process.PID, process.Name})
	}
	return object
}

// printRunSummary prints to standard error, even with --json, because standard output belongs to the child command.
func (a *app) printRunSummary(result *runner.Result) {
	if a.isJSON {
		_ = json.NewEncoder(os.Stderr).Encode(newRunResultJSON(result))
		return
	}
	if len(result.Survivors.Processes) > 0 {
		a.Notef("still running and covered, from now on in session %s: %s", result.Survivors.Session,
			result.Survivors.Processes)
	}
	var parts []string
	if result.Commands > 0 && result.Files+result.Directories > 0 {
		kept := fmt.Sprintf("%s (%s)", ui.FormatCount(result.Files, "file"), ui.FormatBytes(result.Bytes))
		if result.Files == 0 {
			kept = ui.FormatCount(result.Directories, "directory")
		}
		parts = append(parts, fmt.Sprintf("kept %s from %s", kept, ui.FormatCount(result.Commands, "command")))
	}
	if result.PartlyExpired {
		parts = append(parts, "of which cache files or intermediate versions have expired")
	}
	if result.NotCovered > 0 {
		parts = append(parts, "lost "+ui.FormatCount(result.NotCovered, "file")+" that no snapshot covered")
	}
	if result.UnlistedDirectories > 0 {
		parts = append(parts,
			"lost "+ui.FormatCount(result.UnlistedDirectories, "directory")+" that no snapshot could list")
	}
	if result.Refused > 0 {
		parts = append(parts, "refused "+ui.FormatNumber(result.Refused))
	}
	if result.Unseen > 0 {
		parts = append(parts, ui.FormatCount(result.Unseen, "call")+" went through unseen")
	}
	if len(result.OnlyCopies) > 0 {
		parts[0] += ", including " + ui.DescribeOnlyCopies(result.OnlyCopies)
	}
	if len(parts) > 0 {
		a.Notef("%s; see `stet review`", strings.Join(parts, ", "))
	}
}
