//go:build windows || cgofuse

package frontend

import "stet/fs/cgofuse"

// The functions of the FUSE front end; see package cgofuse.
var (
	CheckAvailable = cgofuse.Available
	Mount          = cgofuse.Mount
	ClearMount     = cgofuse.Clear
	CanAllowOther  = cgofuse.AllowOther
)
