package rewind_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// TestEveryStepMayFail stops a command at each kind of I/O step, by an error and by SIGKILL
// before and after it, and checks that running the command again finishes the work.
func TestEveryStepMayFail(t *testing.T) {
	const setup = `mkdir -p d/e; echo 1 >d/e/f; chmod 555 d/e; ln -s e d/l
		for f in a b c log linked; do echo $f >$f; done; ln linked other`
	for name, c := range map[string]struct{ damage, command string }{
		"undo": {`rm -rf d; mv a t; mv b a; mv t b; echo x >c; echo x >>log; echo x >linked; mkdir n
			echo n >n/n`, "undo --preserve-times"},
		"restore": {`rm -rf d; echo x >c`, "stet restore --force --preserve-times ."},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.runScript(setup)
			before := f.takeSnapshot()
			f.runProtected(c.damage)
			steps := strings.Fields(f.runScript(`STET_STEPS=$TMPDIR/steps ` + c.command + ` >/dev/null 2>&1
				cat "$TMPDIR/steps"`))
			if !slices.Contains(steps, "rewind.publish") {
				t.Fatalf("the steps were %q", steps)
			}
			for _, fault := range listFaults(steps) {
				f.runProtected(c.damage)
				// A fault in a step that nothing depends on leaves the work done.
				_, status := f.tryScript(fmt.Sprintf("STET_FAULT=%q %s", fault, c.command))
				if status != 0 && !slices.Equal(before, f.takeSnapshot()) {
					if out, status := f.tryScript(c.command); status != 0 {
						t.Fatalf("after %s: %s", fault, out)
					}
				}
				f.assertSnapshot(before, "after "+fault)
			}
		})
	}
}

// listFaults returns one fault for each kind of step or, with -thorough, every fault at every occurrence.
func listFaults(steps []string) (selected []string) {
	counts := map[string]int{}
	for _, step := range steps {
		counts[step]++
	}
	for i, step := range slices.Sorted(maps.Keys(counts)) {
		for occurrence := 1; occurrence <= counts[step]; occurrence++ {
			for k, how := range []string{"eio", "kill-before", "kill-after"} {
				if *thorough || occurrence == (counts[step]+1)/2 && k == i%3 {
					selected = append(selected, fmt.Sprint(step, " ", occurrence, " ", how))
				}
			}
		}
	}
	return selected
}
