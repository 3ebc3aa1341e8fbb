package intercept

import (
	"os"
	"testing"
	"time"

	"stet/engine/format"
	"stet/platform"
)

// prepareTrackedEdit opens and tracks the file at path, and prepares op on it as the guard does.
func prepareTrackedEdit(
	t *testing.T, f *fixture, op format.Op, path format.Path,
) (reader platform.File, file *OpenFile, commit func()) {
	t.Helper()
	at := f.openPath(path)
	reader, err := at.Dir.OpenReadOnly(at.Name)
	f.check(err)
	t.Cleanup(func() { f.check(reader.Close()) })
	status, err := reader.Stat()
	f.check(err)
	file = f.TrackOpenFile(&status)
	operation := Operation{Op: op, At: at, File: reader}
	prepared, err := f.SessionOf(ownPID).Identify(ownPID).Prepare(operation, PrepareOptions{})
	f.check(err)
	return reader, file, func() { prepared.Commit(&status) }
}

func TestLongOverwriteOfOpenFileIsCapturedAgain(t *testing.T) {
	f := newFixture(t, map[string][]byte{"f": []byte("000")})
	reader, file, commit := prepareTrackedEdit(t, f, format.OpOverwrite, "f")
	commit()
	for _, text := range []string{"1111", "22222"} {
		f.check(os.WriteFile(f.getAbsolutePath("f"), []byte(text), 0))
		file.Refresh(reader)
		if file.IsRecaptureDue() {
			t.Fatalf("a recapture is due right after writing %q", text)
		}
		file.state.captureTime, file.nextRecapture = time.Now().Add(-recaptureInterval), time.Time{}
		if !file.IsRecaptureDue() {
			t.Fatalf("no recapture is due a minute after writing %q", text)
		}
		file.Recapture(reader)
	}
	file.Close(&reader)
	// The last copy was never overwritten, so it is dropped.
	entries := f.expectOps("overwrite f", "overwrite f")
	f.expectContent(entries[0], []byte("000"))
	f.expectContent(entries[1], []byte("1111"))
}

// The guard's call is still pending when the mount records a change through another link.
func TestEntryMadeDuringPendingEditGetsTheFinalState(t *testing.T) {
	f := newFixture(t, map[string][]byte{"guarded": []byte("000")})
	f.check(os.Link(f.getAbsolutePath("guarded"), f.getAbsolutePath("mounted")))
	reader, file, commit := prepareTrackedEdit(t, f, format.OpTruncate, "guarded")
	f.check(f.Rename(ownPID, f.openPath("mounted"), f.openPath("renamed"), 0))
	f.check(os.WriteFile(f.getAbsolutePath("guarded"), []byte("11111"), 0))
	commit()
	file.Close(&reader)
	entries := f.expectOps("truncate guarded", "rename renamed")
	f.expectContent(entries[0], []byte("000"))
	if first, last := entries[0].After.Size, entries[1].After.Size; first != 3 || last != 5 {
		t.Errorf("the entries end with sizes %d and %d, expected 3 and 5", first, last)
	}
}
