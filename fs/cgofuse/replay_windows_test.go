package cgofuse

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/winfsp/cgofuse/fuse"
)

func TestOtherCaseReachesTheSameRules(t *testing.T) {
	w := newWinFsp(t, map[string]string{"Docs/ReadMe": "old"})
	w.expect("deleting a sealed file", w.delete("/SEALED/KEY"), -fuse.EPERM)
	if _, path := w.fs.Getpath("/docs/README", noHandle); path != "/Docs/ReadMe" {
		t.Errorf("the path is spelt %q", path)
	}
	w.expect("delete", w.delete("/docs/README"), 0)
	w.expectRecorded("refused sealed/key", "unlink Docs/ReadMe: old")
}

func TestRenameThatChangesOnlyCase(t *testing.T) {
	w := newWinFsp(t, map[string]string{"readme": "text"})
	h := w.open("/readme", fuse.O_RDONLY)
	w.expect("rename", h.rename("/README"), 0)
	h.close()
	w.expectFile("README", "text")
	w.expectRecorded()
}

func TestLongPathIsCaptured(t *testing.T) {
	deep := strings.Repeat(strings.Repeat("d", 100)+"/", 4) + "file"
	w := newWinFsp(t, map[string]string{filepath.FromSlash(deep): "old"})
	w.expect("delete", w.delete("/"+deep), 0)
	w.expectRecorded("unlink " + deep + ": old")
}

func TestAttributesPassThrough(t *testing.T) {
	w := newWinFsp(t, map[string]string{"file": "text"})
	const flags = fuse.UF_READONLY | fuse.UF_ARCHIVE
	h := w.open("/file", fuse.O_RDONLY)
	defer h.close()
	w.expect("chflags", w.fs.Chflags(h.path, flags), 0)
	var stat fuse.Stat_t
	w.expect("getattr", w.fs.Getattr(h.path, &stat, h.fh), 0)
	if stat.Flags != flags {
		t.Errorf("the flags are %#x, expected %#x", stat.Flags, flags)
	}
}
