// Package programs identifies the program that a process runs, and holds the tables of shells, interpreters, file
// utilities, package managers and coding agents. It imports only platform.
//
// The names of these programs' files are in platform/toolfiles, because the engine needs them too.
package programs
