package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"stet/cmd/stet/ui"
	"stet/engine/format"
	"stet/engine/history"
	"stet/fs/catalog"
)

// resolvedArgument is the transaction or path that an ID|PATH argument names.
type resolvedArgument struct {
	txn    *history.Summary // nil for a path
	source *catalog.History // the history that contains txn
	isFile bool             // the path was last a file, not a directory
}

// resolveArgument interprets input as a complete ID, else as a path that has a capture, else as an ID prefix.
func (h *historyView) resolveArgument(input string) (resolvedArgument, error) {
	if input == "" {
		return resolvedArgument{}, newUsageError("an ID or a path cannot be empty")
	}
	source, txn, err := h.catalog.FindTransaction(input)
	if err == nil && string(txn.ID) == input {
		return resolvedArgument{txn: txn, source: source}, nil
	}
	for match := range h.catalog.ScanCaptures(input) {
		isExactPath := match.Change.QueryPath == h.catalog.ResolvePath(match.Source, input)
		return resolvedArgument{isFile: isExactPath && !match.Change.IsDirectory()}, nil
	}
	_, statErr := os.Lstat(h.location.Abs(input))
	switch {
	case statErr == nil:
		return resolvedArgument{}, h.newNoVersionError(input)
	case errors.Is(err, history.ErrUnknownID):
		return resolvedArgument{}, withHint(
			fmt.Errorf("%s is no transaction's ID, and no version of a path with that name was captured", input),
			"`%s` shows the IDs, and `%s` looks for the name in every directory",
			h.formatCommand("list", "--all"), h.formatCommand("list", input))
	}
	return resolvedArgument{txn: txn, source: source}, err
}

func (h *historyView) newNoVersionError(input string) error {
	return withHint(fmt.Errorf("no version of %s was captured", input),
		"`%s` looks for the name in every directory, and shows renames", h.formatCommand("list", input))
}

// versionFlags select one of a path's versions.
type versionFlags struct {
	id string
	at sinceFlag
}

func (f *versionFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.id, "id", "", "the version that transaction `ID` destroyed")
	cmd.Flags().Var(&f.at, "at", "the version as of `WHEN`: a snapshot's ID, "+timeExamples)
	cmd.MarkFlagsMutuallyExclusive("id", "at")
}

// selectedVersion is one version of a file.
type selectedVersion struct {
	*history.Version // nil if there was no file
	txn              format.TxnID
}

// selectVersion returns the version of a file that flags select: by default the one that restore would select.
func (h *historyView) selectVersion(input string, flags versionFlags) (selectedVersion, error) {
	if input == "" {
		return selectedVersion{}, newUsageError("a path cannot be empty")
	}
	at, err := h.resolveAtFlag(flags.at)
	if err != nil {
		return selectedVersion{}, err
	}
	if at != 0 {
		return h.selectVersionAt(input, at)
	}
	match, err := h.selectCapture(input, flags.id)
	if err != nil {
		return selectedVersion{}, err
	}
	version, err := match.Source.Reader().OpenCaptured(match.Change.Entry)
	return selectedVersion{version, match.Change.Txn}, err
}

// selectCapture returns a file's first capture in the transaction with id or, if id is "", in the default one.
func (h *historyView) selectCapture(input, id string) (catalog.Match, error) {
	versions := h.catalog.ListVersions(input)
	if len(versions) == 0 {
		return catalog.Match{}, h.newNoVersionError(input)
	}
	best := catalog.SelectDefaultVersion(versions)
	source, txn := best.Source, best.Change.Summary
	if id != "" {
		var err error
		source, txn, err = h.catalog.FindTransaction(id)
		if err != nil {
			return catalog.Match{}, err
		}
	}
	var captures []history.Change
	for _, version := range versions {
		if version.Source == source && version.Change.Txn == txn.ID {
			captures = append(captures, version.Change)
		}
	}
	first, ok := history.SelectLatestVersion(captures)
	if !ok {
		return catalog.Match{}, withHint(fmt.Errorf("transaction %s did not destroy %s", txn.ID, input),
			"`%s` lists those that did", h.formatCommand("show", input))
	}
	if len(captures) < len(versions) && id == "" && h.app.IsTerminal() {
		h.app.Notef("this is the version from before %s (%s); `%s` lists the others",
			txn.ID, ui.FormatAge(first.Time.Std()), h.formatCommand("show", input))
	}
	return catalog.Match{Change: first, Source: source}, nil
}

func openSnapshot(snapshot catalog.PathSnapshot) (selectedVersion, error) {
	location := snapshot.Source.Location
	version, err := history.NewReader(location.Workspace).OpenSnapshot(location.Root, snapshot.State)
	if snapshot.State.Capture != nil {
		return selectedVersion{version, snapshot.State.Capture.Txn}, err
	}
	return selectedVersion{Version: version}, err
}

func (h *historyView) selectVersionAt(input string, timestamp format.Timestamp) (selectedVersion, error) {
	path := h.catalog.ResolvePath(h.catalog.Own, input)
	for snapshot := range h.catalog.ScanSnapshots(input, timestamp) {
		if h.catalog.TranslatePath(snapshot.Source, snapshot.State.Path) == path {
			return openSnapshot(snapshot)
		}
	}
	version, err := history.OpenLive(h.location.Abs(input))
	if version != nil {
		h.app.Notef("no change to %s was recorded since then, so this is the current file", input)
	}
	return selectedVersion{Version: version}, err
}
