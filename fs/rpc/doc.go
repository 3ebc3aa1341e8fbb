// Package rpc is the transport between stet's commands and a workspace's server: the endpoints in the store, the
// encoding, the timeouts, and the one query that every version of the server answers.
// It may import fs/sandbox, engine, policy and platform. None of its mutexes is held while another is acquired.
package rpc
