// Package policy decides which operations the protected roots refuse, and which changes are a tool's housekeeping.
// Of stet's packages it imports only platform and its subpackages, policy/config, policy/glob and policy/programs.
//
// Only loading rules reads the filesystem. Every decision is a pure function, because it runs inside a filesystem
// request, in a server that must never access its own mount.
package policy
