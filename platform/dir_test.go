package platform_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"stet/platform"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectEqual[T comparable](t *testing.T, description string, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Errorf("%s = %v, expected %v", description, actual, expected)
	}
}

func openTempDir(t *testing.T) platform.Dir {
	t.Helper()
	d := must(platform.OpenDir(t.TempDir()))
	t.Cleanup(d.Close)
	return d
}

func createSubdir(t *testing.T, d platform.Dir, name string) platform.Dir {
	t.Helper()
	requireNoError(t, d.Mkdir(name, 0o755))
	sub := must(d.OpenDir(name))
	t.Cleanup(sub.Close)
	return sub
}

func writeFile(t *testing.T, d platform.Dir, name, content string) {
	t.Helper()
	f := must(d.Open(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644))
	must(f.WriteAt([]byte(content), 0))
	requireNoError(t, f.Close())
}

func readContent(f platform.File) string {
	return string(must(io.ReadAll(io.NewSectionReader(f, 0, 1<<30))))
}

func readFile(d platform.Dir, name string) string {
	f := must(d.OpenReadOnly(name))
	defer func() { _ = f.Close() }()
	return readContent(f)
}

func listNames(d platform.Dir) string {
	return strings.Join(slices.Sorted(slices.Values(must(d.Names()))), " ")
}

func errorOf[T any](_ T, err error) error { return err }

func TestErrorsArePOSIX(t *testing.T) {
	d := openTempDir(t)
	writeFile(t, d, "file", "x")
	writeFile(t, d, "other", "y")
	writeFile(t, createSubdir(t, d, "full"), "inner", "z")
	for name, c := range map[string]struct {
		actual   error
		expected syscall.Errno
	}{
		"stat of missing file": {errorOf(d.Stat("absent")), syscall.ENOENT},
		"open of missing file": {errorOf(d.Open("absent", os.O_RDONLY, 0)), syscall.ENOENT},
		"path below missing file": {errorOf(platform.OpenDir(filepath.Join(t.TempDir(), "absent", "below"))),
			syscall.ENOENT},
		"unlink of missing file": {d.Unlink("absent"), syscall.ENOENT},
		"exclusive create": {errorOf(d.Open("file", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)),
			syscall.EEXIST},
		"mkdir twice":                  {d.Mkdir("full", 0o755), syscall.EEXIST},
		"link onto a file":             {d.Link("file", d, "other"), syscall.EEXIST},
		"rename, no replacing":         {d.Rename("file", d, "other", platform.RenameNoReplace), syscall.EEXIST},
		"file onto a directory":        {d.Rename("file", d, "full", 0), syscall.EISDIR},
		"directory onto a file":        {d.Rename("full", d, "file", 0), syscall.ENOTDIR},
		"file as a directory":          {errorOf(d.OpenDir("file")), syscall.ENOTDIR},
		"rmdir of a file":              {d.Rmdir("file"), syscall.ENOTDIR},
		"rmdir of non-empty directory": {d.Rmdir("full"), syscall.ENOTEMPTY},
		"writing to a directory":       {errorOf(d.Open("full", os.O_WRONLY, 0)), syscall.EISDIR},
		"readlink of regular file":     {errorOf(d.Readlink("file")), syscall.EINVAL},
	} {
		if !errors.Is(c.actual, c.expected) {
			t.Errorf("%s: got %v, expected %v", name, c.actual, c.expected)
		}
	}
	expectEqual(t, "listing", listNames(d), "file full other")
	expectEqual(t, "content", readFile(d, "file")+readFile(d, "other"), "xy")
}

func TestRenameKeepsIdentity(t *testing.T) {
	d := openTempDir(t)
	sub := createSubdir(t, d, "sub")
	writeFile(t, d, "new", "new")
	writeFile(t, sub, "old", "old")
	before := must(d.Stat("new"))
	requireNoError(t, sub.Link("old", d, "kept"))
	expectEqual(t, "links", must(d.Stat("kept")).Links, 2)
	requireNoError(t, d.Rename("new", sub, "old", 0))
	expectEqual(t, "identity", must(sub.Stat("old")).ID, before.ID)
	expectEqual(t, "content", readFile(sub, "old")+" "+readFile(d, "kept"), "new old")
	expectEqual(t, "mount", must(sub.Stat(".")).Mount, before.Mount)
}

func TestDirFollowsRenameOfAncestor(t *testing.T) {
	d := openTempDir(t)
	inner := createSubdir(t, createSubdir(t, d, "before"), "inner")
	requireNoError(t, d.Rename("before", d, "after", 0))
	writeFile(t, inner, "file", "x")
	stat := must(platform.StatPath(filepath.Join(must(d.Path()), "after", "inner", "file")))
	expectEqual(t, "identity", stat.ID, must(inner.Stat("file")).ID)
}

func TestLongPaths(t *testing.T) {
	d := openTempDir(t)
	name, path := strings.Repeat("é", 60), must(d.Path())
	for range 6 {
		d, path = createSubdir(t, d, name), filepath.Join(path, name)
	}
	writeFile(t, d, name, "deep")
	requireNoError(t, d.Rename(name, d, "moved", 0))
	reopened := must(platform.OpenDir(path))
	defer reopened.Close()
	expectEqual(t, "content", readFile(reopened, "moved"), "deep")
	requireNoError(t, reopened.Unlink("moved"))
	expectEqual(t, "listing", listNames(d), "")
}

func TestSymlinksAreNeverFollowed(t *testing.T) {
	d := openTempDir(t)
	writeFile(t, createSubdir(t, d, "dir"), "inner", "x")
	writeFile(t, d, "file", "x")
	requireNoError(t, d.Symlink("to-dir", "dir"))
	requireNoError(t, d.Symlink("to-file", "file"))
	expectEqual(t, "target", must(d.Readlink("to-file")), "file")
	expectEqual(t, "kind", must(d.Stat("to-dir")).Mode.Kind(), platform.KindSymlink)
	if _, err := d.OpenDir("to-dir"); err == nil {
		t.Error("OpenDir followed a symlink")
	}
	if _, err := d.Open("to-file", os.O_WRONLY|os.O_TRUNC, 0); !errors.Is(err, syscall.ELOOP) {
		t.Errorf("Open of a symlink: got %v, expected ELOOP", err)
	}
	requireNoError(t, d.Unlink("to-dir"))
	expectEqual(t, "listing", listNames(d), "dir file to-file")
	expectEqual(t, "content", readFile(d, "file"), "x")
}

func TestMetadata(t *testing.T) {
	d := openTempDir(t)
	writeFile(t, d, "file", "12345")
	atime, mtime := platform.Time{1e9, 100}, platform.Time{15e8, 123456700}
	requireNoError(t, d.SetTimes("file", atime, mtime))
	requireNoError(t, d.SetTimes("file", platform.TimeNow, platform.TimeOmit))
	requireNoError(t, d.Chmod("file", 0o400))
	stat := must(d.Stat("file"))
	expectEqual(t, "mode", stat.Mode, platform.ModeFile|0o400)
	expectEqual(t, "size", stat.Size, 5)
	expectEqual(t, "mtime", stat.Mtime, mtime)
	expectEqual(t, "atime moved", stat.Atime[0] > mtime[0], true)
	requireNoError(t, d.Unlink("file"))
	requireNoError(t, errors.Join(d.CheckWritable("."), d.Sync(), d.SyncFilesystem()))
	space := must(d.Space())
	expectEqual(t, "free space is in range", 0 < space.Free && space.Free <= space.Total, true)
}

func TestResolveNameCase(t *testing.T) {
	d := openTempDir(t)
	writeFile(t, d, "ReadMe", "x")
	expected := "README"
	if _, err := d.Stat("README"); err == nil {
		expected = "ReadMe"
	}
	expectEqual(t, "other case", d.ResolveNameCase("README"), expected)
	expectEqual(t, "own case", d.ResolveNameCase("ReadMe"), "ReadMe")
	expectEqual(t, "absent", d.ResolveNameCase("Absent"), "Absent")
}
