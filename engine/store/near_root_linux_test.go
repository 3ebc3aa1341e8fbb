package store_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"stet/engine/enginetest"
	"stet/engine/format"
	"stet/engine/journal"
	"stet/engine/maintenance"
	"stet/engine/store"
)

var nearDirName = fmt.Sprint(".stet-", os.Getuid())

// createWorkspaceDir creates a directory in parent, and returns its path.
func createWorkspaceDir(t *testing.T, parent string) string {
	t.Helper()
	root := filepath.Join(parent, "shop")
	if err := os.Mkdir(root, 0o755); err != nil {
		t.Fatal(err)
	}
	return root
}

func TestWorkspaceOnAnotherMountUsesNearRoot(t *testing.T) {
	mountPoint := enginetest.MountTmpfs(t, 4*enginetest.MiB)
	f := enginetest.NewFixtureAt(t, createWorkspaceDir(t, mountPoint), t.TempDir())
	ws := f.Writer.Workspace
	id := f.CaptureDeletion("f", originalContent)
	enginetest.ExpectEqual(t, "the method", f.ReadEntries(id)[0].Method, format.Moved)
	enginetest.ExpectEqual(t, "the staging name", f.Writer.StagingName(), "")
	if expected := []string{f.Home, mountPoint + "/" + nearDirName}; !slices.Equal(ws.StoreDirs(), expected) {
		t.Errorf("StoreDirs returned %q, expected %q", ws.StoreDirs(), expected)
	}

	// The near root's own recovery marker must suffice.
	f.Crash(func() { f.Check(os.Remove(filepath.Join(ws.Dir(), store.RecoveryMarkersDir, string(id)))) })
	f.ExpectContents(id, originalContent)

	f.Check(os.Remove(f.Root))
	reopened, err := store.OpenWorkspace(f.Home, ws.ID)
	f.Check(err)
	content, err := reopened.OpenContent(f.ReadEntries(id)[0])
	f.Check(err)
	content.Close()
}

func TestNearDirThatIsNotPrivateIsRejected(t *testing.T) {
	for name, create := range map[string]func(path string) error{
		"symlink":   func(path string) error { return os.Symlink(t.TempDir(), path) },
		"mode 0755": func(path string) error { return os.Mkdir(path, 0o755) },
		"another owner": func(path string) error {
			return errors.Join(os.Mkdir(path, 0o700), os.Chown(path, 12345, 12345))
		},
	} {
		t.Run(name, func(t *testing.T) {
			mountPoint := enginetest.MountTmpfs(t, enginetest.MiB)
			r := &enginetest.Recorder{TB: t, Root: createWorkspaceDir(t, mountPoint)}
			r.Check(create(mountPoint + "/" + nearDirName))
			ws, err := store.RegisterWorkspace(t.TempDir(), r.Root, r.Stat(".").ID)
			r.Check(err)
			tree, err := store.OpenTree(r.Root)
			r.Check(err)
			defer tree.Close()
			_, err = journal.OpenWriter(ws, tree, nil)
			if err == nil || !strings.Contains(err.Error(), nearDirName) {
				t.Errorf("OpenWriter returned %v, expected an error that names %s", err, nearDirName)
			}
		})
	}
}

func TestFileOnAnotherFilesystemIsStoredThere(t *testing.T) {
	homeMount, dataMount := enginetest.MountTmpfs(t, 4*enginetest.MiB), enginetest.MountTmpfs(t, 32*enginetest.MiB)
	f := enginetest.NewFixtureAt(t, createWorkspaceDir(t, homeMount), homeMount+"/store")
	applyUnlimitedBudget(f)
	content := enginetest.GenerateBytes(1, 5*enginetest.MiB)
	deletion := f.CaptureDeletion(format.Path(dataMount+"/set/deleted"), content)
	enginetest.ExpectEqual(t, "the method", f.ReadEntries(deletion)[0].Method, format.Moved)

	edit, editedPath := f.Begin("edit"), format.Path(dataMount+"/set/edited")
	f.WriteUnrecorded(editedPath, content)
	f.Overwrite(format.Entry{Path: editedPath}, 0, "x")
	enginetest.ExpectEqual(t, "the size of the primary root", f.SumStoredBytes(), 0)

	nearDir := filepath.Join(dataMount, nearDirName)
	object := format.Path(filepath.Join(nearDir, string(f.Writer.Workspace.ID), "objects", string(deletion), "1"))
	err := f.Txn.Remove(format.Entry{Op: format.OpUnlink}, f.Caller, f.OpenPath(object), f.Stat(object))
	if !errors.Is(err, syscall.EPERM) {
		t.Errorf("removing a stored object returned %v, expected EPERM", err)
	}
	f.Close()
	f.Open()
	f.ExpectContents(deletion, content)
	f.ExpectContents(edit, content)
	warning := maintenance.FormatSpaceWarning(f.Writer.Workspace, func(total int64) int64 { return total / 2 })
	enginetest.ExpectEqual(t, "the warning with a budget of half of each disk", warning, "")

	f.Purge(maintenance.Selection{IDs: []format.TxnID{deletion, edit}})
	f.ExpectIntact()
	f.Close()
	_, err = os.Lstat(nearDir)
	if !errors.Is(err, os.ErrNotExist) {
		t.Errorf("lstat of the emptied %s returned %v, expected ENOENT", nearDir, err)
	}
}

func TestFileInTemporaryFilesystemIsCopied(t *testing.T) {
	directory, err := os.MkdirTemp("/dev/shm", "stet-test-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(directory) })
	f := enginetest.NewFixture(t)
	id := f.CaptureDeletion(format.Path(directory+"/f"), originalContent)
	enginetest.ExpectEqual(t, "the method", f.ReadEntries(id)[0].Method, format.Copied)
	enginetest.ExpectEqual(t, "the size of the primary root", f.SumStoredBytes(), int64(len(originalContent)))
}
