//go:build faults && linux

package maintenance_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"stet/engine/enginetest"
	"stet/engine/format"
	"stet/engine/maintenance"
	"stet/platform"
)

// runAllTasks runs in the child process. Like a server, it continues past errors.
func runAllTasks(t *testing.T, f *enginetest.Fixture) {
	defer func() { _ = f.Scheduler.Close() }()
	_ = f.Scheduler.Finalize(t.Context(), nil)
	_ = f.Scheduler.ApplyPolicy(t.Context(), maintenance.Policy{
		Keep: month, Budget: newFixedBudget(unlimited), Compress: true,
	})
	_, _ = f.Scheduler.Purge(t.Context(), maintenance.PurgeRequest{Path: "purged"}, nil)
	versions, err := f.History().ListPathVersions(f.ReadSummaries(), "moved")
	f.Check(err)
	_ = f.Scheduler.MoveBack(versions[0].Entry, f.OpenPath("moved"))
}

// runWithFault runs all tasks on a new store in a child process, with fault injected unless it is empty. It checks
// that no version is lost, and returns the steps that the child took.
func runWithFault(t *testing.T, fault string) (steps []string) {
	f := enginetest.NewFixtureAt(t, enginetest.MountTmpfs(t, 64*mib), enginetest.MountTmpfs(t, 64*mib))
	versions := map[format.TxnID][]byte{}
	compressible := bytes.Repeat(oldContent, 1000)
	for _, path := range []format.Path{"duplicate1", "duplicate2"} {
		id := captureBackdatedDeletion(f, 48*time.Hour, path, compressible)
		versions[id] = compressible
	}
	moved := f.CaptureDeletion("moved", newContent)
	purged := f.CaptureDeletion("purged", oldContent)
	f.WriteUnrecorded("db", append(enginetest.GenerateBytes(1, 4096), make([]byte, 8*mib)...))
	var previous format.ObjectID
	for _, isDelta := range []bool{false, true, false} {
		id := f.Begin("sqlite3")
		versions[id] = f.ReadFile("db")
		entry := format.Entry{Path: "db"}
		if isDelta {
			entry.Base = &format.Base{Object: previous, Changed: []platform.Extent{{0, int64(len(id))}}}
		}
		previous = f.Overwrite(entry, 0, string(id))
	}
	f.End()

	steps = f.RunChild(fault)

	expectVersions(f, versions)
	if f.Stat("moved") == nil {
		f.ExpectContents(moved, newContent)
	} else {
		expectUnsharedFile(f, "moved", newContent)
	}
	if f.ReadEntries(purged)[0].Removal == "" {
		f.ExpectContents(purged, oldContent)
	}
	f.ExpectIntact()
	f.Purge(maintenance.Selection{Before: math.MaxInt64})
	enginetest.ExpectEqual(t, "stored bytes after purging everything", f.SumStoredBytes(), 0)
	enginetest.ExpectEqual(t, "command line count", len(findCommandLines(f)), 0)
	return steps
}

func TestFaultAtEveryStep(t *testing.T) {
	if f := enginetest.OpenChildFixture(t); f != nil {
		runAllTasks(t, f)
		return
	}
	steps := runWithFault(t, "")
	for _, name := range []string{
		"sync", "stage", "replace", "release", "amend", "move-back", "scrub-copy", "scrub-rename",
	} {
		if !slices.Contains(steps, "maintenance."+name) {
			t.Errorf("step %s is missing from %v", name, steps)
		}
	}
	modes := []string{"kill-before", "eio", "kill-after", "enospc"}
	occurrences := map[string]int{}
	for index, step := range steps {
		occurrences[step]++
		fault := fmt.Sprintf("%s %d %s", step, occurrences[step], modes[index%len(modes)])
		t.Run(fault, func(t *testing.T) { runWithFault(t, fault) })
	}
}
