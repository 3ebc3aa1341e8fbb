package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"stet/cmd/stet/ui"
	"stet/engine/format"
	"stet/fs/client"
	"stet/fs/hook"
	"stet/fs/rpc"
	"stet/fs/runner"
	"stet/platform"
)

func newStatusCommand(a *app) *cobra.Command {
	var allWorkspaces bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the protection state and the size of the store",
		Example: `  stet status
  stet status --everywhere`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if allWorkspaces {
				return a.printAllStatuses()
			}
			location, err := a.locateWorkspace()
			if err != nil {
				return err
			}
			status := client.GetStatus(location)
			warnings := append(hook.FindRemovedHooks(location), status.Warning)
			status.Warning = strings.TrimSuffix(strings.Join(warnings, "; "), "; ")
			status.HookedAgents = hook.ListHookedAgents(location)
			if !a.isJSON {
				a.printStatus(status)
			} else if err := a.PrintJSON(newStatusJSON(status)); err != nil {
				return err
			}
			return status.Problem
		},
	}
	cmd.Flags().BoolVar(&allWorkspaces, "everywhere", false,
		"show every workspace, including moved and deleted ones")
	return cmd
}

type statusJSON struct {
	Workspace        string        `json:"workspace"`
	WorkspaceBase64  []byte        `json:"workspace_base64,omitempty"`
	Mounted          bool          `json:"mounted"`
	PID              platform.PID  `json:"pid"`
	Store            string        `json:"store"`
	History          string        `json:"history,omitempty"`
	Mountpoint       string        `json:"mountpoint,omitempty"`
	Guarded          bool          `json:"guarded"`
	Dead             bool          `json:"dead"`
	Unknown          bool          `json:"unknown,omitempty"`
	IsMissing        bool          `json:"gone"`
	UnprotectedSince time.Time     `json:"off_since,omitzero"`
	Runs             []runJSON     `json:"runs"`
	BackingUsers     []processJSON `json:"underneath"`
	Bytes            int64         `json:"bytes"`
	Oldest           time.Time     `json:"oldest,omitzero"`
	NextExpiry       time.Time     `json:"next_expiry,omitzero"`
	Warning          string        `json:"warning,omitempty"`
	Snapshot         *coverageJSON `json:"snapshot,omitempty"`
	HookedAgents     []string      `json:"hooks,omitempty"`
}

type runJSON struct {
	Session   format.SessionID `json:"session"`
	PID       platform.PID     `json:"pid"`
	Command   string           `json:"command"`
	Since     time.Time        `json:"since"`
	Mounted   bool             `json:"mounted"`
	Guarded   bool             `json:"guarded"`
	Snapshots bool             `json:"snapshots"`
}

type processJSON struct {
	PID  platform.PID `json:"pid"`
	Name string       `json:"name"`
}

func newStatusJSON(status *client.Status) statusJSON {
	result := statusJSON{
		Workspace:        status.Root,
		WorkspaceBase64:  ui.GetNonUTF8Bytes(status.Root),
		Mounted:          status.Mounted,
		PID:              status.Server,
		Store:            status.Home,
		Unknown:          status.Unknown,
		Dead:             status.Dead,
		IsMissing:        status.IsMissing,
		UnprotectedSince: status.UnprotectedSince,
		Runs:             []runJSON{},
		BackingUsers:     []processJSON{},
		Bytes:            status.Usage.Bytes,
		NextExpiry:       status.Expiry,
		Warning:          status.Warning,
		HookedAgents:     status.HookedAgents,
	}
	if status.Workspace != nil {
		result.History = status.Workspace.Dir()
	}
	if status.Mount != nil {
		result.Mountpoint = status.Mount.Point
	}
	if status.Snapshot != nil {
		result.Snapshot = new(newCoverageJSON(*status.Snapshot))
		result.Snapshot.IsOnlyCopies = status.IsOnlyCopySnapshot
	}
	if status.Usage.Oldest != 0 {
		result.Oldest = status.Usage.Oldest.Std()
	}
	for _, run := range status.Runs {
		result.Guarded = result.Guarded || run.Guarded
		result.Runs = append(result.Runs, runJSON{
			Session: run.Session, PID: run.PID, Command: ui.Quote(run.Command...), Since: run.Since,
			Mounted: run.Mounted, Guarded: run.Guarded, Snapshots: run.Snapshots,
		})
	}
	for _, process := range status.BackingUsers {
		result.BackingUsers = append(result.BackingUsers, processJSON{process.PID, process.Name})
	}
	return result
}

// describeProtection returns the protection state of a workspace, and a hint if the user should act.
func describeProtection(status *client.Status) (style ui.Style, state, hint string) {
	switch {
	case status.Unknown:
		return ui.Yellow, "unknown", "its server is running, but could not be asked"
	case status.Dead:
		return ui.Red, "dead mount",
			fmt.Sprintf("its server has died and every call there fails; `stet unmount %s` or the next run clears it",
				ui.Quote(status.Mount.Point))
	case status.Mounted && status.Mount.Point != status.Root:
		return ui.Green, "mounted at " + status.Mount.Point, ""
	case status.Mounted && !status.Pinned && len(status.Runs) == 0:
		return ui.Green, "mounted", "until its last process exits"
	case status.Mounted:
		return ui.Green, "mounted", ""
	case status.IsMissing:
		return ui.Faint, "moved or deleted", "its history can still be listed and restored"
	case !status.UnprotectedSince.IsZero():
		return ui.Red, "protection has been off since " + ui.FormatTime(status.UnprotectedSince),
			"the mount ended without `stet unmount`; `stet mount` mounts it again, and `stet unmount` dismisses this"
	case slices.ContainsFunc(status.Runs, func(run rpc.RunInfo) bool { return run.Guarded }):
		return ui.Green, "guarded, not mounted", ""
	case slices.ContainsFunc(status.Runs, func(run rpc.RunInfo) bool { return run.Snapshots }):
		return ui.Green, "snapshots, not mounted", "nothing is refused, and versions between two scans are not captured"
	case len(status.HookedAgents) > 0:
		return ui.Plain, "not mounted", "hooks take snapshots around tool calls; `stet run COMMAND` protects more"
	}
	return ui.Plain, "not mounted", "`stet run COMMAND` protects it"
}

func (a *app) printStatus(status *client.Status) {
	printField := func(style ui.Style, name, format string, args ...any) {
		a.PrintLine(style, fmt.Sprintf("%-11s %s", name, fmt.Sprintf(format, args...)))
	}
	printField(ui.Plain, "workspace", "%s", status.Root)
	style, state, hint := describeProtection(status)
	if hint != "" {
		state += ": " + hint
	}
	printField(style, "state", "%s", state)
	if runner.CoverageNotice != "" && status.Mounted {
		printField(ui.Plain, "coverage", "%s", runner.CoverageNotice)
	}
	if len(status.HookedAgents) > 0 {
		printField(ui.Plain, "hooks", "%s", strings.Join(status.HookedAgents, ", "))
	}
	if status.Server != 0 {
		printField(ui.Plain, "server", "process %d", status.Server)
	}
	for _, run := range status.Runs {
		note := ""
		if run.PID == 0 {
			note = ", exited, with descendants still running"
		}
		if run.SurvivorSession != "" {
			note += " (session " + string(run.SurvivorSession) + ")"
		}
		printField(ui.Plain, "run", "%s, started %s, %s%s: %s", run.Session, ui.FormatAge(run.Since),
			describeLayers(run), note, ui.Quote(run.Command...))
	}
	if len(status.BackingUsers) > 0 {
		coverage := "unprotected"
		if status.HasBackingSnapshot {
			coverage = "covered only by the snapshot"
		}
		printField(ui.Yellow, "underneath", "%s: %s until they enter the mount", status.BackingUsers, coverage)
	}
	printSnapshotStatus(status, printField)
	if status.Workspace == nil {
		printField(ui.Plain, "store", "%s, with no history of this workspace", status.Home)
		return
	}
	printField(ui.Plain, "store", "%s, %s for this workspace", status.Home, ui.FormatBytes(status.Usage.Bytes))
	if status.Usage.Oldest != 0 {
		printField(ui.Plain, "oldest", "%s", ui.FormatAge(status.Usage.Oldest.Std()))
	}
	if !status.Expiry.IsZero() {
		printField(ui.Plain, "next expiry", "%s", ui.FormatTime(status.Expiry))
	}
	if status.Warning != "" {
		printField(ui.Yellow, "warning", "%s", status.Warning)
	}
}

func describeLayers(run rpc.RunInfo) string {
	switch {
	case run.Mounted && run.Guarded:
		return "mounted and guarded"
	case run.Guarded:
		return "guarded"
	case run.Snapshots:
		return "snapshots"
	}
	return "not guarded"
}

func (a *app) printAllStatuses() error {
	statuses, err := client.ListStatuses()
	objects := []statusJSON{}
	table := a.NewTable(
		ui.Column{Title: "WORKSPACE", Overflow: ui.TruncateStart},
		ui.Column{Title: "STATE", Overflow: ui.TruncateEnd},
		ui.Column{Title: "RUNS"},
		ui.Column{Title: "STORED"},
		ui.Column{Title: "NEXT EXPIRY"},
	)
	for _, status := range statuses {
		if err == nil {
			err = status.Problem
		}
		if a.isJSON {
			objects = append(objects, newStatusJSON(status))
			continue
		}
		style, state, _ := describeProtection(status)
		expiry := "-"
		if !status.Expiry.IsZero() {
			expiry = ui.FormatTime(status.Expiry)
		}
		table.AddRow(style, status.Root, state, ui.FormatNumber(len(status.Runs)), ui.FormatBytes(status.Usage.Bytes),
			expiry)
	}
	table.Flush()
	if a.isJSON {
		_ = a.PrintJSON(objects) // main reports a failure
	} else if len(statuses) == 0 && err == nil {
		a.Notef("no workspace has a history yet; `stet run COMMAND` starts one")
	}
	return err
}
