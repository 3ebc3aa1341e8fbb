//go:build linux

package reliability

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"stet/cmd/stet/stettest"
)

var (
	killCount       = flag.Int("kills", 12, "how many times TestServerKilledUnderLoad kills a server")
	everyOccurrence = flag.Bool("every-occurrence", false, "inject a fault at every occurrence of each step")
)

// concurrentLoadScript destroys four directories concurrently, each with different operations. The last job signals the
// server when the first one reaches file $AT.
const concurrentLoadScript = `
	server=$(stet status --json | jq .pid)
	(for f in $(seq 0 59); do [ $f != $AT ] || echo >"$GO"; printf '%s' $f >d0/f$f; done) &
	(for f in $(seq 0 2 58); do mv d1/f$f d1/f$((f + 1)); done; mv d1 moved) &
	(for f in $(seq 0 59); do printf X 1<>d2/f$f; echo tail >>d2/f$f; done; sed -i s/file/FILE/ d2/*) &
	(for f in 1 2 3 4 5; do rm d3/f$f?; done; rm -r d3) &
	(read -r _ <"$GO"; kill -$SIGNAL $server) &
	wait`

func TestServerKilledUnderLoad(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for trial := range *killCount {
		signal, killIndex := []string{"KILL", "KILL", "KILL", "TERM"}[trial%4], random.IntN(60)
		t.Run(fmt.Sprintf("%d SIG%s at %d", trial, signal, killIndex), func(t *testing.T) {
			t.Parallel()
			fixture := newProjectFixture(t, stettest.New(t), 4, 60)
			output, _ := fixture.tryScript(`mkfifo "$GO"; stet -C "$P" run -- sh -c "$LOAD"`,
				"LOAD="+concurrentLoadScript, "GO="+fixture.Root+"/go", "SIGNAL="+signal, fmt.Sprint("AT=", killIndex))
			fixture.clearMount()
			fixture.assertNothingLost()
			undoOutput, _ := fixture.tryScript(undoLastRun)
			fixture.assertOriginalTree(output + undoOutput)
		})
	}
}

// TestConcurrentRunsAndReaders has eight process groups in two runs remove files, while two other processes list and
// restore.
func TestConcurrentRunsAndReaders(t *testing.T) {
	const fileCount = 40
	fixture := newProjectFixture(t, stettest.New(t), 9, fileCount)
	fixture.runScript(`set -e
		stet -C "$P" run -- rm -r d8
		workers='set -m; for d; do (for f in $d/*; do rm "$f"; done) & done; wait'
		stet -C "$P" run -- bash -c "$workers" - d0 d1 d2 d3 & pids=$!
		stet -C "$P" run -- bash -c "$workers" - d4 d5 d6 d7 & pids="$pids $!"
		(for _ in $(seq 20); do stet -C "$P" list --json | jq -e 'length > 0'; done) & pids="$pids $!"
		(for f in $(seq 0 9); do stet -C "$P" restore d8/f$f; done) & pids="$pids $!"
		for pid in $pids; do wait $pid; done`)
	fixture.assertNothingLost()

	sessions, removedCount := map[bool]string{}, 0
	for _, txn := range fixture.listTransactions() {
		for _, e := range fixture.listEntries(txn.ID) {
			directory, _, _ := strings.Cut(e.Path, "/")
			if directory == "d8" {
				continue
			}
			removedCount++
			if !strings.HasPrefix(txn.Command, "rm "+directory+"/") {
				t.Errorf("%s is attributed to %q", e.Path, txn.Command)
			}
			if isFirstRun := directory < "d4"; sessions[isFirstRun] == "" {
				sessions[isFirstRun] = txn.Session
			} else if sessions[isFirstRun] != txn.Session {
				t.Errorf("%s is in session %s, and the rest of its run in %s", e.Path, txn.Session,
					sessions[isFirstRun])
			}
		}
	}
	if removedCount != 8*fileCount || sessions[true] == sessions[false] {
		t.Errorf("%d entries in sessions %v", removedCount, sessions)
	}
	fixture.assertOriginalTree(fixture.runScript(`cd "$P"; stet undo --yes --session ` + sessions[true] +
		`; stet undo --yes --session ` + sessions[false] + `; stet restore d8 || true`))
}
