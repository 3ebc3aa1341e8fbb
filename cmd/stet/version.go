package main

import (
	"cmp"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

// The linker sets version and commit in a release. Other builds use the VCS information that Go embeds.
var version, commit string

// winfspNotice is what WinFsp's licence asks its users to show.
const winfspNotice = "WinFsp - Windows File System Proxy, Copyright (C) Bill Zissimopoulos\n" +
	"https://github.com/winfsp/winfsp"

func newVersionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version of stet",
		Example: "  stet version",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if a.isJSON {
				return a.PrintJSON(readBuildInfo())
			}
			for line := range strings.SplitSeq("stet "+formatVersion(), "\n") {
				a.PrintLinef("%s", line)
			}
			return nil
		},
	}
}

// buildInfo identifies this binary.
type buildInfo struct {
	Version string `json:"version"`
	Commit  string `json:"commit,omitempty"`
}

func readBuildInfo() buildInfo {
	result := buildInfo{Version: version, Commit: commit}
	if info, ok := debug.ReadBuildInfo(); ok {
		result.Version = cmp.Or(result.Version, info.Main.Version)
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				result.Commit = cmp.Or(result.Commit, setting.Value)
			}
		}
	}
	return result
}

// formatVersion returns the text that follows "stet" in the output of `stet version` and `stet --version`.
func formatVersion() string {
	info := readBuildInfo()
	text := info.Version + " (commit " + cmp.Or(info.Commit, "unknown: built with -buildvcs=false or outside git") + ")"
	if runtime.GOOS == "windows" {
		text += "\nMounts with " + winfspNotice
	}
	return text
}
