// Package pathutil compares, rewrites and resolves absolute paths in the operating system's syntax.
// It imports no other package of stet.
//
// The functions in lexical.go only inspect their arguments. Those in resolve.go read the filesystem, so a server must
// not call them on a path below its own mount.
package pathutil
