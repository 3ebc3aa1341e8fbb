//go:build !linux

package relay

import (
	"errors"
	"fmt"
)

// Run fails, because only Linux has inotify.
func Run() error { return fmt.Errorf("relay inotify events: %w", errors.ErrUnsupported) }
