// Package runner implements `stet run`. It may import fs/client, fs/agent and all that they import. It has no locks.
//
// On Linux a run has four processes besides its command:
//
//   - `stet run` itself, which represents the command to the terminal and the shell
//   - the supervisor, which starts the command, and whose descendants are the session
//   - the signal probe, which detects signals that were sent to the whole process group
//   - the workspace's server, which several runs can share
package runner
