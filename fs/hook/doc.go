// Package hook owns what stet does when an agent calls its hook: what to deny or capture before a shell command, and
// what to report and repair after it. It may import fs and the packages under it, engine, policy and platform.
package hook
