//go:build !windows && !cgofuse

package frontend

import "stet/fs/gofuse"

// The functions of the FUSE front end; see package gofuse.
var (
	CheckAvailable = gofuse.Available
	Mount          = gofuse.Mount
	ClearMount     = gofuse.Clear
	CanAllowOther  = gofuse.AllowOther
)
