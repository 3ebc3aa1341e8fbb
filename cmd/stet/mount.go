package main

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"stet/cmd/stet/ui"
	"stet/fs/client"
)

func newMountCommand(a *app) *cobra.Command {
	options := client.MountOptions{Notify: a.notify, Ready: a.printMounted, Handlers: serverHandlers}
	cmd := &cobra.Command{
		Use:   "mount DIR [MOUNTPOINT]",
		Short: "Protect a directory from every process, until it is unmounted",
		Long: `Mount over DIR, and capture whatever any process destroys there. With MOUNTPOINT,
create a separate view instead; only what is done through the view is covered.

Run it from outside the directory: a process that is already inside stays
underneath the mount. The command returns once a self-test of the mount has passed.`,
		Example: `  stet mount shop && cd shop
  stet mount shop --protect shop/data
  stet mount shop /tmp/view --foreground`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: completeDirectories,
		RunE: func(cmd *cobra.Command, args []string) error {
			if slices.Contains(args, "") {
				return newUsageError("a path cannot be empty")
			}
			options.Base, options.Dir = a.directory, args[0]
			if len(args) == 2 {
				options.Point = args[1]
			}
			signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
			if !signal.Ignored(syscall.SIGHUP) {
				signals = append(signals, syscall.SIGHUP)
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), signals...)
			defer stop()
			context.AfterFunc(ctx, stop)
			return client.Mount(ctx, options)
		},
	}
	addProtectionFlags(cmd.Flags(), &options.RootFlags)
	cmd.Flags().BoolVar(&options.Foreground, "foreground", false,
		"serve the mount in this process, and unmount on Ctrl-C")
	return cmd
}

func completeDirectories(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveFilterDirs
}

func (a *app) printMounted(status *client.Status) {
	switch {
	case a.isJSON:
		_ = a.PrintJSON(newStatusJSON(status))
	case status.Mount != nil && status.Mount.Point != status.Root:
		a.PrintLinef("mounted %s at %s; end it with `stet unmount %s`", status.Root, status.Mount.Point,
			ui.Quote(status.Mount.Point))
	default:
		a.PrintLinef("mounted %s; end it with `stet unmount %s`", status.Root, ui.Quote(status.Root))
	}
	_ = a.Flush() // main reports a failure
	if len(status.BackingUsers) > 0 {
		a.notify(client.DescribeBackingUsers(status.BackingUsers, status.HasBackingSnapshot))
	}
	if status.Warning != "" {
		a.notify(status.Warning)
	}
}
