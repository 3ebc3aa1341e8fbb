// Package agent holds what stet knows about each coding agent, in one [Adapter] per agent: how to recognise and
// launch it, which files are its own state, how it wraps shell commands, and its hook protocol.
//
// It may import only policy and platform, so that every other package under fs can import it.
package agent
