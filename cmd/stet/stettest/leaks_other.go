//go:build !linux

package stettest

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/gofrs/flock"
)

// cleanUpLeaks reports each server that still holds its workspace's lock.
func (s *Sandbox) cleanUpLeaks() error {
	locks, err := filepath.Glob(filepath.Join(s.Root, "*/.local/share/stet/workspaces/*/lock"))
	for _, path := range locks {
		lock := flock.New(path)
		if isFree, _ := lock.TryLock(); !isFree {
			err = errors.Join(err, fmt.Errorf("a leaked server holds %s", path))
		}
		err = errors.Join(err, lock.Close())
	}
	return err
}

func isOwnedByOtherUser(string) bool { return false }
