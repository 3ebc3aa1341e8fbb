// Package gofuse is the front end that serves a workspace through go-fuse. It translates the kernel's requests, and
// delegates every change of a named file to package intercept. It may import its subpackages, intercept,
// desktoptrash, engine and platform.
//
// The kernel identifies a file by a node. A node stores one name in its parent, so every file is reached from the
// backing through directory descriptors, never by a path that could lead back into the mount. Each use of a name checks
// the file's identity, and a mismatch makes the kernel repeat the lookup.
//
// The kernel caches names, attributes, listings and content for an hour where the backing is watched, and for under
// half a second elsewhere.
//
// Lock order: eventRelay.sendMu, filesystem.dirRenameMu, a request, openFile.fillMu and handle.mu, lockTable.mu,
// watcher.mu, nodeTable.mu, poller.mu. eventRelay.mu is a leaf. A function whose name ends in Locked requires
// nodeTable.mu, unless its comment names another mutex.
package gofuse
