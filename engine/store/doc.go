// Package store owns the store's directory layout: the registry of workspaces, the object roots and their objects,
// the event log, the usage counters and the free-space reserve. Of stet's packages it imports only engine/format,
// platform and redact.
//
// A [Workspace] reads without a lock. The process that holds the file lock at [Workspace.LockPath] also opens a
// [RootSet] and a [StatsCache], which reads through the same Workspace then use. A [Tree] opens the live files of a
// workspace without entering its mount.
//
// # Lock order
//
// RootSet.creationMu is taken before Workspace.nearMu. StatsCache.mu is a leaf. So are the file locks of the event
// log and of the registry. This package calls no higher one with a lock held.
package store
