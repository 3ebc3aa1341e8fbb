package rewind_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var thorough = flag.Bool("thorough", false, "fail every occurrence of every step, and try many more random histories")

// generateScript returns commands on a few names, so that they often collide. Those that fail are ignored.
func generateScript(r *rand.Rand, length int) string {
	commands := []string{
		"echo N >P", "echo N >P", "echo N >>P", "mkdir P", "mkdir P", "mkdir -p P", "rm P", "rm -r P",
		"mv -T P Q", "mv -T P Q", "mv -T P Q",
		"ln -T P Q", "ln -sT nowhere/N P", "chmod 7M0 P", "truncate -cs 2 P",
		"sed -i s/./N/ P", "cp -T P Q", "touch -cd @N P",
	}
	path := func() string {
		names := make([]string, 1+r.IntN(5)/2)
		for i := range names {
			names[i] = string(rune('a' + r.IntN(3)))
		}
		return strings.Join(names, "/")
	}
	script := "set +e; exec 2>&-\n"
	for range length {
		fill := strings.NewReplacer("N", fmt.Sprint(r.IntN(1e6)), "M", fmt.Sprint(r.IntN(8)), "P", path(), "Q", path())
		script += fill.Replace(commands[r.IntN(len(commands))]) + "\n"
	}
	return script + "echo last >>end"
}

func TestUndoReachesEachEarlierState(t *testing.T) {
	seeds := uint64(6)
	if *thorough {
		seeds = 100
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			f, r := newFixture(t), rand.New(rand.NewPCG(seed, 1))
			f.runScript("(" + generateScript(r, 60) + ")")
			var states [][]string
			var sessions, undos []string
			for range 3 {
				states = append(states, f.takeSnapshot())
				f.runProtected(generateScript(r, 40))
				sessions = append(sessions, strings.TrimSpace(f.runScript("get_newest 0 session")))
			}
			states = append(states, f.takeSnapshot())
			for i, session := range slices.Backward(sessions) {
				undos = append(undos, f.runUndo("--session "+session))
				f.assertSnapshot(states[i], fmt.Sprint("after undoing run ", i))
			}
			slices.Reverse(undos)
			for i, undo := range undos {
				f.runUndo(undo)
				f.assertSnapshot(states[i+1], fmt.Sprint("after redoing run ", i))
			}
			f.runUndo("--since 1h")
			f.assertSnapshot(states[0], "after undoing everything")
		})
	}
}
