package maintenance_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"stet/engine/enginetest"
	"stet/engine/format"
	"stet/engine/maintenance"
	"stet/engine/snapshot"
	"stet/engine/store"
)

func TestExpiryRemovesOnlyContentOlderThanKeep(t *testing.T) {
	f := enginetest.NewFixture(t)
	expired := captureBackdatedDeletion(f, month+time.Hour, "a", oldContent)
	retained := captureBackdatedDeletion(f, month-time.Hour, "b", newContent)
	applyBudget(f, unlimited)
	f.ExpectContents(expired, nil)
	f.ExpectContents(retained, newContent)
	enginetest.ExpectEqual(t, "oldest time", readUsage(f).Oldest, f.ReadEntries(retained)[0].Time)
	events, err := f.Writer.Workspace.ReadEvents()
	f.Check(err)
	if len(events) != 1 || events[0].Kind != store.EventExpire || events[0].Txns[0] != expired {
		t.Errorf("events are %+v, expected one expiry of %s", events, expired)
	}
}

func TestClockJumpExpiresNothing(t *testing.T) {
	const year = 12 * month
	f := enginetest.NewFixture(t)
	id := captureBackdatedDeletion(f, year, "a", oldContent)
	f.SetClock(time.Now().Add(-year))
	for range 20 {
		applyBudget(f, unlimited)
	}
	f.ExpectContents(id, oldContent)
}

func TestExpiryCoversIdleWorkspaces(t *testing.T) {
	idle := enginetest.NewFixture(t)
	expired := captureBackdatedDeletion(idle, 2*month, "a", oldContent)
	retained := idle.CaptureDeletion("b", newContent)
	expendable := createAndDelete(idle, "node_modules/a", oldContent)
	idle.ExpectIntact()
	idle.Close()
	applyBudget(enginetest.NewFixtureAt(t, t.TempDir(), idle.Home), 1)
	idle.Open()
	idle.ExpectContents(expired, nil)
	idle.ExpectContents(expendable, nil)
	idle.ExpectContents(retained, newContent)
}

func TestExpiryRemovesSnapshotOfIdleWorkspace(t *testing.T) {
	for age, expectsSnapshot := range map[time.Duration]bool{month - time.Hour: true, month + time.Hour: false} {
		idle := enginetest.NewFixture(t)
		idle.WriteUnrecorded("a", oldContent)
		_, err := idle.Scheduler.Snapshots.Scan(t.Context(), snapshot.Request{})
		idle.Check(err)
		workspace := idle.Writer.Workspace
		idle.Check(os.Chtimes(filepath.Join(workspace.Dir(), "snapshot.index"), time.Time{}, time.Now().Add(-age)))
		applyBudget(idle, unlimited)
		enginetest.ExpectEqual(t, "the existence of the own snapshot", snapshot.HasIndex(workspace), true)
		idle.Close()
		applyBudget(enginetest.NewFixtureAt(t, t.TempDir(), idle.Home), unlimited)
		idle.Open()
		enginetest.ExpectEqual(t, "the existence of the snapshot", snapshot.HasIndex(workspace), expectsSnapshot)
		enginetest.ExpectEqual(t, "the use of space", readUsage(idle).Bytes > 0, expectsSnapshot)
	}
}

func TestUsageIncludesPacksOfUnfinishedScan(t *testing.T) {
	f := enginetest.NewFixture(t)
	f.WriteUnrecorded("large", enginetest.GenerateBytes(1, 1<<20))
	var storedBytes int64
	// Another process sees only what is on the disk, as after a kill.
	_, err := f.Scheduler.Snapshots.Scan(t.Context(), snapshot.Request{Progress: func(store.Progress) {
		workspaces, _ := store.ListWorkspaces(f.Home)
		storedBytes = maintenance.ReadUsage(workspaces[0]).Bytes
	}})
	f.Check(err)
	if storedBytes == 0 || snapshot.HasUncountedPacks(f.Writer.Workspace) {
		t.Errorf("the usage during the scan was %d bytes, expected more, and a counted usage after it", storedBytes)
	}
}

func TestCompressionSkipsRecentTransactions(t *testing.T) {
	f := enginetest.NewFixture(t)
	text := bytes.Repeat([]byte("compressible content\n"), 5000)
	size := int64(len(text))
	first := captureBackdatedDeletion(f, 48*time.Hour, "a", text)
	second := captureBackdatedDeletion(f, 47*time.Hour, "b", text)
	f.CaptureDeletion("recent", text[1:])
	f.Finalize()
	applyBudget(f, unlimited)
	enginetest.ExpectEqual(t, "stored bytes without compression", f.SumStoredBytes(), 2*size-1)

	compression := maintenance.Policy{Keep: month, Budget: newFixedBudget(unlimited), Compress: true}
	f.Check(f.Scheduler.ApplyPolicy(t.Context(), compression))
	if storedBytes := f.SumStoredBytes(); storedBytes < size || storedBytes > size+1000 {
		t.Errorf("%d bytes are stored, expected %d to %d", storedBytes, size, size+1000)
	}
	f.ExpectContents(first, text)
	f.ExpectContents(second, text)
	f.Purge(maintenance.Selection{IDs: []format.TxnID{first, second}})
	enginetest.ExpectEqual(t, "stored bytes after the purge", f.SumStoredBytes(), size-1)
}

func TestWarningIgnoresExpendableContent(t *testing.T) {
	const blockSize = 4096
	f := enginetest.NewFixture(t)
	f.WriteUnrecorded("target/CACHEDIR.TAG", cacheTag)
	createAndDelete(f, "target/a.o", enginetest.GenerateBytes(1, 8*blockSize))
	f.CaptureDeletion("data", enginetest.GenerateBytes(2, blockSize))
	f.Check(f.Writer.Flush())
	readOnly, err := store.OpenWorkspace(f.Home, f.Writer.Workspace.ID)
	f.Check(err)
	for _, workspace := range []*store.Workspace{f.Writer.Workspace, readOnly} {
		warning := maintenance.FormatSpaceWarning(workspace, newFixedBudget(2*blockSize))
		enginetest.ExpectEqual(t, "warning within the budget", warning, "")
		warning = maintenance.FormatSpaceWarning(workspace, newFixedBudget(500))
		if !strings.Contains(warning, "holds 4.1 kB") || strings.Contains(warning, "purge") {
			t.Errorf("warning is %q, expected the retained size and no advice to purge", warning)
		}
	}
	enginetest.ExpectEqual(t, "Exhausted before expiry", maintenance.ReadSpaceAlerts(readOnly).Exhausted, false)
	applyBudget(f, 500)
	enginetest.ExpectEqual(t, "Exhausted after expiry", maintenance.ReadSpaceAlerts(readOnly).Exhausted, true)
}
