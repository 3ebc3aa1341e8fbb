// Package workspace finds the workspace that contains a directory, and describes it: its history, its mount, the
// processes that use it, and its state files. Every command begins with [Locate].
//
// It may import fs/rpc, fs/frontend, engine, policy and platform. It starts no server and has no locks.
package workspace
