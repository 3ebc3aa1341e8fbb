// Package maintenance owns everything that changes stored objects after their capture: hashing, deduplication,
// repacking, compression, expiry, purge, the removal of command lines, and verification. A [Scheduler] runs one task
// at a time on behalf of a journal writer, and throttles it while the writer is in use.
//
// It may import engine/snapshot, engine/history, engine/journal, engine/store, engine/format and the packages of
// platform.
//
// Lock order: Scheduler.lock, then the event log's file lock, then the writer's locks. The mutexes of policyState and
// failedTxnSet are leaves.
package maintenance
