//go:build !linux && !darwin

package gofuse

import (
	"errors"
	"fmt"

	"stet/fs/intercept"
)

// Available reports that go-fuse does not run on this system.
func Available() error { return fmt.Errorf("go-fuse cannot mount here: %w", errors.ErrUnsupported) }

// AllowOther reports that no mount admits other users here.
func AllowOther() bool { return false }

// Mount fails as [Available] does.
func Mount(*intercept.Interceptor, intercept.MountOptions) (intercept.Mount, error) {
	return nil, Available()
}

// Clear fails as [Available] does.
func Clear(string) error { return Available() }
