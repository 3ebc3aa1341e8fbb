//go:build cgofuse

package cgofuse

import (
	"slices"

	"stet/platform/pathutil"
)

const (
	library     = "FUSE-T or macFUSE"
	installHint = "install one with `brew install --cask fuse-t` or `brew install --cask macfuse`"
	mountHint   = "allow it in System Settings, under Privacy & Security, where FUSE-T also needs " +
		"your terminal to have access to Network Volumes"
)

// macFUSELibraries are the libraries that cgofuse loads in preference to FUSE-T's.
var macFUSELibraries = []string{"/usr/local/lib/libfuse.2.dylib", "/usr/local/lib/libosxfuse.2.dylib"}

func getSystemOptions() []string {
	options := []string{"volname=stet", "nobrowse"}
	if !slices.ContainsFunc(macFUSELibraries, pathutil.Exists) {
		options = append(options, "noattrcache") // FUSE-T is an NFS mount, which ignores attr_timeout
	}
	return options
}
