package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"stet/cmd/stet/ui"
	"stet/fs/doctor"
)

func newDoctorCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check that stet works here, and show how to fix what does not",
		Long: `Delete and restore a test file through the mount, under the guard and through each agent's
installed hook, and check the configuration and the store.
The workspace and its history are not modified.`,
		Example: "  stet doctor",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			location, err := a.locateWorkspace()
			if err != nil {
				return err
			}
			findings := doctor.RunChecks(cmd.Context(), location)
			if !a.isJSON {
				styles := map[doctor.Verdict]ui.Style{doctor.VerdictNote: ui.Yellow, doctor.VerdictFault: ui.Red}
				for _, finding := range findings {
					a.PrintLine(styles[finding.Verdict],
						fmt.Sprintf("%-5s  %s: %s", finding.Verdict, finding.Check, finding.Text))
				}
			} else if err := a.PrintJSON(findings); err != nil {
				return err
			}
			if slices.ContainsFunc(findings,
				func(finding doctor.Finding) bool { return finding.Verdict == doctor.VerdictFault }) {
				return errReported
			}
			return nil
		},
	}
}
