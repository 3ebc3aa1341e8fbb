package store_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"stet/engine/enginetest"
	"stet/engine/store"
	"stet/platform"
)

// The test needs a filesystem with birth times.
func TestFindWorkspacePrefersIdentityToPath(t *testing.T) {
	home, parent := filepath.Join(t.TempDir(), "store"), t.TempDir()
	r := &enginetest.Recorder{TB: t, Root: parent}
	r.Check(os.Mkdir(parent+"/shop", 0o755))
	identity := r.Stat("shop").ID
	ws, err := store.RegisterWorkspace(home, parent+"/shop", identity)
	r.Check(err)
	expectMatch := func(name string, identity platform.FileID, expected bool) {
		t.Helper()
		found, err := store.FindWorkspace(home, filepath.Join(parent, name), identity)
		if expected && (err != nil || found.ID != ws.ID) || !expected && !errors.Is(err, store.ErrNoHistory) {
			t.Errorf("FindWorkspace(%s, %+v) returned %v; expected a match: %v", name, identity, err, expected)
		}
	}
	otherDevice, reusedInode := identity, identity
	otherDevice.Dev++
	reusedInode.Birth++
	expectMatch("shop", otherDevice, true)
	expectMatch("snapshot", otherDevice, false)
	expectMatch("other", reusedInode, false)

	r.Check(os.Rename(parent+"/shop", parent+"/old"))
	r.Check(os.Mkdir(parent+"/shop", 0o755))
	expectMatch("old", identity, true)
	expectMatch("old", otherDevice, true)
	expectMatch("shop", r.Stat("shop").ID, false)

	r.Check(os.Remove(parent + "/old"))
	expectMatch("shop", r.Stat("shop").ID, true)
	expectMatch("shop", platform.FileID{}, true)
}
