package journal_test

import (
	"os"
	"testing"

	"stet/engine/enginetest"
	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/journal"
	"stet/engine/store"
)

func TestRecoveryInfersPendingOutcome(t *testing.T) {
	newContent := []byte("new bytes")
	for name, testCase := range map[string]struct {
		run         func(*enginetest.Fixture)
		hasHappened bool
	}{
		"moved":               {func(f *enginetest.Fixture) { f.Unlink("f") }, true},
		"linked, not renamed": {func(f *enginetest.Fixture) { captureByLink(f, format.OpRenameOver) }, false},
		"linked and replaced": {func(f *enginetest.Fixture) {
			captureByLink(f, format.OpRenameOver)
			f.WriteUnrecorded("g", newContent)
			f.Check(os.Rename(f.Root+"/g", f.Root+"/f"))
		}, true},
		"linked and renamed": {func(f *enginetest.Fixture) {
			captureByLink(f, format.OpRenameOver)
			f.Check(os.Rename(f.Root+"/f", f.Root+"/g"))
		}, true},
		"copied, not written": {func(f *enginetest.Fixture) { captureByCopy(f) }, false},
		"copied and written": {func(f *enginetest.Fixture) {
			captureByCopy(f)
			f.WriteUnrecorded("f", newContent)
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			f, id := beginWithFile(t)
			testCase.run(f)
			f.Crash()
			// A later write to a live file must not reach the store.
			f.WriteUnrecorded("f", []byte("later"))
			f.WriteUnrecorded("g", []byte("later"))
			if testCase.hasHappened {
				enginetest.ExpectEqual(t, "the recovery", f.Writer.Recovered(), journal.Recovery{Finished: 1})
				f.ExpectContents(id, originalContent)
			} else {
				enginetest.ExpectEqual(t, "the recovery", f.Writer.Recovered(), journal.Recovery{Dropped: 1})
				f.ExpectContents(id)
				enginetest.ExpectEqual(t, "the size of the store", f.SumStoredBytes(), 0)
			}
			enginetest.ExpectEqual(t, "HasRecoveryMarkers", f.Writer.Workspace.HasRecoveryMarkers(), false)
		})
	}
}

func TestRecoveryRecordsLastWrites(t *testing.T) {
	f, id := beginWithFile(t)
	f.Overwrite(format.Entry{Path: "f"}, 0, "new")
	f.Check(f.Writer.Flush())
	f.WriteUnrecorded("f", []byte("x"))
	f.Crash()
	enginetest.ExpectEqual(t, "After.Size", f.ReadEntries(id)[0].After.Size, 1)
}

func TestLastCaptureIsReadableBeforeRecovery(t *testing.T) {
	f, id := beginWithFile(t)
	workspaceID := f.Writer.Workspace.ID
	f.Unlink("f")
	f.Crash(func() {
		ws, err := store.OpenWorkspace(f.Home, workspaceID)
		f.Check(err)
		summary, err := history.NewReader(ws).ReadSummary(id)
		f.Check(err)
		enginetest.ExpectEqual(t, "the number of deleted files", summary.Deleted, 1)
	})
	f.ExpectContents(id, originalContent)
}
