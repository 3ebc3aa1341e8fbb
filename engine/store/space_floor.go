package store

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/dustin/go-humanize"

	"stet/platform"
)

// maxSmallCopySize is the size up to which a copy has the lower floor, so that source files stay editable on a
// disk that is nearly full.
const maxSmallCopySize = 256 << 10

// ErrLowDiskSpace reports that optional work would take a filesystem below its floor.
var ErrLowDiskSpace = errors.New("free space is below the floor")

// getFreeSpaceFloor returns the free bytes that a copy of copyBytes must leave on a filesystem.
func getFreeSpaceFloor(space platform.Space, copyBytes int64) int64 {
	if copyBytes <= maxSmallCopySize {
		return min(space.Total/100, 16<<20)
	}
	return min(space.Total/10, 256<<20)
}

// GetLowSpaceThreshold returns the free bytes below which a filesystem is under pressure.
func GetLowSpaceThreshold(space platform.Space) int64 { return min(space.Total/10, 5<<30) }

// FloorError reports that a copy would take a filesystem below its floor. It wraps ENOSPC.
type FloorError struct {
	Directory                        string
	CopyBytes, FreeBytes, FloorBytes int64
}

func (e *FloorError) Error() string {
	return fmt.Sprintf("copy %s to %s: %s is free and %s must stay free: %v",
		FormatBytes(e.CopyBytes), e.Directory, FormatBytes(e.FreeBytes), FormatBytes(e.FloorBytes), syscall.ENOSPC)
}

func (e *FloorError) Unwrap() error { return syscall.ENOSPC }

// FormatBytes returns byteCount in SI units. A negative count is shown as 0.
func FormatBytes(byteCount int64) string { return humanize.Bytes(uint64(max(byteCount, 0))) }

// AddReservedBytes adds byteCount, which may be negative, to the size of the copies in progress, and returns the sum.
func (r *ObjectRoot) AddReservedBytes(byteCount int64) int64 { return r.reservedBytes.Add(byteCount) }

// CheckFloor fails if the reserved copies, which include one of copyBytes, would take the root's filesystem below
// its floor.
func (r *ObjectRoot) CheckFloor(copyBytes int64) *FloorError {
	space, err := r.Dir.Space()
	if err != nil || space.Total == 0 || copyBytes == 0 {
		return nil //nolint:nilerr // The copy itself reports a real shortage.
	}
	freeBytes := space.Free - (r.reservedBytes.Load() - copyBytes)
	floorBytes := getFreeSpaceFloor(space, copyBytes)
	if freeBytes-copyBytes >= floorBytes {
		return nil
	}
	return &FloorError{Directory: r.Path, CopyBytes: copyBytes, FreeBytes: freeBytes, FloorBytes: floorBytes}
}

// CheckFreeSpace returns ErrLowDiskSpace if adding byteCount would take the root's filesystem below its floor.
func (r *ObjectRoot) CheckFreeSpace(byteCount int64) error {
	space, err := r.Dir.Space()
	if err == nil && space.Free-byteCount < getFreeSpaceFloor(space, byteCount) {
		return ErrLowDiskSpace
	}
	return err
}
