package snapshot_test

import (
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"stet/engine/enginetest"
)

func TestNestedMountIsNotEntered(t *testing.T) {
	f := newFixture(t)
	other := enginetest.MountTmpfs(t, enginetest.MiB)
	f.Check(os.WriteFile(filepath.Join(other, "foreign"), []byte("foreign"), 0o644))
	f.runShell("mkdir d; echo A >d/a")
	f.scan()
	point := filepath.Join(f.Root, "d")
	f.Check(syscall.Mount(other, point, "", syscall.MS_BIND, ""))
	t.Cleanup(func() { _ = syscall.Unmount(point, 0) })
	f.expectEntries(f.scan(), "")
	f.expectGaps(".", "d: mount")
	f.Check(syscall.Unmount(point, 0))
	f.runShell("rm d/a")
	f.ExpectContents(f.scan().Txn, []byte("A\n"))
}

func TestFreeSpaceFloorLeavesGap(t *testing.T) {
	root, home := enginetest.MountTmpfs(t, 64*enginetest.MiB), enginetest.MountTmpfs(t, 32*enginetest.MiB)
	f := &fixture{Fixture: enginetest.NewFixtureAt(t, root, home)}
	f.WriteUnrecorded("large", enginetest.GenerateBytes(1, 31*enginetest.MiB))
	f.WriteUnrecorded("small", []byte("small"))
	f.scan()
	f.expectGaps(".", "large: disk-space")
}

func TestSocketIsNotRead(t *testing.T) {
	f := newFixture(t)
	listener, err := net.Listen("unix", filepath.Join(f.Root, "s"))
	f.Check(err)
	f.scan()
	f.expectGaps(".", "")
	f.Check(listener.Close())
	enginetest.ExpectEqual(t, "the number of lost paths", len(f.scan().LostPaths), 0)
}
