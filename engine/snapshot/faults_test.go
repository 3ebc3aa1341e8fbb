//go:build faults && linux

package snapshot_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"stet/engine/enginetest"
	"stet/engine/snapshot"
)

// scanWithFault changes a scanned tree, and scans it in a child process with fault injected unless it is empty. It
// checks that after one more scan undo restores the tree, and returns the steps that the child took.
func scanWithFault(t *testing.T, fault string) (steps []string) {
	f := newFixture(t)
	f.WriteUnrecorded("large", enginetest.GenerateBytes(1, 300_000))
	f.WriteUnrecorded("d/medium", enginetest.GenerateBytes(2, 10_000))
	f.runShell("echo A >a; echo B >b; echo C >c")
	f.scan()
	expected := f.readTree()
	f.runShell("rm -r d; echo X >a; mv b z; cat large large >new; rm large")
	steps = f.RunChild(fault)
	f.scan()
	f.expectGaps(".", "")
	changeCount := 0
	for _, summary := range f.ReadSummaries() {
		if entryCount := len(f.ReadEntries(summary.ID)); entryCount > 0 {
			changeCount += entryCount
			enginetest.ExpectEqual(t, "the number of problems", len(f.undo(summary.ID).Problems), 0)
		}
	}
	enginetest.ExpectEqual(t, "the number of entries", changeCount, 6)
	if difference := cmp.Diff(expected, f.readTree()); difference != "" {
		t.Errorf("undo left (-expected +actual):\n%s", difference)
	}
	return steps
}

func TestFaultAtEveryStep(t *testing.T) {
	if f := enginetest.OpenChildFixture(t); f != nil {
		_, _ = f.Scheduler.Snapshots.Scan(t.Context(), snapshot.Request{})
		_ = f.Scheduler.Close()
		return
	}
	steps := scanWithFault(t, "")
	for _, name := range []string{"write-pack", "save-index", "release"} {
		if !slices.Contains(steps, "snapshot."+name) {
			t.Errorf("step %s is missing from %v", name, steps)
		}
	}
	occurrences := map[string]int{}
	for index, step := range steps {
		occurrences[step]++
		for _, mode := range []string{"kill-after", []string{"eio", "enospc", "kill-before"}[index%3]} {
			fault := fmt.Sprintf("%s %d %s", step, occurrences[step], mode)
			t.Run(fault, func(t *testing.T) {
				t.Parallel()
				scanWithFault(t, fault)
			})
		}
	}
}
