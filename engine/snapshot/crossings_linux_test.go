package snapshot_test

import (
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"stet/engine/format"
)

// createOutsideDirectory returns a new directory outside the workspace.
func (f *fixture) createOutsideDirectory() format.Path {
	directory, err := filepath.EvalSymlinks(f.TB.TempDir())
	f.Check(err)
	return format.PathOf(f.Root, directory)
}

func (f *fixture) recordMove(op format.Op, source, destination format.Path, flags uint) {
	f.TB.Helper()
	entry := format.Entry{Op: op, Path: destination, From: source, Before: format.StateOf(f.Stat(source))}
	f.Record(entry, func() error {
		return unix.Renameat2(unix.AT_FDCWD, source.In(f.Root), unix.AT_FDCWD, destination.In(f.Root), flags)
	})
}

func TestScanFindsRemovalInDirectoryThatLeftAndReturned(t *testing.T) {
	for script, expected := range map[string]string{"rm d/a": "unlink d/a", "rm -r d": "unlink d/a; rmdir d"} {
		t.Run(script, func(t *testing.T) {
			f := newFixture(t)
			f.runShell("mkdir d; echo only >d/a")
			f.scan()
			f.Begin("mv")
			outside := f.createOutsideDirectory().Join("d")
			f.recordMove(format.OpRename, "d", outside, 0)
			f.recordMove(format.OpRename, outside, "d", 0)
			f.runShell(script)
			f.expectEntries(f.scan(), expected)
		})
	}
}

func TestScanOmitsRecordedExchangeWithOutsidePath(t *testing.T) {
	for name, setup := range map[string]string{
		"file":      `echo inner >d; echo outside >"$OUT"`,
		"directory": `mkdir -p d/e "$OUT"; echo 1 >d/e/a; echo 2 >d/b; echo 33 >"$OUT/b"; echo 4 >"$OUT/c"`,
	} {
		for _, direction := range []string{"outward", "inward"} {
			t.Run(name+" "+direction, func(t *testing.T) {
				f := newFixture(t)
				source, destination := format.Path("d"), f.createOutsideDirectory().Join("d")
				t.Setenv("OUT", string(destination))
				f.runShell(setup + "; echo other >other")
				f.scan()
				if direction == "inward" {
					source, destination = destination, source
				}
				f.Begin("mv --exchange")
				f.recordMove(format.OpExchange, source, destination, unix.RENAME_EXCHANGE)
				f.runShell("rm other")
				f.expectEntries(f.scan(), "unlink other")
			})
		}
	}
}
