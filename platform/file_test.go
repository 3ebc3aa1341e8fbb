package platform_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"stet/platform"
)

func openFile(t *testing.T, d platform.Dir, name string, flags int) platform.File {
	t.Helper()
	f := must(d.Open(name, flags, 0o644))
	t.Cleanup(func() { requireNoError(t, f.Close()) })
	return f
}

func TestOpenFileCanBeMoved(t *testing.T) {
	d := openTempDir(t)
	store := createSubdir(t, d, "store")
	writeFile(t, d, "file", "content")
	f := openFile(t, d, "file", os.O_RDWR)
	expectEqual(t, "name", filepath.Base(must(f.Path())), "file")
	before := must(f.Stat())
	requireNoError(t, d.Rename("file", store, "object", platform.RenameNoReplace))
	expectEqual(t, "content", readContent(f), "content")
	expectEqual(t, "identity", must(store.Stat("object")).ID, before.ID)
}

func TestWrites(t *testing.T) {
	d := openTempDir(t)
	f := openFile(t, d, "file", os.O_WRONLY|os.O_CREATE)
	must(f.WriteAt([]byte("abcdef"), 0))
	must(f.WriteAt([]byte("X"), 1))
	requireNoError(t, f.Truncate(4))
	must(f.Append([]byte("1")))
	must(openFile(t, d, "file", os.O_WRONLY|os.O_APPEND).WriteAt([]byte("2"), 0))
	requireNoError(t, f.Allocate(0, 0, 7))
	requireNoError(t, f.Sync())
	r := must(f.ReopenReadOnly())
	expectEqual(t, "content", readContent(r), "aXcd12\x00")
	expectEqual(t, "shared with a writer", r.ProbeWriters() != platform.NotShared, true)
	requireNoError(t, r.Close())
}

func TestReadOnlyFileIsWrittenByItsCreator(t *testing.T) {
	d := openTempDir(t)
	f := must(d.Open("object", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444))
	must(f.WriteAt([]byte("blob"), 0))
	requireNoError(t, f.Close())
	expectEqual(t, "write bits", must(d.Stat("object")).Mode&0o222, 0)
	expectEqual(t, "content", readFile(d, "object"), "blob")
	r := openFile(t, d, "object", os.O_RDONLY)
	expectEqual(t, "shared with no writer", r.ProbeWriters() != platform.Shared, true)
}

func TestCopyIsIndependent(t *testing.T) {
	d := openTempDir(t)
	src := openFile(t, d, "src", os.O_RDWR|os.O_CREATE)
	const gap = 1 << 20
	must(src.WriteAt([]byte("head"), 0))
	must(src.WriteAt([]byte("tail"), 4+gap))
	requireNoError(t, src.Truncate(8+2*gap))
	zeros := strings.Repeat("\x00", gap)
	requireNoError(t, src.CopyTo(d, "whole", 8+2*gap))
	requireNoError(t, src.CopyTo(d, "part", 2))
	must(src.WriteAt([]byte("LOST"), 0))
	expectEqual(t, "whole copy matches", readFile(d, "whole") == "head"+zeros+"tail"+zeros, true)
	expectEqual(t, "part", readFile(d, "part"), "he")
	expectEqual(t, "mode", must(d.Stat("whole")).Mode, platform.ModeFile|0o600)
	expectEqual(t, "copy onto a file fails", src.CopyTo(d, "part", 4) != nil, true)
	expectEqual(t, "part afterwards", readFile(d, "part"), "he")
}

func TestReplaceDescriptor(t *testing.T) {
	d := openTempDir(t)
	writeFile(t, d, "first", "first")
	writeFile(t, d, "second", "second")
	f := openFile(t, d, "first", os.O_RDONLY)
	requireNoError(t, f.ReplaceDescriptor(must(d.OpenReadOnly("second"))))
	expectEqual(t, "content", readContent(f), "second")
}

func TestReadProcess(t *testing.T) {
	self := platform.PID(os.Getpid())
	thread := must(platform.OpenThread(self))
	defer thread.Close()
	p := must(thread.ReadProcess())
	expectEqual(t, "pid", p.PID, self)
	expectEqual(t, "parent", p.Parent, platform.PID(os.Getppid()))
	expectEqual(t, "arguments match", slices.Equal(p.Args, os.Args), true)
	expectEqual(t, "program", filepath.Base(p.Exe), filepath.Base(must(os.Executable())))
	expectEqual(t, "working directory matches", os.SameFile(must(os.Stat(p.Cwd)), must(os.Stat("."))), true)
	expectEqual(t, "unchanged", thread.IsUnchanged(), true)
	parent, start, err := platform.ReadParent(self)
	requireNoError(t, err)
	expectEqual(t, "parent alone", parent, p.Parent)
	expectEqual(t, "start", start, p.Start)
	expectEqual(t, "absent process fails", errorOf(platform.ReadProcess(1<<30)) != nil, true)
}

func TestListFileUsesReportsWriter(t *testing.T) {
	d := openTempDir(t)
	f := openFile(t, d, "file", os.O_WRONLY|os.O_CREATE)
	expected := platform.FileUse{PID: platform.PID(os.Getpid()), Path: must(f.Path()), Dev: must(f.Stat()).ID.Dev,
		Writing: true}
	if uses := platform.ListFileUses(must(d.Path())); !slices.Contains(uses, expected) {
		t.Errorf("got %v, expected %v among them", uses, expected)
	}
}
