//go:build !manual

package main

import "github.com/spf13/cobra"

func newReleaseBuildCommands() []*cobra.Command { return nil }
