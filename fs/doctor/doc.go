// Package doctor implements the checks of `stet doctor`. It may import fs/setup and all that fs/setup imports.
// It has no locks.
package doctor
