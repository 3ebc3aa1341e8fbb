//go:build manual

package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// newReleaseBuildCommands returns the command that writes the man pages. The build tag keeps its dependencies out of
// the released binary.
func newReleaseBuildCommands() []*cobra.Command {
	return []*cobra.Command{{
		Use: "manual DIR", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cmd.Root().DisableAutoGenTag = true
			header := &doc.GenManHeader{Section: "1", Source: "stet " + version, Manual: "stet manual"}
			return doc.GenManTree(cmd.Root(), header, args[0])
		},
	}}
}
