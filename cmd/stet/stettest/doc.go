// Package stettest builds the stet binary and runs it in a temporary home directory, for the tests of any package.
// It imports none of stet's packages.
//
// A test that uses the binary is skipped under `go test -short`. Under `go test -cover` the binary is instrumented
// too, and its counters are added to the test's coverage directory:
//
//	go test -cover ./... -args -test.gocoverdir="$directory"
//	go tool covdata percent -i "$directory"
package stettest
