package maintenance_test

import (
	"errors"
	"syscall"
	"testing"

	"stet/engine/enginetest"
	"stet/engine/format"
)

func moveBack(f *enginetest.Fixture, id format.TxnID, path format.Path) error {
	return f.Scheduler.MoveBack(f.ReadEntries(id)[0], f.OpenPath(path))
}

func expectUnsharedFile(f *enginetest.Fixture, path format.Path, expected []byte) {
	f.TB.Helper()
	enginetest.ExpectEqual(f.TB, "content", string(f.ReadFile(path)), string(expected))
	enginetest.ExpectEqual(f.TB, "link count", f.Stat(path).Links, 1)
}

func TestMoveBackRenamesExclusiveObject(t *testing.T) {
	f := enginetest.NewFixture(t)
	id := f.CaptureDeletion("a", oldContent)
	f.Finalize()
	f.Check(moveBack(f, id, "a"))
	expectUnsharedFile(f, "a", oldContent)
	f.Crash()
	f.ExpectContents(id, nil)
}

func TestMoveBackCopiesSharedObjectOnlyIfSmall(t *testing.T) {
	f := enginetest.NewFixture(t)
	largeContent := enginetest.GenerateBytes(1, mib)
	small := f.CaptureDeletion("small", oldContent)
	large := f.CaptureDeletion("large", largeContent)
	f.CaptureDeletion("duplicate", oldContent)
	f.CaptureDeletion("duplicate", largeContent)
	f.Finalize()
	f.Check(moveBack(f, small, "small"))
	expectUnsharedFile(f, "small", oldContent)
	f.ExpectContents(small, oldContent)
	if err := moveBack(f, large, "large"); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("MoveBack of a large shared object returned %v, expected ENOSPC", err)
	}
}

func TestMoveBackDoesNotReplaceFile(t *testing.T) {
	f := enginetest.NewFixture(t)
	id := f.CaptureDeletion("a", oldContent)
	f.WriteUnrecorded("a", newContent)
	if err := moveBack(f, id, "a"); !errors.Is(err, syscall.EEXIST) {
		t.Errorf("MoveBack onto a file returned %v, expected EEXIST", err)
	}
	f.ExpectContents(id, oldContent)
}
