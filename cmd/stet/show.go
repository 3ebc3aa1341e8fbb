package main

import (
	"iter"
	"slices"

	"github.com/spf13/cobra"

	"stet/cmd/stet/ui"
	"stet/engine/format"
	"stet/engine/history"
	"stet/fs/catalog"
	"stet/platform"
)

func newShowCommand(a *app) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "show ID|PATH",
		Short: "Show a transaction's entries, or a path's versions",
		Long: `Show a transaction's entries in the order in which they happened, or the stored
versions of a file, or of every file in a directory, newest first.

A unique prefix of an ID is enough. Write ./NAME for a path that looks like an ID.`,
		Example: `  stet show k3f9qa
  stet show src/main.go`,
		Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			h, err := a.openCurrentHistory()
			if err != nil {
				return err
			}
			argument, err := h.resolveArgument(args[0])
			switch {
			case err != nil:
			case argument.txn != nil:
				err = h.showTransaction(argument.source, argument.txn, all)
			case argument.isFile:
				err = h.showVersions(args[0], slices.Values(h.catalog.ListVersions(args[0])))
			default:
				err = h.showVersions(args[0], h.catalog.ScanCaptures(args[0]))
			}
			return h.checkReadErrors(err)
		},
	}
	cmd.Flags().BoolVarP(&all, "all", "a", false, "include housekeeping entries and every refusal")
	return cmd
}

func (h *historyView) showTransaction(source *catalog.History, summary *history.Summary, all bool) error {
	a, commands := h.app, ui.CommandLineCache{}
	if a.isJSON {
		view := h.viewFrom(source)
		includeHousekeeping := all || !summary.HasCaptures()
		object := ui.NewTransactionJSON(source.Location.Root, summary, summary.AffectedPaths, includeHousekeeping)
		object.Prompt = string(source.GetPrompt(summary.Turn))
		return a.PrintJSONObject(object, "entries", func(yield func(*ui.EntryJSON) bool) {
			for match := range h.catalog.ScanEntries(source, summary, true) {
				entry := view.newEntryJSON(match)
				entry.Command = commands.FormatFull(match.Change.Caller)
				if !yield(entry) {
					return
				}
			}
		})
	}
	h.printTransactionHeader(source, summary)
	table := a.NewTable(
		ui.Column{Title: "OP"},
		ui.Column{Title: "SIZE"},
		ui.Column{Title: "PATH", Overflow: ui.TruncateStart},
		ui.Column{Title: "NOTE", Overflow: ui.TruncateEnd},
		ui.Column{Title: "BY", Overflow: ui.TruncateEnd},
		ui.Column{Title: "SHA-256", Overflow: ui.Omit},
	)
	var rules []format.Refusal
	const maxRefusals, maxRules = 10, 20 // a single `rm -r` can cause thousands of refusals
	refusalCount := 0
	for match := range h.catalog.ScanEntries(source, summary, all) {
		if match.Change.Op == format.OpRefused && a.IsTerminal() && !all {
			refusalCount++
		}
		if match.Change.Op != format.OpRefused || refusalCount <= maxRefusals {
			table.AddRow(getEntryStyle(match), string(match.Change.Op), formatEntrySize(match),
				ui.FormatPath(match.Change.Path, match.Change.IsDirectory()), ui.FormatEntryNotes(match.Change),
				commands.FormatShort(match.Change.Caller), h.formatDigest(match))
		}
		if refusal := match.Change.Refusal; refusal != nil {
			rule := format.Refusal{Rule: refusal.Rule, OverrideHint: refusal.OverrideHint}
			if len(rules) < maxRules && !slices.Contains(rules, rule) {
				rules = append(rules, rule)
			}
		}
	}
	table.Flush()
	if refusalCount > maxRefusals {
		a.PrintLinef("and %s more refused; --all lists them", ui.FormatNumber(refusalCount-maxRefusals))
	}
	for _, rule := range rules {
		a.PrintLinef("")
		a.PrintLinef("refused: %s", rule.Rule)
		if rule.OverrideHint != "" {
			a.PrintLinef("hint: %s", rule.OverrideHint)
		}
	}
	if a.IsTerminal() && summary.CountChanges() > 0 && summary.UndoneBy == "" && !summary.IsFullyRemoved {
		diffCommand := h.formatCommandIn(source, "diff", string(summary.ID))
		undoCommand := h.formatCommandIn(source, "undo", string(summary.ID))
		a.Notef("`%s` compares with the current files, and `%s` reverts", diffCommand, undoCommand)
	}
	return nil
}

func (h *historyView) printTransactionHeader(source *catalog.History, summary *history.Summary) {
	printField := func(name, value string) {
		if value != "" {
			h.app.PrintLinef("%-12s%s", name, value)
		}
	}
	printField("transaction", string(summary.ID))
	printField("session", string(summary.Session))
	printField("turn", string(summary.Turn))
	printField("prompt", string(source.GetPrompt(summary.Turn)))
	printField("time", ui.FormatTime(summary.Time.Std()))
	printField("command", ui.FormatCommand(summary))
	printField("kept", ui.FormatCaptures(summary))
	printField("note", ui.FormatNotes(summary))
	printField("undoes", ui.Quote(summary.Undoes...))
	printField("undone by", string(summary.UndoneBy))
	if source != h.catalog.Own {
		printField("workspace", source.Location.Root)
	}
	h.app.PrintLinef("")
}

func (h *historyView) showVersions(input string, versions iter.Seq[catalog.Match]) error {
	a, commands := h.app, ui.CommandLineCache{}
	if a.isJSON {
		return a.PrintJSONArray(func(yield func(*ui.EntryJSON) bool) {
			for match := range versions {
				entry := h.newEntryJSON(match)
				entry.ID, entry.Session = match.Change.Txn, match.Change.Summary.Session
				entry.Command = commands.FormatFull(match.Change.Caller)
				if !yield(entry) {
					return
				}
			}
		})
	}
	table := a.NewTable(
		ui.Column{Title: "ID"},
		ui.Column{Title: "WHEN"},
		ui.Column{Title: "OP"},
		ui.Column{Title: "SIZE"},
		ui.Column{Title: "PATH", Overflow: ui.TruncateStart},
		ui.Column{Title: "COMMAND", Overflow: ui.TruncateEnd},
		ui.Column{Title: "NOTE", Overflow: ui.WrapBelow},
		ui.Column{Title: "SHA-256", Overflow: ui.Omit},
	)
	var newest catalog.Match
	for match := range versions {
		if newest.Change.Entry == nil {
			newest = match
		}
		table.AddRow(getEntryStyle(match), string(match.Change.Txn), a.FormatTableTime(match.Change.Time.Std()),
			string(match.Change.Op), formatEntrySize(match),
			ui.FormatPath(h.catalog.TranslatePath(match.Source, match.Change.Path), match.Change.IsDirectory()),
			commands.FormatFull(match.Change.Caller), ui.FormatEntryNotes(match.Change), h.formatDigest(match))
	}
	table.Flush()
	if a.IsTerminal() && newest.Change.Entry != nil {
		if newest.Source != h.catalog.Own {
			input = h.location.Abs(input)
		}
		restore := h.formatCommandIn(newest.Source, "restore", input, "--id", string(newest.Change.Txn))
		live, _ := history.OpenLive(newest.Change.QueryPath.In(newest.Source.Location.Root))
		if live != nil && live.Kind != platform.KindDir {
			restore += " --force"
		}
		a.Notef("to restore one: `%s`", restore)
	}
	return nil
}

func formatEntrySize(match catalog.Match) string {
	if state := match.Change.Subject(); state != nil && state.Kind == platform.KindFile {
		return ui.FormatBytes(state.Size)
	}
	return "-"
}

// formatDigest returns an entry's hash for a table, abbreviated on a terminal.
func (h *historyView) formatDigest(match catalog.Match) string {
	digest := string(h.getDigest(match))
	if h.app.IsTerminal() {
		return digest[:min(len(digest), 12)]
	}
	return digest
}

func getEntryStyle(match catalog.Match) ui.Style {
	switch {
	case match.Change.Shrinkage != history.NotShrunk || match.Change.Collision:
		return ui.Red
	case match.Change.Op == format.OpRefused || match.Change.Op == format.OpUnseen:
		return ui.Yellow
	case match.Change.Housekeeping || !match.Change.Op.IsDestructive() || match.Change.Removal != "":
		return ui.Faint
	}
	return ui.Plain
}
