package journal_test

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"stet/engine/enginetest"
	"stet/engine/format"
	"stet/engine/journal"
	"stet/engine/maintenance"
	"stet/engine/store"
)

var originalContent = []byte("old bytes")

// beginWithFile returns a fixture with originalContent in the file "f", and its open transaction.
func beginWithFile(t *testing.T) (*enginetest.Fixture, format.TxnID) {
	f := enginetest.NewFixture(t)
	f.WriteUnrecorded("f", originalContent)
	return f, f.Begin("tool")
}

// captureByLink captures the file "f" for op, and returns the pending intent.
func captureByLink(f *enginetest.Fixture, op format.Op) *journal.Intent {
	intent, err := f.Txn.Capture(format.Entry{Op: op}, f.Caller, f.OpenPath("f"), f.Stat("f"))
	f.Check(err)
	return intent
}

// captureByCopy captures the file "f" for an overwrite, and returns the pending intent.
func captureByCopy(f *enginetest.Fixture) *journal.Intent {
	intent, err := f.CaptureOverwrite(format.Entry{Path: "f"})
	f.Check(err)
	return intent
}

func TestTimestampsIncreaseAfterClockGoesBack(t *testing.T) {
	f := enginetest.NewFixture(t)
	f.SetClock(time.Now().Add(time.Hour))
	previous := f.ReadEntries(f.CaptureDeletion("f", originalContent))[0].Time
	reopen := func() {
		f.Close()
		f.Open()
	}
	for _, restart := range []func(){reopen, func() { f.Crash() }} {
		restart()
		next := f.ReadEntries(f.CaptureDeletion("f", originalContent))[0].Time
		if next <= previous {
			t.Errorf("the next timestamp is %d, expected more than %d", next, previous)
		}
		previous = next
	}
}

func TestAbortRemovesCapture(t *testing.T) {
	f, id := beginWithFile(t)
	captureByCopy(f).Abort()
	captureByLink(f, format.OpUnlink).Abort()
	f.ExpectContents(id)
	enginetest.ExpectEqual(t, "the size of the store", f.SumStoredBytes(), 0)
	enginetest.ExpectEqual(t, "the link count", f.Stat("f").Links, 1)
}

func TestCommitAfterFinalizationKeepsHash(t *testing.T) {
	f, id := beginWithFile(t)
	intent := captureByCopy(f)
	intent.Commit(f.Stat("f"))
	f.Finalize()
	f.WriteUnrecorded("f", []byte("x"))
	intent.Commit(f.Stat("f"))
	e := f.ReadEntries(id)[0]
	enginetest.ExpectEqual(t, "After.Size", e.After.Size, 1)
	enginetest.ExpectEqual(t, "the length of the digest", len(e.SHA256), 64)
}

func TestLinkIsSyncedAfterCommit(t *testing.T) {
	f, id := beginWithFile(t)
	intent := captureByLink(f, format.OpUnlink)
	f.Check(f.Writer.Sync())
	f.Check(os.Remove(f.Root + "/f"))
	enginetest.ExpectEqual(t, "dirty after a sync", f.Writer.IsObjectDirDirty(id), false)
	intent.Commit(nil)
	enginetest.ExpectEqual(t, "the method", f.ReadEntries(id)[0].Method, format.Linked)
	enginetest.ExpectEqual(t, "dirty after the commit", f.Writer.IsObjectDirDirty(id), true)
}

func TestDiscardRemovesTransaction(t *testing.T) {
	f := enginetest.NewFixture(t)
	f.Check(f.Writer.Discard(f.CaptureDeletion("canary", originalContent)))
	enginetest.ExpectEqual(t, "the number of transactions", len(f.ReadSummaries()), 0)
	enginetest.ExpectEqual(t, "the usage", f.Writer.Stats.Get().Usage, store.Usage{})
	enginetest.ExpectEqual(t, "HasRecoveryMarkers", f.Writer.Workspace.HasRecoveryMarkers(), false)
}

func TestWriterRetainsNoStateForFinalizedTransactions(t *testing.T) {
	f := enginetest.NewFixture(t)
	var ids []format.TxnID
	for seed := range byte(10) {
		ids = append(ids, f.CaptureDeletion("f", enginetest.GenerateBytes(seed, 100)))
	}
	f.Purge(maintenance.Selection{IDs: ids[:5]})
	f.Finalize()
	f.Check(f.Writer.Checkpoint()) // syncs the hash records
	enginetest.ExpectEqual(t, "the number of keys in the writer's maps", f.Writer.CountMapKeys(), 0)
}

func TestProcessWithRoleIsNeverEvicted(t *testing.T) {
	const processCount = 1100
	r := enginetest.NewRecorder(t)
	id := r.Begin("wrapper")
	toolCall := r.Caller
	r.Check(r.Txn.DeclareProcess(toolCall, format.RoleToolCall))
	recordEntry := func() { r.Record(format.Entry{Op: format.OpUnseen}, func() error { return nil }) }
	for index := range processCount {
		r.SetCaller(fmt.Sprint("tool ", index))
		recordEntry()
	}
	r.Caller = toolCall
	recordEntry()
	entries := r.ReadEntries(id)
	enginetest.ExpectEqual(t, "the number of the last new process", entries[processCount-1].Process, processCount+1)
	enginetest.ExpectEqual(t, "the number of the tool call", entries[processCount].Process, 1)
}

func TestListRecentReturnsChangedTransactions(t *testing.T) {
	r := enginetest.NewRecorder(t)
	r.Begin("earlier")
	r.Write("a", "one")
	spanning := r.Begin("spanning")
	r.Write("b", "one")
	since := r.Writer.Stats.NextTimestamp()
	r.Unlink("b")
	expected := []format.TxnID{spanning, r.Begin("later")}
	actual, isComplete := r.Writer.ListRecent(since)
	slices.Sort(expected)
	slices.Sort(actual)
	if !isComplete || !slices.Equal(actual, expected) {
		t.Errorf("ListRecent returned %v, %v, expected %v, true", actual, isComplete, expected)
	}

	for range 5000 {
		r.Begin("true")
	}
	r.End()
	_, isComplete = r.Writer.ListRecent(since)
	enginetest.ExpectEqual(t, "isComplete after 5000 more transactions", isComplete, false)
}

func TestListRecentIsIncompleteBeforeOpen(t *testing.T) {
	f := enginetest.NewFixture(t)
	entryTime := f.ReadEntries(f.CaptureDeletion("a", originalContent))[0].Time
	enginetest.ExpectEqual(t, "unchanged while open", f.Writer.Workspace.IsUnchangedSince(entryTime), false)
	f.Close()
	f.Open()
	_, isComplete := f.Writer.ListRecent(entryTime)
	enginetest.ExpectEqual(t, "isComplete", isComplete, false)
	ws, minuteLater := f.Writer.Workspace, entryTime+format.Timestamp(time.Minute)
	enginetest.ExpectEqual(t, "unchanged since the entry", ws.IsUnchangedSince(entryTime), false)
	enginetest.ExpectEqual(t, "unchanged since a minute later", ws.IsUnchangedSince(minuteLater), true)
}
