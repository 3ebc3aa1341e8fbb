package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"stet/engine/rewind"
	"stet/engine/rewind/permission"
	"stet/engine/store"
	"stet/platform"
)

func addPreserveTimesFlag(cmd *cobra.Command, options *rewind.Options) {
	cmd.Flags().BoolVar(&options.PreserveTimes, "preserve-times", false,
		"give a replaced file its old modification time instead of the current time")
}

// runWithGrants calls run with search permission on the directories that lead to the store and to the working
// directory. It stores their original modes in options, and afterwards restores those that run has not reverted.
func (a *app) runWithGrants(options *rewind.Options, run func() error) error {
	if !permission.IsEnforced() {
		return run()
	}
	a.grants = permission.NewGrants(nil)
	// A mount would record the change of mode, and its server reaches the directories below it by itself.
	mounts, _ := platform.Mounts()
	isStetMount := func(directory string) bool {
		return slices.ContainsFunc(mounts, func(mount platform.MountEntry) bool {
			return mount.Point == directory && store.IsOwnMount(mount)
		})
	}
	if store, err := store.ResolveHome(); err == nil {
		a.grants.GrantAncestors(store, isStetMount)
	}
	if directory, err := a.getDirectory(); err == nil {
		a.grants.GrantAncestors(directory, isStetMount)
	}
	options.Granted = a.grants.Modes()
	err := run()
	if revokeErr := a.grants.Revoke(); revokeErr != nil {
		return errors.Join(err, revokeErr)
	}
	return err
}
