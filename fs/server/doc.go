// Package server is the one process per workspace that serves its mount and its runs, and alone writes its history.
// It also defines each [Operation] that a command can request, and the [Host] on which an operation runs.
// It may import fs/workspace, fs/rpc, fs/sandbox, the front ends, fs/intercept and all that they import.
//
// A server exits when it has no client, no mount and no standby request, and its background work is complete.
// It logs through the default logger of log/slog; see [LogLevelVariable].
//
// # Lock order
//
// A goroutine acquires at most one lock of each level, in this order:
//
//  1. Server.exclusive, for an exclusive operation or a scan, or mountManager.setup, for a mount's self-test
//  2. Server.mu, mountManager.mu, runRegistry.mu, maintenanceRunner.mu or snapshotManager.mu
//  3. the locks of fs/intercept, and then those of engine
//  4. logFile.mu
//
// Only mountManager.mu is held while mounting or unmounting, so neither blocks a new client.
package server
