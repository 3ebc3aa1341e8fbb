package main

import (
	"github.com/spf13/cobra"

	"stet/cmd/stet/ui"
	"stet/fs/client"
)

func newUnmountCommand(a *app) *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "unmount DIR",
		Short: "Unmount a workspace, or clear a dead mount",
		Long: `Unmount a workspace, or clear a mount whose server has died. The history is kept.

It fails while a run or another process is using the mount, and names them.`,
		Example:           "  stet unmount shop",
		Aliases:           []string{"umount"},
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeDirectories,
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := a.resolvePath(args[0])
			if err != nil {
				return err
			}
			if isMissingDirectory(dir) {
				if _, err := a.locateDirectory(dir); err != nil {
					return err
				}
			}
			point, err := client.Unmount(cmd.Context(), dir, force, a.notify)
			if err != nil {
				return err
			}
			if a.isJSON {
				return a.PrintJSON(struct {
					ui.Path
					Mounted bool `json:"mounted"`
				}{Path: ui.NewPath(point)})
			}
			a.PrintLinef("unmounted %s", point)
			return nil
		},
	}
	addForceFlag(cmd, &force, "unmount even if processes are using the mount; their calls there will fail")
	return cmd
}
