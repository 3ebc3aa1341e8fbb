package main

import (
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"stet/cmd/stet/ui"
	"stet/engine/format"
	"stet/engine/history"
)

// Completion reads only the newest part of the history, to keep its latency low.
const (
	maxCompletions    = 500
	maxScannedEntries = 50_000
)

type completer func(h *historyView, input string) []cobra.Completion

// addCompletion registers completion functions for the IDs, sessions and paths in the usage line and flags of cmd.
func (a *app) addCompletion(cmd *cobra.Command) {
	for name, complete := range map[string]completer{"id": completeIDs, "session": completeSessions} {
		if cmd.Flags().Lookup(name) != nil {
			_ = cmd.RegisterFlagCompletionFunc(name, a.newCompletionFunc(cobra.ShellCompDirectiveNoFileComp, complete))
		}
	}
	operands, _, _ := strings.Cut(cmd.Use, "--")
	takesID, takesPath := strings.Contains(operands, "ID"), strings.Contains(operands, "PATH")
	switch {
	case cmd.ValidArgsFunction != nil || cmd.GroupID != string(groupRecover) && cmd.GroupID != string(groupMaintenance):
	case takesID && takesPath:
		cmd.ValidArgsFunction = a.newCompletionFunc(cobra.ShellCompDirectiveDefault, completeIDs, completePaths)
	case takesID:
		cmd.ValidArgsFunction = a.newCompletionFunc(cobra.ShellCompDirectiveNoFileComp, completeIDs)
	case takesPath:
		cmd.ValidArgsFunction = a.newCompletionFunc(cobra.ShellCompDirectiveDefault, completePaths)
	}
}

func (a *app) newCompletionFunc(directive cobra.ShellCompDirective, completers ...completer) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, input string) ([]cobra.Completion, cobra.ShellCompDirective) {
		h, err := a.loadHistory()
		if err != nil {
			return nil, directive
		}
		var completions []cobra.Completion
		for _, complete := range completers {
			completions = append(completions, complete(h, input)...)
		}
		if len(completions) == 1 && strings.HasSuffix(completions[0], "/") {
			return completions, directive | cobra.ShellCompDirectiveNoSpace
		}
		return completions, directive | cobra.ShellCompDirectiveKeepOrder
	}
}

func completeIDs(h *historyView, input string) (completions []cobra.Completion) {
	for _, summary := range h.catalog.Own.Summaries {
		if strings.HasPrefix(string(summary.ID), input) && (input != "" || summary.IsNotable()) &&
			len(completions) < maxCompletions {
			completions = append(completions, cobra.CompletionWithDesc(string(summary.ID), describeCompletion(summary)))
		}
	}
	return completions
}

func completeSessions(h *historyView, input string) (completions []cobra.Completion) {
	if last := history.LastSession; strings.HasPrefix(last, input) {
		completions = append(completions, cobra.CompletionWithDesc(last, "the newest run that changed something"))
	}
	seen := map[format.SessionID]bool{}
	for _, summary := range h.catalog.Own.Summaries {
		if strings.HasPrefix(string(summary.Session), input) && !seen[summary.Session] &&
			len(completions) < maxCompletions {
			seen[summary.Session] = true
			completions = append(completions,
				cobra.CompletionWithDesc(string(summary.Session), describeCompletion(summary)))
		}
	}
	return completions
}

func describeCompletion(summary *history.Summary) string {
	const maxWidth = 60
	description := ui.Escape(ui.FormatAge(summary.Time.Std()) + ": " + ui.FormatCommand(summary))
	return strings.TrimSpace(ui.FitWidth(description, maxWidth, ui.TruncateEnd))
}

// completePaths returns the next path component after input of each deleted or overwritten path.
func completePaths(h *historyView, input string) (completions []cobra.Completion) {
	directory, namePrefix := filepath.Split(input)
	parent := h.location.Path(directory + ".")
	seen, scannedCount := map[string]bool{}, 0
	for change, err := range h.catalog.Own.Reader().ScanPath(h.catalog.Own.Summaries, parent) {
		scannedCount++
		if scannedCount > maxScannedEntries || len(completions) == maxCompletions {
			break
		}
		if err != nil || !change.Op.IsDestructive() || change.Housekeeping || change.QueryPath == parent {
			continue
		}
		relative := format.PathOf(parent.In(h.location.Root), change.QueryPath.In(h.location.Root))
		name, _, hasDescendant := strings.Cut(string(relative), "/")
		name = ui.FormatPath(format.Path(name), hasDescendant || change.IsDirectory())
		if strings.HasPrefix(name, namePrefix) && !seen[name] && ui.Escape(name) == name {
			seen[name] = true
			completions = append(completions, directory+name)
		}
	}
	return completions
}
