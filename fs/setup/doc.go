// Package setup owns `stet setup`: it finds the user's agents and shells, installs hooks and shell functions for them,
// and records its edits so that it can revert them exactly. It may import fs/hook and all that fs/hook imports.
package setup
