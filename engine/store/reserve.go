package store

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strconv"

	"stet/platform"
)

// The reserve is a set of files in the store's home, which are deleted one at a time when a write finds the disk full.
const (
	reserveDir       = "reserve"
	ReserveFileCount = 8
	ReserveFileSize  = 256 << 10 // the maximum; the files are smaller on a small filesystem
)

// ReserveFloor is the number of reserve files that a write must leave for more important writes.
type ReserveFloor int

// The floors.
const (
	FloorRecovery ReserveFloor = 0                    // restore, undo, purge and recovery
	FloorCopy     ReserveFloor = ReserveFileCount / 4 // a restore's copy of shared content
	FloorCapture  ReserveFloor = ReserveFileCount * 3 / 4
)

func (ws *Workspace) getReservePath(index int) string {
	return filepath.Join(ws.Home, reserveDir, strconv.Itoa(index))
}

// WithReserve calls write. While that fails with a full disk, it deletes a reserve file above floor and retries.
func (ws *Workspace) WithReserve(floor ReserveFloor, write func() error) error {
	err := write()
	for index := ReserveFileCount - 1; platform.IsDiskFull(err) && index >= int(floor); index-- {
		if os.Remove(ws.getReservePath(index)) == nil {
			err = write()
		}
	}
	return err
}

// FillReserve recreates the reserve files if at least twice their size is free.
func (s *RootSet) FillReserve() {
	ws := s.workspace
	_, err := os.Lstat(ws.getReservePath(ReserveFileCount - 1))
	if err == nil {
		return
	}
	space, err := s.Primary.Dir.Space()
	fileSize := min(max(space.Total/512, 16<<10), ReserveFileSize)
	if err != nil || space.Free < 2*ReserveFileCount*fileSize {
		return
	}
	if os.MkdirAll(filepath.Join(ws.Home, reserveDir), 0o700) != nil {
		return
	}
	content := make([]byte, fileSize)
	_, _ = rand.Read(content) // zeros would take no space on a filesystem that compresses
	for index := range ReserveFileCount {
		if os.WriteFile(ws.getReservePath(index), content, 0o600) != nil {
			return
		}
	}
}
