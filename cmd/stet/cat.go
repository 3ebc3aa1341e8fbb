package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"stet/cmd/stet/ui"
	"stet/engine/format"
	"stet/engine/history"
	"stet/platform"
)

func newCatCommand(a *app) *cobra.Command {
	var flags versionFlags
	cmd := &cobra.Command{
		Use:   "cat PATH",
		Short: "Print a stored version of a file",
		Long: `Print a file as it was before the newest transaction that destroyed it, or another
version. The hash is checked first. A pipe gets the exact bytes; on a terminal,
control characters are escaped and a binary file is only described.`,
		Example: `  stet cat .env
  stet cat notes.md --at 14:30
  stet cat app.db --id k3f9qa > /tmp/old.db`,
		Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			h, err := a.openCurrentHistory()
			if err != nil {
				return err
			}
			return h.printVersion(args[0], flags)
		},
	}
	flags.addFlags(cmd)
	return cmd
}

func (h *historyView) printVersion(input string, flags versionFlags) error {
	a := h.app
	version, err := h.selectVersion(input, flags)
	switch {
	case err != nil:
		return err
	case version.Version == nil:
		return withHint(fmt.Errorf("%s did not exist at %s", input, flags.at.String()),
			"`%s` lists its versions", h.formatCommand("show", input))
	case version.Kind != platform.KindFile && version.Kind != platform.KindSymlink:
		err = fmt.Errorf("%s was %s, which has no content to print", input, ui.DescribeVersion(version.Version))
		return withHint(err, "`%s` lists the captured versions", h.formatCommand("show", input))
	case a.isJSON:
		return h.printVersionJSON(input, version)
	case version.Kind == platform.KindSymlink:
		a.Notef("%s was a symlink; this is its target", input)
	}
	if !a.IsTerminal() {
		return version.CopyTo(a.Out)
	}
	isBinary, err := version.IsBinary()
	if err != nil || !isBinary {
		return errors.Join(err, a.printText(version.Version))
	}
	digest, err := version.ComputeDigest()
	if err == nil {
		a.PrintLinef("%s: binary, %s, SHA-256 %s", input, ui.FormatBytes(version.Size), digest)
		a.Notef("redirect the output to get its bytes")
	}
	return err
}

// printText prints a version's content with its control characters escaped.
func (a *app) printText(version *history.Version) error {
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(version.CopyTo(writer)) }()
	lines := bufio.NewReaderSize(reader, 1<<20)
	for {
		line, isPartial, err := lines.ReadLine()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		_, _ = a.Out.WriteString(ui.EscapeLine(string(line)))
		if !isPartial {
			_ = a.Out.WriteByte('\n')
		}
	}
}

func (h *historyView) printVersionJSON(input string, version selectedVersion) error {
	if version.Size > history.MaxTextSize {
		size := ui.FormatBytes(version.Size)
		err := fmt.Errorf("%s has %s, and JSON takes at most %d MiB", input, size, history.MaxTextSize>>20)
		return withHint(err, "omit --json, and redirect the output")
	}
	data, readErr := version.ReadPrefix(version.Size)
	digest, digestErr := version.ComputeDigest()
	if err := errors.Join(readErr, digestErr); err != nil {
		return err
	}
	return h.app.PrintJSON(struct {
		ID format.TxnID `json:"id,omitempty"`
		ui.Path
		Kind    platform.Kind `json:"kind"`
		Size    int64         `json:"size"`
		SHA256  format.Digest `json:"sha256"`
		Content string        `json:"content"`
		Base64  []byte        `json:"content_base64,omitempty"`
	}{version.txn, ui.NewPath(h.catalog.ResolvePath(h.catalog.Own, input)), version.Kind, version.Size, digest,
		string(data), ui.GetNonUTF8Bytes(string(data))})
}
