// Package engine has no code. Its subpackages own the history of a workspace, and each imports only those below it:
//
//   - rewind plans and executes restore and undo; namespace is the tree of names in which it plans.
//   - maintenance hashes, deduplicates, compresses, expires, purges and verifies.
//   - snapshot scans the workspace, and records the differences between two scans.
//   - history answers queries.
//   - journal records changes, makes them durable and recovers after a crash.
//   - store owns the directory layout and the objects.
//   - format defines and reads the records.
//
// docs/format.md has the layout and its invariants.
package engine
