// Package client is the command side of a workspace's server: it starts and calls the server, loads a session's rules,
// and implements mount, unmount and status.
//
// A command that only reads calls [Refresh] and then reads the store itself. A command that writes uses [Call], which
// runs an operation in the server if there is one, and otherwise in this process under the workspace's lock.
//
// It may import fs/server and all that fs/server imports. It has no locks.
package client
