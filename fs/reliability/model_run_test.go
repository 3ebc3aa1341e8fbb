//go:build linux

package reliability

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"stet/cmd/stet/stettest"
)

var runTrialCount = flag.Int("run-trials", 4, "seeds for each mode of TestModelOfConcurrentRun")

const (
	// workerSeedVariable makes the test binary a worker. Its arguments are then the directories to change.
	workerSeedVariable   = "STET_MODEL_WORKER_SEED"
	workerOperationCount = 80
)

// TestModelOfConcurrentRun has several processes of one run apply random operations to the same few names, inside
// and outside the workspace. Undoing the session must give the original trees, and undoing that the changed ones.
// The seed fixes each process's operations; their interleaving is the scheduler's.
func TestModelOfConcurrentRun(t *testing.T) {
	executable, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	modes := map[string]string{
		"mount-and-guard": "stet run", "guard": "stet run --no-mount", "snapshots": "stet run --no-mount --no-guard",
		"all-layers": "stet snapshot && stet run",
	}
	for mode, command := range modes {
		for seed := range *runTrialCount {
			t.Run(fmt.Sprintf("%s/seed-%d", mode, seed), func(t *testing.T) {
				w := &projectFixture{T: t, Sandbox: stettest.New(t)}
				roots := []string{w.Project, filepath.Join(w.Home, "outside")}
				for _, root := range roots {
					w.requireNoError(createModelTree(root))
				}
				w.runScript(`mkdir -p ~/.config/stet && echo 'snapshot = "~/outside"' >~/.config/stet/config.toml`)
				original := w.snapshotTrees(roots)
				w.runScript(`cd "$P" && `+command+` -- sh -c '
					for index in 1 2 3 4; do `+workerSeedVariable+`=$SEED$index "$0" "$@" & pids="$pids $!"; done
					for pid in $pids; do wait $pid || exit; done' "$WORKER" "$P" "$HOME/outside"`,
					"WORKER="+executable, fmt.Sprint("SEED=", seed))
				changed := w.snapshotTrees(roots)
				if cmp.Equal(original, changed) {
					t.Fatal("the workers changed nothing")
				}
				w.checkUndo("--session last", roots, original)
				w.checkUndo(w.listTransactions()[0].ID, roots, changed)
				if slices.ContainsFunc(w.listTransactions(), func(txn transaction) bool { return txn.Kind == "scan" }) {
					t.Fatalf("a scan recorded a change again:%s", (&model{sandbox: w.Sandbox}).formatHistory())
				}
			})
		}
	}
}

func createModelTree(root string) error {
	var err error
	for _, name := range []string{"a/a", "a/b/c", "b", "c/a"} {
		path := filepath.Join(root, name)
		content := []byte(strings.Repeat(path, 99))
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644))
	}
	return errors.Join(err, os.Link(filepath.Join(root, "b"), filepath.Join(root, "a/c")))
}

func (f *projectFixture) snapshotTrees(roots []string) (trees []snapshot) {
	f.Helper()
	for _, root := range roots {
		tree, err := takeSnapshot(root)
		f.requireNoError(err)
		trees = append(trees, tree)
	}
	return trees
}

// checkUndo undoes selection, which must succeed and leave the expected trees at roots.
func (f *projectFixture) checkUndo(selection string, roots []string, expected []snapshot) {
	f.Helper()
	output, err := f.tryScript(`stet -C "$P" undo --yes ` + selection)
	if diff := cmp.Diff(expected, f.snapshotTrees(roots)); err != nil || diff != "" {
		history := (&model{sandbox: f.Sandbox}).formatHistory()
		f.Fatalf("undo %s: %v\n%s\ntrees (-expected +actual):\n%s\nhistory:%s", selection, err, output, diff, history)
	}
}

// modelWorker applies random operations below its roots.
type modelWorker struct {
	random *rand.Rand
	roots  []string
	held   *os.File // stays open across other operations, or nil
}

// expectedErrnos are the failures that conflicting operations also cause on a plain directory.
var expectedErrnos = []unix.Errno{
	unix.ENOENT, unix.EEXIST, unix.ENOTDIR, unix.EISDIR, unix.ENOTEMPTY, unix.EINVAL, unix.EXDEV, unix.ELOOP,
}

func runModelWorker(seed uint64, roots []string) error {
	w := &modelWorker{random: rand.New(rand.NewPCG(seed, 0)), roots: roots}
	operations := []func(path string) error{
		func(path string) error { return w.write(path, os.O_CREATE|os.O_TRUNC) },
		func(path string) error { return w.write(path, os.O_CREATE|os.O_EXCL) },
		func(path string) error { return w.write(path, os.O_CREATE|os.O_APPEND) },
		func(path string) error { return w.write(path, 0) },
		func(path string) error { return unix.Truncate(path, w.random.Int64N(5000)) },
		func(path string) error { return unix.Mkdir(path, 0o755) },
		func(path string) error { return unix.Chmod(path, 0o700|w.random.Uint32N(0o100)&0o055) },
		func(path string) error { return unix.Symlink("/nonexistent/target", path) },
		func(path string) error { return unix.Rename(path, w.drawPath()) },
		func(path string) error {
			return unix.Renameat2(unix.AT_FDCWD, path, unix.AT_FDCWD, w.drawPath(), unix.RENAME_EXCHANGE)
		},
		unix.Unlink, unix.Rmdir, w.link, w.replaceHeldFile,
	}
	for step := range workerOperationCount {
		index, path := w.random.IntN(len(operations)), w.drawPath()
		err := operations[index](path)
		if errno, _ := errors.AsType[unix.Errno](err); err != nil && !slices.Contains(expectedErrnos, errno) {
			return fmt.Errorf("seed %d, step %d, operation %d on %s: %w", seed, step, index, path, err)
		}
	}
	return nil
}

func (w *modelWorker) drawPath() string {
	path := w.roots[w.random.IntN(len(w.roots))]
	for range 1 + w.random.IntN(2) + w.random.IntN(4)/3 {
		path = filepath.Join(path, string(rune('a'+w.random.IntN(3))))
	}
	return path
}

func (w *modelWorker) drawData() []byte {
	return bytes.Repeat([]byte{byte('A' + w.random.IntN(26))}, 1+w.random.IntN(5000))
}

func (w *modelWorker) write(path string, flags int) error {
	data := w.drawData()
	file, err := os.OpenFile(path, os.O_WRONLY|flags, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

func (w *modelWorker) link(path string) error {
	if err := unix.Link(path, w.drawPath()); !errors.Is(err, unix.EPERM) { // path is a directory
		return err
	}
	return nil
}

// replaceHeldFile writes to the held file, which may have been renamed or removed meanwhile, and then holds path.
func (w *modelWorker) replaceHeldFile(path string) (err error) {
	data := w.drawData()
	if w.held != nil {
		_, err = w.held.Write(data)
		if err := errors.Join(err, w.held.Close()); err != nil {
			return err
		}
	}
	w.held, err = os.OpenFile(path, os.O_RDWR, 0)
	return err
}
