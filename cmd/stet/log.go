package main

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"stet/cmd/stet/ui"
	"stet/engine/history"
)

func newLogCommand(a *app) *cobra.Command {
	var since timeFlag
	cmd := &cobra.Command{
		Use:   "log",
		Short: "Print the audit log",
		Long: `Print every mount, run, refusal, apply, restore, undo, purge, expiry and lock
of the workspace, oldest first.`,
		Example: `  stet log
  stet log --since 2.days.ago --json`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			h, err := a.loadHistory()
			if err != nil {
				return err
			}
			var records []history.AuditRecord
			if h.location.Workspace != nil {
				records, err = h.catalog.Own.Reader().ReadAuditLog(h.catalog.Own.Summaries, since.getTimestamp())
				h.catalog.ReportError(err)
			}
			if len(records) == 0 {
				a.Notef("nothing is logged for %s", h.location.Root)
			}
			if a.isJSON {
				return h.checkReadErrors(a.PrintJSONList(records, ui.NewAuditRecordJSON))
			}
			a.printLog(records)
			return h.checkReadErrors(nil)
		},
	}
	cmd.Flags().Var(&since, "since", "only events since `WHEN`: "+timeExamples)
	return cmd
}

func (a *app) printLog(records []history.AuditRecord) {
	const maxPaths, maxIDs = 20, 5
	table := a.NewTable(
		ui.Column{Title: "TIME"},
		ui.Column{Title: "EVENT"},
		ui.Column{Title: "ID", Overflow: ui.TruncateDeferred},
		ui.Column{Title: "OWNER", Overflow: ui.TruncateEnd},
		ui.Column{Title: "BYTES"},
		ui.Column{Title: "PATHS", Overflow: ui.TruncateEnd},
		ui.Column{Title: "REASON", Overflow: ui.WrapBelow},
		ui.Column{Title: "COMMAND", Overflow: ui.TruncateEnd},
	)
	if a.IsTerminal() {
		records = mergeRefusals(records)
	}
	for _, record := range records {
		result := ui.NewAuditRecordJSON(record)
		timeText, size, id := result.Time.Format(time.RFC3339), "", string(record.Txn)
		paths := ui.Quote(record.Paths[:min(len(record.Paths), maxPaths)]...)
		if a.IsTerminal() {
			timeText = ui.FormatTime(result.Time)
		}
		if record.Bytes > 0 {
			size = ui.FormatBytes(record.Bytes)
		}
		if id == "" {
			id = string(record.Session)
		}
		if len(record.Paths) > maxPaths {
			paths += " and " + ui.FormatNumber(len(record.Paths)-maxPaths) + " more"
		}
		if len(record.Txns) > 0 {
			id = strings.TrimSpace(id + " of " + ui.Quote(record.Txns[:min(len(record.Txns), maxIDs)]...))
		}
		if len(record.Txns) > maxIDs {
			id += " and " + ui.FormatNumber(len(record.Txns)-maxIDs) + " more"
		}
		table.AddRow(ui.Plain, timeText, string(record.Kind), id, result.Owner, size, paths, result.Reason,
			result.Command)
	}
	table.Flush()
}

// mergeRefusals merges consecutive refusals that have the same transaction, command and rule into one record.
func mergeRefusals(records []history.AuditRecord) (merged []history.AuditRecord) {
	for _, record := range records {
		last := len(merged) - 1
		if last >= 0 && isSameRefusal(merged[last], record) {
			merged[last].Paths = append(merged[last].Paths, record.Paths...)
		} else {
			merged = append(merged, record)
		}
	}
	return merged
}

func isSameRefusal(a, b history.AuditRecord) bool {
	return a.Kind == history.EventRefusal && b.Kind == a.Kind && a.Txn == b.Txn && a.Reason == b.Reason &&
		slices.Equal(a.Command, b.Command)
}
