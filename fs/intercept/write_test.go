package intercept

import (
	"errors"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestOverwriteIsCapturedOncePerTransaction(t *testing.T) {
	f := newFixture(t, map[string][]byte{"f": []byte("0123")})
	f.check(f.write("f", 0, 0, "a"))
	f.check(f.write("f", 0, 1, "b"))
	f.CloseTransactions()
	f.check(f.write("f", 0, 2, "c"))
	entries := f.expectOps("overwrite f", "overwrite f")
	f.expectContent(entries[0], []byte("0123"))
	f.expectContent(entries[1], []byte("ab23"))
}

func TestOverwriteAfterAppendIsCaptured(t *testing.T) {
	f := newFixture(t, map[string][]byte{"f": []byte("old")})
	f.check(f.write("f", 0, 3, "new"))
	f.check(f.write("f", 0, 3, "NEW"))
	f.check(f.write("f", 0, 0, "OLD"))
	f.expectContent(f.expectOps("append f", "overwrite f")[1], []byte("oldNEW"))
}

func TestExternalChangeResetsLastWriter(t *testing.T) {
	f := newFixture(t, map[string][]byte{"f": []byte("one")})
	f.check(f.write("f", 0, 0, "two"))
	f.check(os.WriteFile(f.getAbsolutePath("f"), []byte("the user's edit"), 0o600))
	f.check(f.write("f", 0, 0, "three"))
	f.expectContent(f.expectOps("overwrite f", "overwrite f")[1], []byte("the user's edit"))
}

func TestLongOverwriteIsCapturedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, map[string][]byte{"f": []byte("000")})
		for start := time.Now(); time.Since(start) < recaptureInterval; time.Sleep(txnIdleTimeout / 2) {
			f.check(f.write("f", 0, 0, "1"))
		}
		f.check(f.write("f", 0, 1, "2"))
		second := f.expectOps("overwrite f", "overwrite f")[1]
		f.expectContent(second, []byte("100"))
		if !second.Recapture {
			t.Error("Recapture of the second entry = false, expected true")
		}
	})
}

func TestFailedCallLeavesNoEntry(t *testing.T) {
	f := newFixture(t, map[string][]byte{"full/f": []byte("x"), "empty/g": nil})
	if err := f.Rmdir(ownPID, f.openPath("full")); !errors.Is(err, syscall.ENOTEMPTY) {
		t.Errorf("rmdir of a non-empty directory = %v, expected ENOTEMPTY", err)
	}
	_, err := f.SetAttributes(ownPID, f.openPath("full/f"), func() error { return syscall.EIO })
	if !errors.Is(err, syscall.EIO) {
		t.Errorf("SetAttributes = %v, expected EIO", err)
	}
	if err := f.Rename(ownPID, f.openPath("empty"), f.openPath("full"), 0); err == nil {
		t.Error("rename over a non-empty directory succeeded")
	}
	f.expectOps()
}

func TestHandlePathFollowsRename(t *testing.T) {
	f := newFixture(t, map[string][]byte{"d/f": []byte("old")})
	h, err := f.Open(ownPID, f.openPath("d/f"), os.O_RDWR)
	f.check(err)
	f.check(f.Rename(ownPID, f.openPath("d/f"), f.openPath("d/g"), 0))
	f.check(h.Truncate(ownPID, 0))
	f.check(h.Close())
	f.expectOps("rename d/g", "truncate d/g")
}

func TestProtectedRootCoversOnlyExistingFiles(t *testing.T) {
	f := newFixture(t, map[string][]byte{"keys/old": []byte("key"), "loose": []byte("x")}, "keys")
	time.Sleep(time.Millisecond) // a coarse clock must move past the session's start
	for operation, err := range map[string]error{
		"unlink":      f.Unlink(ownPID, f.openPath("keys/old")),
		"overwrite":   f.write("keys/old", 0, 0, "x"),
		"truncate":    f.Truncate(ownPID, f.openPath("keys/old"), 1),
		"rename away": f.Rename(ownPID, f.openPath("keys/old"), f.openPath("elsewhere"), 0),
		"rename over": f.Rename(ownPID, f.openPath("loose"), f.openPath("keys/old"), 0),
	} {
		if !errors.Is(err, syscall.EPERM) {
			t.Errorf("%s: %v, expected EPERM", operation, err)
		}
	}
	f.check(f.write("keys/old", 0, 3, "appended"))
	f.check(f.write("keys/new", 0, 0, "mine"))
	f.check(f.Rename(ownPID, f.openPath("loose"), f.openPath("keys/new"), 0))
	f.check(f.Unlink(ownPID, f.openPath("keys/new")))
	if actual, _ := os.ReadFile(f.getAbsolutePath("keys/old")); string(actual) != "keyappended" {
		t.Errorf("content of keys/old = %q, expected the original and the append", actual)
	}
}
