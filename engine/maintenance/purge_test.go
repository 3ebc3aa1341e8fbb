//go:build unix

package maintenance_test

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"stet/engine/enginetest"
	"stet/engine/format"
	"stet/engine/maintenance"
	"stet/engine/store"
	"stet/platform/pathutil"
)

func TestPurgeRespectsKeepAndAsOf(t *testing.T) {
	f := enginetest.NewFixture(t)
	confirmed := f.CaptureDeletion("f", oldContent)
	enginetest.ExpectEqual(t, "files purged by an empty selection", f.Purge(maintenance.Selection{}).Files, 0)
	request := maintenance.PurgeRequest{Path: "f", Keep: month}
	plan, err := f.Scheduler.Purge(t.Context(), request, nil)
	if !errors.Is(err, maintenance.ErrWithinKeep) {
		t.Errorf("Purge returned %v, expected ErrWithinKeep", err)
	}
	f.ExpectContents(confirmed, oldContent)

	unconfirmed := f.CaptureDeletion("f", newContent)
	request.Force = true
	request.AsOf = plan.AsOf
	_, err = f.Scheduler.Purge(t.Context(), request, nil)
	f.Check(err)
	f.ExpectContents(confirmed, nil)
	f.ExpectContents(unconfirmed, newContent)
}

// findCommandLines returns the command lines in the store's manifests and event log.
func findCommandLines(f *enginetest.Fixture) (commandLines []string) {
	paths, err := filepath.Glob(filepath.Join(f.Writer.Workspace.Dir(), store.ManifestsDir, "*"))
	f.Check(err)
	pattern := regexp.MustCompile(`"(args|command)":\[".*`)
	for _, path := range append(paths, f.Writer.Workspace.EventsPath()) {
		data, err := os.ReadFile(path)
		f.Check(err)
		commandLines = append(commandLines, pattern.FindAllString(string(data), -1)...)
	}
	return commandLines
}

// openFormat1Store opens a copy of the store that the first release wrote.
func openFormat1Store(t *testing.T) *enginetest.Fixture {
	return enginetest.NewFixtureFromStore(t, "../../testdata/format1/store")
}

func TestScrubFormat1Store(t *testing.T) {
	for name, scrub := range map[string]func(*enginetest.Fixture){
		"purge": func(f *enginetest.Fixture) { f.Purge(maintenance.Selection{Before: math.MaxInt64}) },
		"expiry": func(f *enginetest.Fixture) {
			expireAll := maintenance.Policy{Keep: time.Nanosecond, Budget: newFixedBudget(unlimited)}
			f.Check(f.Scheduler.ApplyPolicy(t.Context(), expireAll))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := openFormat1Store(t)
			oldCache := filepath.Join(f.Writer.Workspace.Dir(), "summaries-2.cache")
			f.Check(os.WriteFile(oldCache, []byte("a command line"), 0o600))
			transactionCount := len(f.ReadSummaries())
			enginetest.ExpectEqual(t, "the fixture has command lines", len(findCommandLines(f)) > 0, true)
			scrub(f)
			if commandLines := findCommandLines(f); len(commandLines) > 0 {
				t.Errorf("command lines remain: %q", commandLines)
			}
			enginetest.ExpectEqual(t, "an earlier version's cache exists", pathutil.Exists(oldCache), false)
			enginetest.ExpectEqual(t, "transaction count", len(f.ReadSummaries()), transactionCount)
			f.ExpectIntact()
		})
	}
}

func TestPurgeScrubsOpenTransaction(t *testing.T) {
	f := enginetest.NewFixture(t)
	id := f.Begin("rm unrecognised")
	for _, path := range []format.Path{"purged", "retained"} {
		f.WriteUnrecorded(path, oldContent)
		f.Unlink(path)
		f.Check(f.Writer.Flush())
		f.Purge(maintenance.Selection{Path: "purged"})
	}
	f.End()
	enginetest.ExpectEqual(t, "command line count", len(findCommandLines(f)), 0)
	f.ExpectContents(id, nil, oldContent)
}
