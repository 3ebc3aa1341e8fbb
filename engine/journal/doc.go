// Package journal records changes: transactions, captures, their durability, and recovery after a crash. Of stet's
// packages it imports only engine/store, engine/format and platform. Higher packages follow it through [Observer] and
// [Maintainer].
//
// Only the holder of a workspace's file lock has a [Writer]. Every change takes three steps: a [Txn] captures the
// data at risk and records an [Intent], the caller performs the operation, and the caller commits or aborts the
// intent. docs/format.md has the invariants from which this order follows.
//
// # Lock order
//
//  1. The workspace's file lock, from OpenWriter to Close.
//  2. The task lock of engine/maintenance. A capture may wait for it in a [Maintainer] call, with no lock below held.
//  3. Writer.checkpointMu.
//  4. Writer.syncMu.
//  5. Writer.mu, which also guards every Txn and Intent. It is not held during a copy or a sync.
//  6. The locks of engine/store, and those that an [Observer] or a Notify method of a [Maintainer] takes.
//
// A method whose name ends in Locked requires Writer.mu.
package journal
