package workspace

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"stet/engine/store"
)

// MountRecord is a file that stays in the store for as long as a mount is meant to last. A record without a server
// indicates a mount that ended unexpectedly.
type MountRecord struct {
	Pinned bool `json:"pinned"` // `stet mount` made the mount, not a run
	// LastAlive is when the mount was last known to work: the file's modification time.
	LastAlive time.Time `json:"-"`
}

func getMountRecordPath(ws *store.Workspace) string { return filepath.Join(ws.Dir(), "mount.json") }

// ReadMountRecord returns the record of ws, or nil.
func ReadMountRecord(ws *store.Workspace) *MountRecord {
	info, err := os.Stat(getMountRecordPath(ws))
	if err != nil {
		return nil
	}
	record := &MountRecord{LastAlive: info.ModTime()}
	data, _ := os.ReadFile(getMountRecordPath(ws))
	_ = json.Unmarshal(data, record) // a full disk may have left it empty
	return record
}

// WriteMountRecord writes the record, and reports whether it now belongs to the calling mount, even with an error.
// An unpinned mount does not replace a pinned record, because it restores the protection only temporarily.
func WriteMountRecord(ws *store.Workspace, pinned bool) (isOwner bool, err error) {
	if previous := ReadMountRecord(ws); previous != nil && previous.Pinned && !pinned {
		return false, nil
	}
	data, _ := json.Marshal(MountRecord{Pinned: pinned})
	return true, os.WriteFile(getMountRecordPath(ws), data, 0o600)
}

// TouchMountRecord sets the record's LastAlive to now.
func TouchMountRecord(ws *store.Workspace) error {
	now := time.Now()
	return os.Chtimes(getMountRecordPath(ws), now, now)
}

// RemoveMountRecord removes the record, if there is one.
func RemoveMountRecord(ws *store.Workspace) error { return removeIfExists(getMountRecordPath(ws)) }

func removeIfExists(path string) error {
	if err := os.Remove(path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}
