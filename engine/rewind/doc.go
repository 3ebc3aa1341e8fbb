// Package rewind owns undo and restore. It selects the transactions, has package plan decide what changes, and has
// package execute apply that; a dry run is planning alone. Of stet's packages it imports only the other packages
// in engine, and platform.
package rewind
