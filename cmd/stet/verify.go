package main

import (
	"github.com/spf13/cobra"

	"stet/cmd/stet/ui"
	"stet/engine/format"
	"stet/engine/maintenance"
	"stet/fs/client"
)

type verifyJSON struct {
	OK           bool          `json:"ok"`
	Transactions int           `json:"transactions"`
	Objects      int           `json:"objects"`
	Bytes        int64         `json:"bytes"`
	Found        int           `json:"found"`
	Damaged      int           `json:"damaged"`
	Problems     []problemJSON `json:"problems"`
}

type problemJSON struct {
	ID format.TxnID `json:"id"`
	ui.Path
	Message string `json:"message"`
}

func newVerifyCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "verify",
		Short: "Check every stored file against its record",
		Long: `Finish pending hashes, then check every manifest and object of the workspace.
The exit status is 1 if anything is damaged. No captured content is removed.`,
		Example: "  stet verify\n  stet -C ~/shop verify --json",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return a.runVerify() },
	}
}

func (a *app) runVerify() error {
	location, err := a.locateWorkspace()
	if err != nil {
		return err
	}
	var report maintenance.VerifyReport
	if location.Workspace != nil {
		ctx, stop := newInterruptContext()
		defer stop()
		update, clearProgress := a.StartProgress()
		report, err = client.Verify(ctx, location, update)
		clearProgress()
		if err != nil {
			return err
		}
	}
	result := verifyJSON{report.Damaged == 0, report.Transactions, report.Objects, report.Bytes, report.Found,
		report.Damaged, []problemJSON{}}
	for _, problem := range report.Problems {
		a.Note("stet: ", string(problem.Message))
		result.Problems = append(result.Problems,
			problemJSON{problem.Txn, ui.NewPath(problem.Path), string(problem.Message)})
	}
	if report.Found > 0 {
		a.Notef("found %s without a record; see `stet list`", ui.FormatCount(report.Found, "file"))
	}
	verdict := "all intact"
	if !result.OK {
		verdict = ui.FormatCount(report.Damaged, "problem")
		a.Note("hint: ", "everything else can be restored; `stet purge ID` drops a transaction's damaged copies")
	}
	if a.isJSON {
		err = a.PrintJSON(result)
	} else {
		a.PrintLinef("checked %s (%s) in %s: %s", ui.FormatCount(report.Objects, "object"),
			ui.FormatBytes(report.Bytes),
			ui.FormatCount(report.Transactions, "transaction"), verdict)
	}
	if err == nil && !result.OK {
		return errReported
	}
	return err
}
