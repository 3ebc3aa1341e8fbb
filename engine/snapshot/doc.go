// Package snapshot owns the layer that needs no driver: an index of the workspace, a copy of its content, and the
// scans that record the differences between the two as ordinary transactions. Of stet's packages it imports only
// engine/history, engine/journal, engine/store, engine/format and the packages of platform.
//
// A scan has five steps, and a kill between any two loses nothing:
//
//  1. A walker stats every path, and builds a new tree beside the indexed one. If the request allows it, the walker
//     skips the directories in which a watcher has seen no change.
//  2. A comparison pairs the nodes of the two trees, by inode and then by name.
//  3. A copier stores the new content in packs, and syncs them.
//  4. A recorder writes the differences to the journal, with the old content as their objects, and syncs it. It omits
//     what the journal already has, so repeating an interrupted scan records nothing twice.
//  5. The new tree is saved. Only then is the content released that it does not need.
//
// # Lock order
//
//  1. Scanner.semaphore, for a whole scan, purge or verification.
//  2. The locks of engine/journal, and the task lock of engine/maintenance, for which a capture may wait.
//  3. Scanner.mu and packSet.mu, which are leaves.
package snapshot
