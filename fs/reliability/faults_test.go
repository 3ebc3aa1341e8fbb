//go:build linux

package reliability

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"stet/cmd/stet/stettest"
)

// destructiveScript produces every kind of entry, and continues after a failed call.
const destructiveScript = `'
	rm d0/f0 d0/hardlink d0/link
	mv d0/f1 d0/f2
	echo short >d0/f3
	printf XX 1<>d0/f4
	echo more >>d0/f5
	chmod 600 d1/f0
	mv d1 moved; echo new >moved/new
	rm -r d2
	: >large
	true'`

// phase is a command into which faults are injected. setup runs before it, and recovery must restore the project.
type phase struct{ name, setup, command, recovery string }

const (
	runDestructive = `stet -C "$P" run -- sh -c ` + destructiveScript
	undoLastRun    = `stet -C "$P" undo --session last --yes`
	restoreLastRun = `stet -C "$P" restore --session last`
)

var phases = []phase{
	{"mount", "", runDestructive, undoLastRun},
	{"guard", "", `stet -C "$P" run --no-mount -- sh -c ` + destructiveScript, undoLastRun},
	{"undo", runDestructive, undoLastRun, undoLastRun},
	{"restore", `stet -C "$P" run -- rm -r d2 d0/f0 large`, restoreLastRun, restoreLastRun},
}

func newFaultFixture(t *testing.T, p phase) *projectFixture {
	fixture := newProjectFixture(t, stettest.New(t), 3, 6)
	fixture.runScript(`cd "$P"; echo linked >d0/linked; ln d0/linked d0/hardlink
		ln -s f1 d0/link; echo head >large; truncate -s 9M large`)
	fixture.recordOriginal()
	fixture.runScript(p.setup + "\n" + `stet -C "$P" verify || true`)
	return fixture
}

// TestEveryStepMayFail injects an error, a SIGKILL before and a SIGKILL after, at the first and the last occurrence of
// each failpoint.
func TestEveryStepMayFail(t *testing.T) {
	for _, p := range phases {
		t.Run(p.name, func(t *testing.T) {
			counts := countSteps(t, p)
			for _, step := range slices.Sorted(maps.Keys(counts)) {
				for _, occurrence := range selectOccurrences(counts[step]) {
					for _, action := range []string{"eio", "kill-before", "kill-after"} {
						fault := fmt.Sprintf("%s %d %s", step, occurrence, action)
						t.Run(fault, func(t *testing.T) {
							t.Parallel()
							fixture := newFaultFixture(t, p)
							commandOutput, _ := fixture.tryScript(p.command, "STET_FAULT="+fault)
							fixture.clearMount()
							fixture.assertNothingLost()
							fixture.removeCrashResidue(p, commandOutput)
							recoveryOutput, _ := fixture.tryScript(p.recovery)
							fixture.assertOriginalTree(commandOutput + recoveryOutput)
						})
					}
				}
			}
		})
	}
}

// removeCrashResidue reverts the two harmless, unrecorded changes that can remain after a server is killed.
func (f *projectFixture) removeCrashResidue(p phase, output string) {
	if strings.Contains(output, "failed its self-test") {
		f.runScript(`stet -C "$P" run -- true`) // the next start removes the canary
	}
	if p.name == "guard" && strings.Contains(output, "the server has died") && !f.hasEntry("append") {
		// Without a server, the guard allows appends.
		f.runScript(`cd "$P"; [ "$(tail -n 1 d0/f5)" != more ] || truncate -s -5 d0/f5`)
	}
}

func selectOccurrences(count int) (selected []int) {
	for occurrence := 1; occurrence <= count; occurrence++ {
		if *everyOccurrence || occurrence == 1 || occurrence == count {
			selected = append(selected, occurrence)
		}
	}
	return selected
}

// countSteps returns how often p reaches each failpoint when no fault is injected.
func countSteps(t *testing.T, p phase) map[string]int {
	fixture := newFaultFixture(t, p)
	log := filepath.Join(fixture.Root, "steps")
	fixture.runScript(p.command, "STET_STEPS="+log)
	data, err := os.ReadFile(log)
	fixture.requireNoError(err)
	counts := map[string]int{}
	for step := range strings.FieldsSeq(string(data)) {
		counts[step]++
	}
	t.Logf("steps: %v", counts)
	return counts
}

func (f *projectFixture) hasEntry(op string) bool {
	return slices.ContainsFunc(f.listTransactions(), func(txn transaction) bool {
		return slices.ContainsFunc(f.listEntries(txn.ID), func(e entry) bool { return e.Op == op })
	})
}
