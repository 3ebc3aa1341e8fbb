package main

import (
	"slices"

	"github.com/spf13/cobra"

	"stet/fs/apply"
	"stet/fs/client"
	"stet/fs/gofuse/relay"
	"stet/fs/hook"
	"stet/fs/runner"
	"stet/fs/server"
)

// serverHandlers are the server's operations that are defined outside package server.
var serverHandlers = slices.Concat(apply.Handlers, hook.Handlers)

// newInternalCommands returns the hidden commands with which stet starts its own subprocesses.
func newInternalCommands() []*cobra.Command {
	return []*cobra.Command{
		newInternalCommand(server.ServeCommand, 2, func(args []string) error {
			return server.Serve(args[0], args[1], serverHandlers)
		}),
		newInternalCommand(client.SuperviseCommand, 2,
			func(args []string) error { return runner.Supervise(args[0], args[1]) }),
		newInternalCommand(runner.SignalProbeCommand, 0, func([]string) error { return runner.RunSignalProbe() }),
		newShouldRunCommand(),
		newInternalCommand(relay.Command, 0, func([]string) error { return relay.Run() }),
	}
}

func newInternalCommand(name string, argumentCount int, run func(args []string) error) *cobra.Command {
	return &cobra.Command{
		Use: name, Hidden: true, DisableFlagParsing: true, Args: cobra.ExactArgs(argumentCount),
		RunE: func(_ *cobra.Command, args []string) error { return run(args) },
	}
}
