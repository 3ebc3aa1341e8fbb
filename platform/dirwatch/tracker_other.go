//go:build !linux

package dirwatch

import (
	"errors"

	"stet/platform"
)

// Tracker tells which directories have changed. This system has none.
type Tracker struct{}

// OpenTracker fails with [errors.ErrUnsupported].
func OpenTracker() (*Tracker, error) { return nil, errors.ErrUnsupported }

// Close does nothing.
func (*Tracker) Close() {}

// Add returns the zero token.
func (*Tracker) Add(platform.Dir) Token { return Token{} }

// Update does nothing.
func (*Tracker) Update() {}

// ListMappedInodes returns nil.
func ListMappedInodes() map[uint64]bool { return nil }
