package main

import (
	"cmp"
	"iter"
	"slices"

	"github.com/spf13/cobra"

	"stet/cmd/stet/ui"
	"stet/engine/format"
	"stet/engine/history"
	"stet/fs/catalog"
	"stet/platform"
)

func newDiffCommand(a *app) *cobra.Command {
	var flags versionFlags
	var scope catalog.Scope
	cmd := &cobra.Command{
		Use:   "diff ID|PATH | --session ID | --turn ID",
		Short: "Compare stored versions with the current files",
		Long: `Compare the files that a transaction destroyed, or a stored version of a file or
directory, with the current files. Lines that were lost begin with "-".
Binary files, and those over 16 MiB, are only described.

With --session or --turn, print its net change as a patch that git apply -R accepts.`,
		Example: `  stet diff k3f9qa
  stet diff src/main.go
  stet diff src --at yesterday
  stet diff --turn last`,
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("session") || cmd.Flags().Changed("turn") {
				return cobra.ExactArgs(0)(cmd, args)
			}
			return cobra.ExactArgs(1)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := rejectEmptyFlags(cmd, "session", "turn"); err != nil {
				return err
			}
			if len(args) == 0 {
				return a.printPatch(cmd.Context(), scope)
			}
			h, err := a.openCurrentHistory()
			if err != nil {
				return err
			}
			defer platform.LimitMemoryGrowth()()
			inputs, err := h.selectDiffInputs(args[0], flags)
			if err == nil {
				err = h.printDifferences(inputs)
			}
			return h.checkReadErrors(err)
		},
	}
	flags.addFlags(cmd)
	cmd.Flags().StringVar(&scope.SessionID, "session", "", "print the net change of session `ID`, or last")
	cmd.Flags().StringVar(&scope.TurnID, "turn", "", "print the net change of turn `ID`, or last")
	cmd.MarkFlagsMutuallyExclusive("session", "turn", "id", "at")
	return cmd
}

// diffInput is a stored version to compare with the current file at path.
type diffInput struct {
	path format.Path
	selectedVersion
	renamedTo format.Path // the file's current path, if it was renamed
}

func (h *historyView) selectDiffInputs(input string, flags versionFlags) (iter.Seq[diffInput], error) {
	at, err := h.resolveAtFlag(flags.at)
	if err != nil {
		return nil, err
	}
	if input != "" && at != 0 {
		return h.scanVersionsAt(input, at), nil
	}
	argument, err := h.resolveArgument(input)
	switch {
	case err != nil:
		return nil, err
	case argument.txn != nil && flags.id != "":
		return nil, newUsageError("--id requires a PATH, but %s is a transaction ID", input)
	case argument.txn != nil:
		return h.scanFirstCaptures(h.catalog.ScanEntries(argument.source, argument.txn, false)), nil
	case argument.isFile:
		match, err := h.selectCapture(input, flags.id)
		return h.scanFirstCaptures(slices.Values([]catalog.Match{match})), err
	}
	var txn *history.Summary
	if flags.id != "" {
		_, txn, err = h.catalog.FindTransaction(flags.id)
		if err != nil {
			return nil, err
		}
	}
	return h.scanFirstCaptures(func(yield func(catalog.Match) bool) {
		for match := range h.catalog.ScanCaptures(input) {
			isSelected := txn == nil && !match.Change.Housekeeping || txn != nil && match.Change.Txn == txn.ID
			if isSelected && !yield(match) {
				return
			}
		}
	}), nil
}

// scanFirstCaptures yields the first capture of each file in entries.
func (h *historyView) scanFirstCaptures(entries iter.Seq[catalog.Match]) iter.Seq[diffInput] {
	return func(yield func(diffInput) bool) {
		seen := history.HashSet[format.Path]{}
		for match := range entries {
			path := h.catalog.TranslatePath(match.Source, match.Change.QueryPath)
			if !match.Change.Op.IsDestructive() || seen.Contains(path) {
				continue
			}
			seen.Add(path)
			version, err := match.Source.Reader().OpenCaptured(match.Change.Entry)
			if h.catalog.ReportError(err) {
				continue
			}
			renamedTo := h.catalog.FindRenamedPath(match, path)
			if !yield(diffInput{path, selectedVersion{version, match.Change.Txn}, renamedTo}) {
				return
			}
		}
	}
}

// scanVersionsAt yields the version at timestamp of each path at or under input that has changed since.
func (h *historyView) scanVersionsAt(input string, timestamp format.Timestamp) iter.Seq[diffInput] {
	return func(yield func(diffInput) bool) {
		for snapshot := range h.catalog.ScanSnapshots(input, timestamp) {
			version, err := openSnapshot(snapshot)
			if h.catalog.ReportError(err) {
				continue
			}
			path := h.catalog.TranslatePath(snapshot.Source, snapshot.State.Path)
			if !yield(diffInput{path: path, selectedVersion: version}) {
				return
			}
		}
	}
}

type differenceJSON struct {
	ID format.TxnID `json:"id,omitempty"`
	ui.Path
	Status     string `json:"status"`
	Binary     bool   `json:"binary"`
	Diff       string `json:"diff"`
	DiffBase64 []byte `json:"diff_base64,omitempty"`

	Renamed       string `json:"renamed_to,omitempty"`
	RenamedBase64 []byte `json:"renamed_to_base64,omitempty"`
}

func (h *historyView) printDifferences(inputs iter.Seq[diffInput]) error {
	a := h.app
	differences := func(yield func(diffInput, history.Difference) bool) {
		for old := range inputs {
			livePath := cmp.Or(old.renamedTo, old.path).In(h.location.Root)
			difference, err := history.CompareWithLive(old.Version, livePath)
			if h.catalog.ReportError(err) {
				continue
			}
			if !yield(old, difference) {
				return
			}
		}
	}
	if a.isJSON {
		return a.PrintJSONArray(func(yield func(differenceJSON) bool) {
			for old, difference := range differences {
				result := differenceJSON{
					ID: old.txn, Path: ui.NewPath(old.path), Status: getDifferenceStatus(difference),
					Binary: difference.IsBinary,
					Diff:   difference.Hunks, DiffBase64: ui.GetNonUTF8Bytes(difference.Hunks),
					Renamed: string(old.renamedTo), RenamedBase64: ui.GetNonUTF8Bytes(old.renamedTo),
				}
				if !yield(result) {
					return
				}
			}
		})
	}
	hasOutput := false
	for old, difference := range differences {
		if old.renamedTo != "" {
			hasOutput = true
			a.PrintLine(ui.Bold, string(old.path)+" has been renamed to "+string(old.renamedTo))
		}
		for style, line := range ui.FormatDiff(old.path, difference) {
			hasOutput = true
			if a.IsTerminal() {
				line = a.ApplyStyle(style, ui.EscapeLine(line))
			}
			_, _ = a.Out.WriteString(line + "\n")
		}
	}
	if !hasOutput && !h.catalog.HasErrors() {
		a.Notef("no stored version differs from the current file")
	}
	return nil
}

func getDifferenceStatus(difference history.Difference) string {
	switch {
	case difference.IsEqual:
		return "same"
	case difference.New == nil:
		return "missing"
	case difference.Old == nil:
		return "new"
	}
	return "changed"
}
