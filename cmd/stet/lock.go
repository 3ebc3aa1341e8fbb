package main

import (
	"cmp"
	"errors"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"stet/cmd/stet/ui"
	"stet/fs/lease"
	"stet/fs/runner"
	"stet/policy/config"
)

func newLockCommand(a *app) *cobra.Command {
	var request lease.Request
	cmd := &cobra.Command{
		Use:   "lock acquire|release|status | lock -- COMMAND...",
		Short: "Lock the workspace, so that two agents do not install or upgrade at once",
		Long: `Hold the workspace's lock, for a time or for one command. While it is held,
others cannot acquire it, and apply, restore and undo need the holder's --owner.
If another owner holds it, the command names that owner and exits with 1.`,
		Example: `  stet lock -- npm install
  stet lock acquire --owner agent-1 --purpose 'upgrade React' --ttl 20m
  stet lock release --owner agent-1`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || cmd.ArgsLenAtDash() != 0 {
				return errors.New("expected acquire, release or status, or -- and a command")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			location, err := a.locateWorkspace()
			if err != nil {
				return err
			}
			request.Owner = cmp.Or(request.Owner, "pid-"+strconv.Itoa(os.Getpid()))
			request.Purpose = cmp.Or(request.Purpose, ui.Quote(args...))
			release, err := lease.AcquireForProcess(cmd.Context(), location, request)
			if err != nil {
				return a.reportLockHolder(err)
			}
			status, err := lease.RunCommand(args, a.directory, request.Owner)
			if failure, ok := errors.AsType[*runner.CommandError](err); ok {
				status = failure.Status
			} else if err != nil {
				status = exitFailure
			}
			return exitWith(status, errors.Join(err, release()))
		},
	}
	addLockFlags(cmd, &request, true)
	cmd.AddCommand(newAcquireCommand(a), newReleaseCommand(a), newLockStatusCommand(a))
	return cmd
}

func addLockFlags(cmd *cobra.Command, request *lease.Request, hasPurpose bool) {
	addOwnerFlag(cmd.Flags(), &request.Owner)
	addForceFlag(cmd, &request.Force, "reclaim another owner's lock if it has expired")
	if hasPurpose {
		cmd.Flags().StringVar(&request.Purpose, "purpose", "", "record `TEXT` as the purpose of the lock")
	}
}

func newAcquireCommand(a *app) *cobra.Command {
	var request lease.Request
	var ttl string
	cmd := &cobra.Command{
		Use:     "acquire --owner ID --purpose TEXT",
		Short:   "Acquire the lock, or renew your own",
		Example: "  stet lock acquire --owner agent-1 --purpose 'upgrade React' --ttl 20m",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			duration, err := config.ParseDuration(ttl)
			switch {
			case strings.TrimSpace(request.Owner) == "" || strings.TrimSpace(request.Purpose) == "":
				return newUsageError("--owner and --purpose are required: they show others who holds the lock and why")
			case err != nil || duration == 0:
				return newUsageError("--ttl: %w", cmp.Or(err, errors.New("the duration must be greater than 0")))
			}
			location, err := a.locateWorkspace()
			if err != nil {
				return err
			}
			held, err := lease.Acquire(cmd.Context(), location, request, duration)
			if err != nil {
				return a.reportLockHolder(err)
			}
			return a.printLease(held)
		},
	}
	addLockFlags(cmd, &request, true)
	cmd.Flags().StringVar(&ttl, "ttl", "30m", "let the lock expire after `AGE`")
	return cmd
}

func newReleaseCommand(a *app) *cobra.Command {
	var request lease.Request
	cmd := &cobra.Command{
		Use:     "release --owner ID",
		Short:   "Release your lock",
		Example: "  stet lock release --owner agent-1",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if request.Owner == "" && !request.Force {
				return newUsageError("--owner is required: pass the ID that acquired the lock")
			}
			location, err := a.locateWorkspace()
			if err != nil {
				return err
			}
			held, err := lease.Release(cmd.Context(), location, request)
			if err != nil {
				return a.reportLockHolder(err)
			}
			if !held {
				a.Notef("the lock was not held")
			}
			return a.printLease(nil)
		},
	}
	addLockFlags(cmd, &request, false)
	return cmd
}

func newLockStatusCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show who holds the lock",
		Example: "  stet lock status --json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			location, err := a.locateWorkspace()
			if err != nil {
				return err
			}
			held, _, err := lease.Read(location)
			if err != nil {
				return err
			}
			return a.printLease(held)
		},
	}
}

// reportLockHolder returns err. With --json, it first prints the holder if err is a HeldError.
func (a *app) reportLockHolder(err error) error {
	if held, ok := errors.AsType[*lease.HeldError](err); ok && a.isJSON {
		return errors.Join(err, a.printLease(held.Holder))
	}
	return err
}

func (a *app) printLease(current *lease.Lease) error {
	switch expired := current != nil && current.IsExpired(); {
	case a.isJSON:
		return a.PrintJSON(struct {
			Held    bool `json:"held"`
			Expired bool `json:"expired"`
			*lease.Lease
		}{current != nil && !expired, expired, current})
	case current == nil:
		a.PrintLinef("free")
	default:
		a.PrintLinef("%s", current)
	}
	return nil
}
