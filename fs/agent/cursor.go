package agent

import "stet/policy/programs"

var cursor = &Adapter{
	Name:               Cursor,
	Identity:           programs.Cursor,
	Hook:               cursorHook,
	NeedsInstalledHook: true,
}
