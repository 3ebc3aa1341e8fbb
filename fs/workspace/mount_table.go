package workspace

import (
	"fmt"
	"net/url"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"stet/engine/store"
	"stet/fs/rpc"
	"stet/platform"
)

// MountInfo describes one of stet's mounts, live or dead.
type MountInfo struct {
	Point      string
	StoreDir   string // the workspace's directory in the store
	Device     uint64 // 0 if it is unknown
	IsView     bool   // Point is not the workspace itself
	AllowOther bool   // root and other users can access it
}

// Source returns the mount's source, as the mount table shows it. It contains the workspace's directory in the store,
// so any process can find a mount's history, whatever its environment.
func (m *MountInfo) Source() string {
	prefix := store.MountSourcePrefix
	if m.IsView {
		prefix = store.ViewSourcePrefix
	}
	return prefix + strings.ReplaceAll(url.QueryEscape(m.StoreDir), "%2F", "/")
}

// OpenWorkspace opens the mount's history.
func (m *MountInfo) OpenWorkspace() (*store.Workspace, error) { return OpenStoreDir(m.StoreDir) }

// OpenStoreDir opens the workspace whose directory in the store is directory.
func OpenStoreDir(directory string) (*store.Workspace, error) {
	return store.OpenWorkspace(filepath.Dir(filepath.Dir(directory)), store.WorkspaceID(filepath.Base(directory)))
}

// MountTable lists stet's mounts, oldest first.
type MountTable []MountInfo

// ReadSystemMounts returns stet's part of the operating system's mount table.
func ReadSystemMounts() (MountTable, error) {
	entries, err := platform.Mounts()
	return NewMountTable(entries), err
}

// NewMountTable selects stet's mounts from entries.
func NewMountTable(entries []platform.MountEntry) MountTable {
	var table MountTable
	for _, entry := range entries {
		if entry.Root != "" && entry.Root != "/" {
			continue // a bind mount of a part of the workspace, as a sandbox makes of .git
		}
		escaped, isView, isOwn := store.ParseMountSource(entry.Source)
		storeDir, _ := url.QueryUnescape(escaped)
		if !isOwn || !filepath.IsAbs(storeDir) {
			continue
		}
		table = append(table, MountInfo{
			Point: entry.Point, StoreDir: storeDir, Device: entry.Dev, IsView: isView,
			AllowOther: slices.Contains(strings.Split(entry.Options, ","), "allow_other"),
		})
	}
	return table
}

// readMountTable is [ReadSystemMounts] plus the mounts that only their servers know: Windows has no mount table, and
// FUSE-T hides the source. Those mounts end with their servers.
func readMountTable(home string) (MountTable, error) {
	table, err := ReadSystemMounts()
	if runtime.GOOS == "linux" {
		if err != nil {
			return nil, fmt.Errorf("read the mount table: %w", err)
		}
		return table, nil
	}
	histories, _ := store.ListWorkspaces(home)
	for _, ws := range histories {
		state, err := rpc.QueryState(ws)
		if err == nil && state.Point != "" && table.Find(ws) == nil {
			table = append(table, MountInfo{Point: state.Point, StoreDir: ws.Dir(), IsView: state.Point != ws.Path()})
		}
	}
	return table, nil
}

// Find returns the newest mount of ws, or nil.
func (t MountTable) Find(ws *store.Workspace) *MountInfo {
	return t.findNewest(func(mount MountInfo) bool { return mount.StoreDir == ws.Dir() })
}

// findNewest returns the last mount that matches, which hides the earlier ones, or nil.
func (t MountTable) findNewest(matches func(MountInfo) bool) *MountInfo {
	for _, mount := range slices.Backward(t) {
		if matches(mount) {
			return &mount
		}
	}
	return nil
}

// CheckDevice fails unless directory is accessible and, if device is not 0, is on that device.
func CheckDevice(directory string, device uint64) error {
	stat, err := platform.StatPath(directory)
	if err == nil && device != 0 && stat.ID.Dev != device {
		return fmt.Errorf("%s is on device %d, expected the mount's device %d", directory, stat.ID.Dev, device)
	}
	return err
}
