// Package transport owns a Linux FUSE connection: it mounts /dev/fuse, reads requests, schedules the workers that
// answer them, and sends cache notifications. It knows nothing of files or rules, and may import only platform.
//
// Its only lock, Conn.closeMu, is a leaf: no other lock is acquired while it is held.
package transport
