package maintenance_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"stet/engine/enginetest"
	"stet/engine/format"
	"stet/engine/maintenance"
	"stet/engine/store"
)

func TestStagingRootDrainsOnceThereIsSpace(t *testing.T) {
	stagingName := fmt.Sprint(".stet-", os.Getuid())
	home := enginetest.MountTmpfs(t, 4*mib)
	f := enginetest.NewFixtureAt(t, enginetest.MountTmpfs(t, 64*mib), home)
	enginetest.ExpectEqual(t, "staging name", f.Writer.StagingName(), stagingName)
	largeContent := enginetest.GenerateBytes(1, 5*mib)
	small := f.CaptureDeletion("a", oldContent)
	large := f.CaptureDeletion("b", largeContent)

	// A reader finds the objects although a mount covers them.
	f.Check(syscall.Mount("tmpfs", f.Root, "tmpfs", 0, ""))
	workspace, err := store.OpenWorkspace(home, f.Writer.Workspace.ID)
	f.Check(err)
	content, err := workspace.OpenContent(f.ReadEntries(small)[0])
	f.Check(errors.Join(err, syscall.Unmount(f.Root, 0)))
	content.Close()

	f.Close()
	if f.Stat(format.Path(stagingName)) == nil {
		t.Fatal("the staging root was removed although the primary root is too small")
	}
	f.Check(syscall.Mount("", home, "", syscall.MS_REMOUNT, "size=32m"))
	f.Open()
	f.WriteUnrecorded("db", enginetest.GenerateBytes(2, 9*mib))
	versions := map[format.TxnID][]byte{small: oldContent, large: largeContent}
	updateDatabase(f, 3, versions)
	f.Close()
	if f.Stat(format.Path(stagingName)) != nil {
		t.Error("the staging root is still in the workspace")
	}
	f.Open()
	expectVersions(f, versions)
}

// fillDisk writes a file in directory until its filesystem is full.
func fillDisk(t *testing.T, directory string) {
	t.Helper()
	file, err := os.CreateTemp(directory, "filler")
	for err == nil {
		_, err = file.Write(make([]byte, 4096))
	}
	_ = file.Close()
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
}

func TestFullDiskLosesNothing(t *testing.T) {
	disk := enginetest.MountTmpfs(t, 16*mib)
	if err := os.Mkdir(disk+"/workspace", 0o755); err != nil {
		t.Fatal(err)
	}
	f := enginetest.NewFixtureAt(t, disk+"/workspace", disk+"/store")
	content := enginetest.GenerateBytes(1, mib)
	for _, path := range []format.Path{"a", "b", "c"} {
		f.WriteUnrecorded(path, content)
	}
	fillDisk(t, disk)
	first := f.Begin("tool")
	if _, err := f.CaptureOverwrite(format.Entry{Path: "a"}); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("a copy returned %v, expected ENOSPC", err)
	}
	f.Unlink("b")
	second := f.Begin("rm")
	f.Unlink("c")
	f.End()
	fillDisk(t, disk)
	f.Crash()
	f.ExpectContents(first, content)
	f.Check(moveBack(f, first, "b"))
	expectUnsharedFile(f, "b", content)
	warning := maintenance.FormatSpaceWarning(f.Writer.Workspace, newFixedBudget(1<<40))
	if !strings.Contains(warning, "is free") {
		t.Errorf("warning is %q, expected the free space", warning)
	}

	f.Check(os.RemoveAll(disk + "/store/reserve"))
	fillDisk(t, disk)
	enginetest.ExpectEqual(t, "freed bytes", f.Purge(maintenance.Selection{IDs: []format.TxnID{second}}).Freed, mib)
	f.ExpectContents(second, nil)
}
