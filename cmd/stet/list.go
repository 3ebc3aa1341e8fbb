package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"stet/cmd/stet/ui"
	"stet/engine/history"
	"stet/fs/catalog"
)

// defaultTerminalLimit is the default of --limit on a terminal.
const defaultTerminalLimit = 40

type listOptions struct {
	session      string
	since, until timeFlag
	all          bool
	limit        int
}

func newListCommand(a *app) *cobra.Command {
	var options listOptions
	cmd := &cobra.Command{
		Use:     "list [PATH]",
		Aliases: []string{"ls"},
		Short:   "List what was destroyed or refused, newest first",
		Long: `List the transactions that destroyed something or were refused, and stet's own
restores and undos, newest first. Files that were emptied or shrank to less than
half are marked.

A program that rewrites the same files again and again gets one row.

PATH may be a file, a directory, part of a name or a quoted glob. It is followed
through renames, and found whichever workspace's run destroyed it.`,
		Example: `  stet list
  stet list .env
  stet list '*.sqlite' --since 2.days.ago
  stet list --session last --all`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.limit < 0 || len(args) > 0 && args[0] == "" {
				return newUsageError("--limit cannot be negative, and PATH cannot be empty")
			}
			if !cmd.Flags().Changed("limit") && !options.all && !a.isJSON && a.IsTerminal() {
				options.limit = defaultTerminalLimit
			}
			return a.runList(args, options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.session, "session", "", "only session `ID`, or last for the newest run")
	flags.Var(&options.since, "since", "only transactions since `WHEN`: "+timeExamples)
	flags.Var(&options.until, "until", "only transactions until `WHEN`")
	flags.BoolVarP(&options.all, "all", "a", false,
		"include housekeeping, agents' own state, and changes that lost nothing")
	flags.IntVarP(&options.limit, "limit", "n", 0, "at most `N` transactions, 0 for all (default 40 on a terminal)")
	return cmd
}

func (a *app) runList(args []string, options listOptions) error {
	h, err := a.openCurrentHistory()
	if err != nil {
		return err
	}
	query := catalog.ListQuery{
		Since: options.since.getTimestamp(), Until: options.until.getTimestamp(),
		IncludeAll: options.all, Limit: options.limit,
	}
	var summaries history.Summaries
	if len(args) > 0 && args[0] != "" {
		query.Path = args[0]
		summaries = h.catalog.ReadPathSummaries(h.catalog.Own, h.catalog.ResolvePath(h.catalog.Own, query.Path))
	} else {
		h = h.viewFrom(h.selectRunHistory(options.session == history.LastSession))
		if options.session != "" {
			h.catalog.LoadOwn()
		}
		summaries = h.catalog.ReadPage(query).Summaries
	}
	hasReadErrors := h.catalog.HasErrors()
	for _, summary := range summaries {
		for _, problem := range summary.Problems {
			h.catalog.ReportError(errors.New(string(problem)))
		}
	}
	if options.session != "" {
		_, query.Session, err = h.catalog.FindSession(options.session)
		if err != nil {
			return err
		}
	}
	listing := h.catalog.List(query)
	err = h.printList(listing.Rows, options.all, listing.IsCollapsed)
	if err == nil {
		h.printListNotes(len(listing.Rows), listing.HiddenCount, listing.OmittedCount, query.HasFilter())
	}
	if hasReadErrors {
		return h.checkReadErrors(err)
	}
	return err
}

func (h *historyView) printList(rows []catalog.Row, all, isCollapsed bool) error {
	a := h.app
	onlyCopies := h.catalog.FindOnlyCopies(context.Background(), rows)
	if a.isJSON {
		return a.PrintJSONList(rows, func(row catalog.Row) *ui.TransactionJSON {
			object := ui.NewTransactionJSON(row.Source.Location.Root, row.Summary, row.Paths, all)
			object.Prompt = string(row.Source.GetPrompt(row.Turn))
			object.OnlyCopies = len(onlyCopies[row.ID])
			return object
		})
	}
	table := a.NewTable(
		ui.Column{Title: "ID"},
		ui.Column{Title: "WHEN"},
		ui.Column{Title: "KEPT", Overflow: ui.TruncateDeferred},
		ui.Column{Title: "COMMAND", Overflow: ui.TruncateEnd},
		ui.Column{Title: "WHERE", Overflow: ui.TruncatePaths},
		ui.Column{Title: "NOTE", Overflow: ui.WrapBelow},
		ui.Column{Title: "SESSION", Overflow: ui.Omit},
	)
	for _, row := range rows {
		notes, where := ui.FormatNotes(row.Summary), ui.FormatPaths(row.Paths)
		lost := onlyCopies[row.ID]
		if len(lost) > 0 {
			notes = strings.TrimSuffix(ui.FormatOnlyCopyNote(row.Summary, lost)+", "+notes, ", ")
		}
		// A transaction whose losses are all only copies has nothing to rank.
		if len(lost) > 0 && len(lost) < row.Files {
			where = ui.FormatPaths(ui.RankPaths(row.Paths, lost))
		}
		if all && row.Source.Reader().IsOnlySpeculative(row.Summary) {
			notes = strings.TrimPrefix(notes+", not run", ", ")
		}
		if row.RepeatCount > 0 && isCollapsed {
			notes = strings.TrimPrefix(notes+", repeated "+ui.FormatCount(row.RepeatCount, "time"), ", ")
		}
		if row.Source != h.catalog.Own {
			notes = strings.TrimPrefix(notes+", in "+row.Source.Location.Root, ", ")
		}
		table.AddRow(
			ui.GetRowStyle(row.Summary), string(row.ID), a.FormatTableTime(row.Time.Std()),
			ui.FormatCaptures(row.Summary), ui.FormatCommandAt(row.Summary, row.Paths), where,
			notes, string(row.Session),
		)
	}
	table.Flush()
	return nil
}

// printListNotes prints to standard error what the list omits, and how to show it.
func (h *historyView) printListNotes(rowCount, hiddenCount, omittedCount int, isFiltered bool) {
	a := h.app
	switch {
	case rowCount > 0 && !a.IsTerminal():
		return
	case rowCount == 0 && isFiltered:
		a.Notef("no loss matches")
	case rowCount == 0 && h.location.Workspace == nil:
		a.Notef("%s has no history; `stet run COMMAND` starts one", h.location.Root)
	case rowCount == 0:
		a.Notef("nothing has been destroyed in %s", h.location.Root)
	}
	if omittedCount > 0 {
		a.Notef("%s older; `--limit 0` shows them", ui.FormatNumber(omittedCount))
	}
	if hiddenCount > 0 {
		a.Notef("`--all` shows %s that lost no work", ui.FormatCount(hiddenCount, "transaction"))
	}
	if rowCount > 0 || isFiltered && h.location.Workspace != nil {
		return
	}
	for _, other := range h.catalog.LoadOthers() {
		if len(other.Summaries) > 0 {
			a.Notef("another workspace has %s: `%s`", ui.FormatCount(len(other.Summaries), "transaction"),
				h.formatCommandIn(other, "list"))
		}
	}
}
