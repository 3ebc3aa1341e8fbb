// Package review computes the net effect of some transactions: which paths differ between their start and their end,
// which of the destroyed versions were only copies, and the patch of the difference. It changes nothing.
//
// It reads the workspace by path and starts git, so it runs in a client and never in a server. Of stet's packages it
// imports only platform, engine/format, engine/store, engine/history and engine/onlycopy.
package review
