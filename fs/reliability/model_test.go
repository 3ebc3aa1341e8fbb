//go:build linux

package reliability

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"stet/cmd/stet/stettest"
	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/store"
)

// TestModel runs the same random operations on the mount and on a plain
// directory. Their results must agree, every destroyed version must be
// stored, and undo must reach each earlier state.
func TestModel(t *testing.T) {
	stettest.Binary(t)
	total := 0
	rapid.Check(t, func(t *rapid.T) {
		m := newModel(t)
		actions := m.actions()
		actions[""] = func(*rapid.T) { total++ }
		if usesLibfuse2 {
			m.restrictToLibfuse2(actions)
		}
		t.Repeat(actions)
		for len(m.handles) > 0 {
			m.closeHandle(0)
		}
		m.endTransaction(t)
		m.checkUndoAndRedo(t)
	})
	t.Logf("%d operations", total)
}

// The two sides of the model.
const (
	plain = iota
	mounted
)

type model struct {
	sandbox *stettest.Sandbox
	roots   [2]string
	handles [][2]int

	before          snapshot        // at the start of the open transaction
	requiredDigests []string        // the content that the open transaction must have captured
	writtenInodes   map[uint64]bool // inodes on the plain side that the open transaction has written
	history         []checkpoint
	listedIDs       map[string]bool
}

// checkpoint is a finished transaction, or several if the machine stalled long enough to split one.
type checkpoint struct {
	ids    []string // newest first
	before snapshot
}

func newModel(t *rapid.T) *model {
	root, err := os.MkdirTemp("", "stet-")
	requireNoError(t, err)
	sandbox, err := stettest.At(root)
	requireNoError(t, err)
	m := &model{sandbox: sandbox, roots: [2]string{filepath.Join(root, "plain"), sandbox.Project},
		writtenInodes: map[uint64]bool{}, listedIDs: map[string]bool{}}
	for _, dir := range m.roots {
		for _, name := range []string{"a/a", "a/b/c", "b", "sealed/key"} {
			requireNoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
			requireNoError(t, os.WriteFile(filepath.Join(dir, name), []byte(strings.Repeat(name, 2000)), 0o644))
		}
		requireNoError(t, os.Link(filepath.Join(dir, "b"), filepath.Join(dir, "a/c")))
	}
	m.before = m.snapshot(t, plain)
	t.Cleanup(func() {
		for len(m.handles) > 0 {
			m.closeHandle(0)
		}
		_, err := m.tryStet("unmount", sandbox.Project)
		if t.Failed() {
			t.Log(m.formatHistory())
		}
		err = errors.Join(err, sandbox.Close(), os.RemoveAll(root))
		if err != nil {
			t.Error(err)
		}
	})
	m.runStet(t, "mount", sandbox.Project, "--protect", filepath.Join(sandbox.Project, "sealed"))
	return m
}

// formatHistory returns the whole history, for the report of a failure.
func (m *model) formatHistory() string {
	all, _ := store.ListWorkspaces(filepath.Join(m.sandbox.Home, ".local/share/stet"))
	formatState := func(s *format.State) string {
		if s == nil {
			return "-"
		}
		return fmt.Sprintf("%s#%d.%d*%d %o %dB", s.Kind, s.ID.Ino%1000, s.ID.Birth%97, s.Links, s.Mode, s.Size)
	}
	var text strings.Builder
	for _, ws := range all {
		txns, _ := history.NewReader(ws).ReadSummaries()
		for _, s := range slices.Backward(txns) {
			fmt.Fprintf(&text, "\n%s %s %v", s.ID, s.Kind, s.Undoes)
			for c, err := range history.NewReader(ws).ScanTransaction(s) {
				if err == nil && c.Op != format.OpRefused {
					fmt.Fprintf(&text, "\n  %s %s %s: %s > %s", c.Op, c.From, c.Path, formatState(c.Before),
						formatState(c.After))
				}
			}
		}
	}
	return text.String()
}

func requireNoError(t *rapid.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (m *model) tryStet(args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	cmd := m.sandbox.Command(ctx, "stet", append([]string{"-C", m.sandbox.Project}, args...)...)
	var stderr strings.Builder
	cmd.Dir = m.sandbox.Root
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		err = errors.Join(err, errors.New("stet "+strings.Join(args, " ")+"\n"+string(output)+stderr.String()))
	}
	return output, err
}

func (m *model) runStet(t *rapid.T, args ...string) []byte {
	t.Helper()
	output, err := m.tryStet(args...)
	requireNoError(t, err)
	return output
}

func (m *model) snapshot(t *rapid.T, side int) snapshot {
	s, err := takeSnapshot(m.roots[side])
	requireNoError(t, err)
	return s
}

func (m *model) assertMountEquals(t *rapid.T, expected snapshot, when string) {
	t.Helper()
	if diff := cmp.Diff(expected, m.snapshot(t, mounted)); diff != "" {
		t.Fatalf("the mount differs %s (-expected +actual):\n%s", when, diff)
	}
}

func (m *model) closeHandle(i int) {
	for _, fd := range m.handles[i] {
		_ = unix.Close(fd)
	}
	m.handles = slices.Delete(m.handles, i, i+1)
}

// listNewTransactions returns the transactions that have not been seen before, newest first.
func (m *model) listNewTransactions(t *rapid.T) (ids []string) {
	var rows []struct{ ID, Time string }
	requireNoError(t, json.Unmarshal(m.runStet(t, "list", "--all", "--json"), &rows))
	for _, row := range rows {
		if !m.listedIDs[row.ID] {
			m.listedIDs[row.ID] = true
			ids = append(ids, row.ID)
		}
	}
	return ids
}

// endTransaction checks what the open transaction did and kept. Verifying the store ends it.
func (m *model) endTransaction(t *rapid.T) {
	now := m.snapshot(t, plain)
	m.assertMountEquals(t, now, "from the plain directory")
	m.runStet(t, "verify")
	ids := m.listNewTransactions(t)
	var stored []string
	changed := false
	for _, id := range ids {
		var response struct{ Entries []struct{ Op, SHA256 string } }
		requireNoError(t, json.Unmarshal(m.runStet(t, "show", id, "--all", "--json"), &response))
		for _, e := range response.Entries {
			stored = append(stored, e.SHA256)
			changed = changed || e.Op != "refused"
		}
	}
	for _, sum := range m.requiredDigests {
		if !slices.Contains(stored, sum) {
			t.Fatalf("transactions %v did not keep the content %s", ids, sum)
		}
	}
	if changed {
		m.history = append(m.history, checkpoint{ids, m.before})
	}
	m.before = now
	m.requiredDigests = nil
	clear(m.writtenInodes)
}

// checkUndoAndRedo undoes the history, a transaction at a time or all at once, and then redoes the last step.
func (m *model) checkUndoAndRedo(t *rapid.T) {
	if len(m.history) == 0 {
		return
	}
	beforeUndo := m.before
	if rapid.Bool().Draw(t, "all at once") {
		m.runStet(t, "undo", "--since", "1d", "--yes")
		m.assertMountEquals(t, m.history[0].before, "after undoing everything")
	} else {
		for _, p := range slices.Backward(m.history) {
			for _, id := range p.ids {
				m.listNewTransactions(t)
				beforeUndo = m.snapshot(t, mounted)
				m.runStet(t, "undo", id, "--yes")
			}
			m.assertMountEquals(t, p.before, "after undoing "+p.ids[0])
		}
	}
	for _, id := range m.listNewTransactions(t) {
		m.runStet(t, "undo", id, "--yes")
	}
	m.assertMountEquals(t, beforeUndo, "after a redo")
}
