// Package browse owns the interactive interface of `stet browse`. It may import ui and engine, and it changes files
// only through [History].
package browse
