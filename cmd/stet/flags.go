package main

import (
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"stet/fs/lease"
)

func addForceFlag(cmd *cobra.Command, force *bool, usage string) {
	cmd.Flags().BoolVarP(force, "force", "f", false, usage)
}

func addDryRunFlag(cmd *cobra.Command, dryRun *bool) {
	cmd.Flags().BoolVarP(dryRun, "dry-run", "n", false, "show what would be done, and change nothing")
}

// addOwnerFlag adds --owner. Its default comes from the environment variable that `stet lock --` sets.
func addOwnerFlag(flags *pflag.FlagSet, owner *string) {
	flags.StringVar(owner, "owner", "", "act as the lock owner `ID` (default $"+lease.OwnerVariable+")")
	*owner = os.Getenv(lease.OwnerVariable)
}

// rejectEmptyFlags fails if a named flag was passed an empty value, as by an unset shell variable. Treating that flag
// as absent would select something else.
func rejectEmptyFlags(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		flag := cmd.Flags().Lookup(name)
		if flag.Changed && flag.Value.String() == "" {
			return newUsageError("--%s cannot be empty", name)
		}
	}
	return nil
}
