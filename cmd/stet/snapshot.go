package main

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"stet/cmd/stet/ui"
	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/snapshot"
	"stet/fs/client"
	"stet/fs/server"
)

func newSnapshotCommand(a *app) *cobra.Command {
	var message string
	cmd := &cobra.Command{
		Use:   "snapshot [-m MESSAGE]",
		Short: "Mark the current state of the workspace, to return to it later",
		Long: `Copy what is new in the workspace to the store, and print an ID for the current state.
It needs no mount, and covers the later changes of any program.`,
		Example: `  stet snapshot -m "before the upgrade"
  stet undo --since b7x2md           return to it
  stet restore --at b7x2md --to old  copy its files to another directory`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return runSnapshot(a, message) },
	}
	cmd.Flags().StringVarP(&message, "message", "m", "", "the `MESSAGE` that stet list shows")
	return cmd
}

func runSnapshot(a *app, message string) error {
	location, err := a.locateWorkspace()
	if err != nil {
		return err
	}
	ctx, stop := newInterruptContext()
	defer stop()
	updateProgress, clearProgress := a.StartProgress()
	reply, err := client.Scan(ctx, location, server.ScanRequest{}, updateProgress)
	clearProgress()
	if err != nil {
		return err
	}
	if !reply.IsComplete {
		return withHint(errors.New("the snapshot was interrupted"), "run the command again to resume it")
	}
	if count := len(reply.LostPaths); count > 0 {
		a.Notef("lost %s that no snapshot covered; see `stet list`", ui.FormatCount(count, "file"))
	}
	if err := client.CheckWorkspaceCopied(location, reply.Coverage); err != nil {
		return err
	}
	id, err := client.MarkSnapshot(ctx, location, message)
	if err != nil {
		return err
	}
	if a.isJSON {
		return a.PrintJSON(markerJSON{ID: id, coverageJSON: newCoverageJSON(reply.Coverage)})
	}
	a.PrintLine(ui.Plain, string(id))
	a.Notef("the snapshot has %s; `stet undo --since %s` returns to it", formatCoveredFiles(reply.Coverage), id)
	if gaps := client.DescribeGaps(reply.Coverage); gaps != "" {
		a.Notef("%s; see `stet status`", gaps)
	}
	return nil
}

// resolveAtFlag returns the time that the flag --at gives directly or by a snapshot's ID, or 0 if it is not set.
func (h *historyView) resolveAtFlag(at sinceFlag) (format.Timestamp, error) {
	timestamp := cmp.Or(h.findMarkerTime(at), at.time.getTimestamp())
	if timestamp == 0 && at.id != "" {
		return 0, newUsageError("--at %q names no snapshot, and is no time: %v", at.id, at.timeErr)
	}
	return timestamp, nil
}

// findMarkerTime returns the time of the snapshot that flag names, or 0.
// A time takes precedence over the prefix of an ID.
func (h *historyView) findMarkerTime(flag sinceFlag) format.Timestamp {
	input := format.NormalizeID(flag.String())
	if !format.IsValidID(input) || input == history.LastTurn {
		return 0
	}
	markers := h.catalog.LoadOwn().Summaries.Filter(func(txn *history.Summary) bool {
		return txn.Kind == format.TxnMarker
	})
	marker, err := markers.FindTransaction(input)
	if err != nil || flag.id == "" && string(marker.ID) != input {
		return 0
	}
	return marker.Time
}

func formatCoveredFiles(coverage snapshot.Coverage) string {
	return fmt.Sprintf("%s (%s)", ui.FormatCount(coverage.FileCount, "file"), ui.FormatBytes(coverage.Bytes))
}

type markerJSON struct {
	ID format.TxnID `json:"id"`
	coverageJSON
}

type coverageJSON struct {
	Time         time.Time `json:"time"`
	IsComplete   bool      `json:"complete"`
	IsOnlyCopies bool      `json:"only_copies"`
	FileCount    int       `json:"files"`
	Bytes        int64     `json:"bytes"`
	GapCount     int       `json:"not_covered_count"`
	Gaps         []gapJSON `json:"not_covered"`
}

type gapJSON struct {
	Path       string          `json:"path"`
	PathBase64 []byte          `json:"path_base64,omitempty"`
	Reason     snapshot.Reason `json:"reason"`
	Bytes      int64           `json:"bytes"`
}

func newCoverageJSON(coverage snapshot.Coverage) coverageJSON {
	result := coverageJSON{
		Time: coverage.Time.Std(), IsComplete: coverage.IsComplete, FileCount: coverage.FileCount,
		Bytes: coverage.Bytes, GapCount: coverage.GapCount, Gaps: []gapJSON{},
	}
	for _, gap := range coverage.Gaps {
		path := string(gap.Path)
		result.Gaps = append(result.Gaps,
			gapJSON{Path: path, PathBase64: ui.GetNonUTF8Bytes(path), Reason: gap.Reason, Bytes: gap.Bytes})
	}
	return result
}

// fieldPrinter prints one named line of `stet status`.
type fieldPrinter func(style ui.Style, name, format string, args ...any)

// printSnapshotStatus prints what the workspace's snapshot covers, and what it does not.
func printSnapshotStatus(status *client.Status, printField fieldPrinter) {
	const maxListedGaps = 10
	coverage := status.Snapshot
	if coverage == nil {
		return
	}
	scope := "later versions are not covered until the next scan"
	if status.IsOnlyCopySnapshot {
		scope = "only copies and .git; not committed files or dependency directories"
	}
	printField(ui.Plain, "snapshot", "%s, scanned %s: %s", formatCoveredFiles(*coverage),
		ui.FormatAge(coverage.Time.Std()), scope)
	if !coverage.IsComplete {
		printField(ui.Yellow, "not covered", "what the last scan had not reached; `stet snapshot` completes it")
	}
	listedGaps := coverage.Gaps[:min(len(coverage.Gaps), maxListedGaps)]
	for _, gap := range listedGaps {
		printField(ui.Yellow, "not covered", "%s: %s", gap.Path, gap.Reason.Explain())
	}
	if count := coverage.GapCount - len(listedGaps); count > 0 {
		printField(ui.Yellow, "not covered", "%s more; `stet status --json` lists the first %s",
			ui.FormatNumber(count), ui.FormatNumber(snapshot.MaxGaps))
	}
}
