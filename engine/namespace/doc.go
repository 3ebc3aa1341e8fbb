// Package namespace owns a compact tree of file names, in which a replay of the history tracks where each file
// started and where it is now. It does no I/O. Of stet's packages it imports only engine.
package namespace
