//go:build windows || cgofuse

package cgofuse

import (
	"os"
	"testing"

	"github.com/winfsp/cgofuse/fuse"

	"stet/platform"
)

func TestDeleteFileAndDirectory(t *testing.T) {
	w := newWinFsp(t, map[string]string{"dir/file": "old"})
	w.expect("removing a full directory", w.delete("/dir"), -fuse.ENOTEMPTY)
	w.expect("delete", w.delete("/dir/file"), 0)
	w.expect("removing the directory", w.delete("/dir"), 0)
	w.expectFile("dir", "")
	w.expectRecorded("unlink dir/file: old", "rmdir dir")
}

func TestRefusalsFailTheDelete(t *testing.T) {
	w := newWinFsp(t, nil)
	w.expect("delete", w.delete("/sealed/key"), -fuse.EPERM)
	w.expect("removing a directory", w.delete("/sealed/empty"), -fuse.EPERM)
	_, result := w.tryOpen("/sealed/key", fuse.O_RDONLY, true)
	w.expect("delete-on-close", result, -fuse.EPERM)
	w.expectFile("sealed/key", "secret")
	w.expectRecorded("refused sealed/key", "refused sealed/empty", "refused sealed/key")
}

func TestSealedFileMayOnlyGrow(t *testing.T) {
	w := newWinFsp(t, map[string]string{"other": "other"})
	key, other := w.open("/sealed/key", fuse.O_WRONLY), w.open("/other", fuse.O_RDONLY)
	w.expect("overwrite", key.overwrite(), -fuse.EPERM)
	w.expect("write", key.write("x", 0), -fuse.EPERM)
	w.expect("append", key.write("+", -1), 0)
	w.expect("rename away", key.rename("/key"), -fuse.EPERM)
	key.close()
	w.expect("rename over", other.rename("/sealed/key"), -fuse.EPERM)
	other.close()
	w.expectFile("sealed/key", "secret+")
}

func TestDeleteOnClose(t *testing.T) {
	w := newWinFsp(t, map[string]string{"file": "old"})
	h, result := w.tryOpen("/file", fuse.O_RDWR, true)
	w.expect("open", result, 0)
	w.expect("append", h.write("er", -1), 0)
	w.expectRecorded()
	h.close()
	w.expectFile("file", "")
	w.expectRecorded("unlink file: older")
}

func TestDeleteThatIsCanceled(t *testing.T) {
	w := newWinFsp(t, map[string]string{"file": "old"})
	h := w.open("/file", fuse.O_RDONLY)
	w.expect("delete", h.setDelete(), 0)
	h.deleted = false // WinFsp does not report this
	h.close()
	w.expectFile("file", "old")
	w.expectRecorded()
}

func TestPOSIXDeleteLeavesOtherHandlesWorking(t *testing.T) {
	w := newWinFsp(t, map[string]string{"log": "old"})
	writer := w.open("/log", fuse.O_RDWR)
	w.expect("delete", w.delete("/log"), 0)
	w.expect("write", writer.write("new", 0), 0)
	if actual := writer.read(); actual != "new" {
		t.Errorf("the open handle reads %q", actual)
	}
	writer.close()
	w.expectFile("log", "")
	w.expectRecorded("unlink log: old")
}

func TestOverwriteAndSupersede(t *testing.T) {
	w := newWinFsp(t, map[string]string{"a": "old a", "b": "old b"})
	a := w.open("/a", fuse.O_WRONLY)
	w.expect("overwrite", a.overwrite(), 0)
	w.expect("write", a.write("new", 0), 0)
	a.close()
	b := w.open("/b", fuse.O_RDONLY) // a supersede asks only for the right to delete
	w.expect("supersede", b.overwrite(), 0)
	if actual := b.read(); actual != "" {
		t.Errorf("the superseded file reads %q", actual)
	}
	b.close()
	w.expectFile("a", "new")
	w.expectRecorded("truncate a: old a", "truncate b: old b")
}

func TestReplaceByRename(t *testing.T) {
	w := newWinFsp(t, map[string]string{"file": "old"})
	h := w.create("/file.new")
	w.expect("write", h.write("new", 0), 0)
	w.expect("rename", h.rename("/file"), 0)
	w.expect("setting times by the old path", w.fs.Utimens(h.path, []fuse.Timespec{{Sec: 1e9}, {Sec: 1e9}}), 0)
	h.close()
	w.expectFile("file", "new")
	w.expectRecorded("rename-over file: old")
	if stat, _ := platform.StatPath(w.getAbsPath("file")); stat.Mtime[0] != 1e9 {
		t.Errorf("the modification time is %v", stat.Mtime)
	}
}

func TestDeleteAfterRenamePreservesTheOldName(t *testing.T) {
	w := newWinFsp(t, map[string]string{"file": "first"})
	first := w.open("/file", fuse.O_RDONLY)
	w.expect("rename", first.rename("/aside"), 0)
	second := w.create("/file")
	w.expect("write", second.write("second", 0), 0)
	w.expect("delete", first.setDelete(), 0)
	first.close()
	second.close()
	w.expectFile("file", "second")
	w.expectFile("aside", "")
	w.expectRecorded("unlink aside: first")
}

func TestSymlinksAreRemovedAndNeverFollowed(t *testing.T) {
	w := newWinFsp(t, map[string]string{"target/file": "kept"})
	w.requireNoError(os.Symlink(w.getAbsPath("target"), w.getAbsPath("inside")))
	w.requireNoError(os.Symlink(t.TempDir(), w.getAbsPath("outside")))
	if result, target := w.fs.Readlink("/inside"); result != 0 || target != "/target" {
		t.Errorf("the link leads to %q, %v", target, fuse.Error(result))
	}
	result, _ := w.fs.Readlink("/outside")
	w.expect("reading a link that leaves the mount", result, -fuse.EACCES)
	w.expect("unlink through the link", w.fs.Unlink("/inside/file"), -fuse.ENOTDIR)
	w.expect("delete", w.delete("/inside"), 0)
	w.expectFile("target/file", "kept")
	w.expectRecorded("unlink inside")
}

// TestStartUpProbes replays fsp_fuse_loop_start, which learns from the answers what to turn on.
func TestStartUpProbes(t *testing.T) {
	w := newWinFsp(t, nil)
	w.expect("statfs", w.fs.Statfs("/", &fuse.Statfs_t{}), 0)
	w.expect("getattr", w.fs.Getattr("/", &fuse.Stat_t{}, noHandle), 0)
	result, _ := w.fs.Readlink("/")
	w.expect("the probe for symlinks", result, -fuse.EINVAL)
	w.expect("the probe for following them", w.fs.Getattr("/.", &fuse.Stat_t{}, noHandle), -fuse.ENOENT)
	result, _ = w.fs.Getxattr("/", "absent")
	w.expect("the probe for extended attributes", result, -fuse.ENOSYS)
}
