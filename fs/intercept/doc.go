// Package intercept decides, captures and records each operation that changes a file, for the mount, the guard and
// the hook alike. It imports engine, policy, platform and fs/agent, and no FUSE library.
//
// Every layer takes the same steps: prepare, perform, then [Prepared.Commit] or [Prepared.Abort]. For a mount, the
// methods of [Interceptor] and [Handle] take all three. The guard and the hook call [Caller.Prepare], and
// commit later.
//
// Each decision is logged at debug level on slog's default logger.
//
// # Lock order
//
// A goroutine acquires the locks of this package and of fs/guard in this order, and at most one of each level:
//
//  1. The tracker's pollMutex.
//  2. The tracker's exclusive use of a pending call, then its claims on inodes. They are states in its table.
//  3. fileState.mutex, held from a capture until the operation has been performed.
//  4. Interceptor.swapMutex.
//  5. txn.manifestMutex.
//  6. callerInfo.mutex, or inodeRemap.mutex.
//  7. The leaf locks, under which no other lock is acquired: the mutexes of fileTable, handleTable, txnTable,
//     sessionTable, provenanceTable, Session, temporaryFiles, temporaryCreators, creationLog, outsidePathLog and
//     otherWorkspaces, the lock inside processCache, Interceptor.trackerMutex, and the mutexes of the tracker's table
//     and directory cache.
//
// The engine's locks follow level 5. No lock of this package is held while a method of [Tracker] runs. Only
// fileState.waitUntil releases its caller's lock. The guard's supervisor is another process, whose mutexes are all
// leaves.
package intercept
