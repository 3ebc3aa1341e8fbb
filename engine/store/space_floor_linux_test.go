package store_test

import (
	"errors"
	"math"
	"syscall"
	"testing"
	"time"

	"stet/engine/enginetest"
	"stet/engine/format"
	"stet/engine/maintenance"
)

// applyUnlimitedBudget enables early expiry, but only for a shortage of disk space.
func applyUnlimitedBudget(f *enginetest.Fixture) {
	policy := maintenance.Policy{Keep: 24 * time.Hour, Budget: func(int64) int64 { return math.MaxInt64 }}
	f.Check(f.Scheduler.ApplyPolicy(f.TB.Context(), policy))
}

func newSmallDiskFixture(t *testing.T) *enginetest.Fixture {
	mountPoint := enginetest.MountTmpfs(t, 20*enginetest.MiB)
	return enginetest.NewFixtureAt(t, createWorkspaceDir(t, mountPoint), mountPoint+"/store")
}

func TestCopyStopsAtFreeSpaceFloor(t *testing.T) {
	f := newSmallDiskFixture(t)
	f.WriteUnrecorded("large", enginetest.GenerateBytes(1, 9*enginetest.MiB+enginetest.MiB/4))
	id := f.Begin("tool")
	_, err := f.CaptureOverwrite(format.Entry{Path: "large"})
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("a copy that fits only below the floor returned %v, expected ENOSPC", err)
	}
	enginetest.ExpectEqual(t, "the number of entries", len(f.ReadEntries(id)), 0)
	enginetest.ExpectEqual(t, "the size of the store", f.SumStoredBytes(), 0)
	enginetest.ExpectEqual(t, "the refusal is saved", f.Writer.Workspace.ReadStoredStats().RefusedCopy.Time > 0, true)
	enginetest.ExpectEqual(t, "the alert is set", maintenance.ReadSpaceAlerts(f.Writer.Workspace).RefusedAt > 0, true)

	f.WriteUnrecorded("filler", enginetest.GenerateBytes(2, 9*enginetest.MiB))
	f.WriteUnrecorded("source", originalContent)
	f.Overwrite(format.Entry{Path: "source"}, 0, "x")
	f.ExpectContents(id, originalContent)
}

func TestCopyExpiresCacheFilesToStayAboveFloor(t *testing.T) {
	f := newSmallDiskFixture(t)
	applyUnlimitedBudget(f)
	content := enginetest.GenerateBytes(1, 7*enginetest.MiB)
	f.WriteUnrecorded("large", content)
	f.Begin("build")
	f.Mkdir("node_modules")
	f.Write("node_modules/bundle", string(enginetest.GenerateBytes(2, 5*enginetest.MiB)))
	cleanup := f.Begin("clean")
	f.Unlink("node_modules/bundle")
	edit := f.Begin("tool")
	f.Overwrite(format.Entry{Path: "large"}, 0, "x")
	f.ExpectContents(cleanup, nil)
	f.ExpectContents(edit, content)
}
