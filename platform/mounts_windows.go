package platform

import "errors"

// Mounts fails, because Windows keeps no table of the mounts on directories.
func Mounts() ([]MountEntry, error) { return nil, errors.ErrUnsupported }
