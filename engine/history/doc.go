// Package history owns the read-only queries over one workspace's manifests, and their caches. It never changes a
// manifest or an object, and takes no lock. Of stet's packages it imports only platform, engine/format, engine/store,
// its own lineindex and, for the observer interfaces, engine/journal.
//
// A [Reader] answers a query in three steps:
//
//  1. It reads the [Summary] of each transaction from the summary cache, which a [SummaryObserver] updates while the
//     journal writes. A query of one ID, session, turn, period or path first excludes the other transactions by their
//     rows in the transaction [Index].
//  2. A [RenameIndex] finds the other names of the queried path.
//  3. One scan, in scan.go, reads the remaining manifests. Reader.visitEntries is the only function that chooses
//     between reading a whole manifest and using an index.
//
// Each cache can be rebuilt from the manifests, and any reader may write one. The summary cache, the transaction index
// and the line indexes of large manifests are files with checksums; the open manifests and the path indexes of a
// caching reader are in memory.
//
// The content that a query finds is read through a [Version].
package history
