package snapshot_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"stet/engine/enginetest"
	"stet/engine/snapshot"
	"stet/platform"
)

// mutateTree performs one random operation in the workspace. One that the tree does not allow has no effect.
func (f *fixture) mutateTree(random *rand.Rand) {
	paths := slices.Sorted(maps.Keys(f.readTree()))
	pickPath := func() string { return filepath.Join(f.Root, paths[random.IntN(len(paths))]) }
	source, destination := pickPath(), pickPath()
	if stat, _ := platform.StatPath(destination); stat.Kind() == platform.KindDir && random.IntN(8) > 0 {
		destination = filepath.Join(destination, string(rune('a'+random.IntN(4))))
	}
	stat, _ := platform.StatPath(source)
	content := enginetest.GenerateBytes(byte(random.IntN(6)), []int{0, 5, 5, 9, 5000, 300_000}[random.IntN(6)])
	var err error
	switch operation := random.IntN(14); {
	case operation < 3:
		err = os.WriteFile(destination, content, 0o644)
	case operation < 6:
		err = os.Mkdir(destination, 0o755)
	case source == f.Root:
	case operation < 9:
		err = os.Rename(source, destination)
	case operation == 9:
		err = os.RemoveAll(source)
	case operation == 10 && stat.Kind() == platform.KindFile:
		err = os.Link(source, destination)
	case operation == 11:
		err = os.Symlink(fmt.Sprint("missing/", random.IntN(2)), destination)
	case operation == 12 && stat.Kind() != platform.KindSymlink:
		err = os.Chmod(source, 0o700|os.FileMode(random.IntN(0o100)))
	case operation == 13 && stat.Kind() == platform.KindFile:
		previous, _ := os.ReadFile(source)
		err = os.WriteFile(source, append(previous, content...), 0o644)
	}
	if err != nil {
		f.TB.Logf("skipped: %v", err)
	}
}

func TestUndoRevertsRandomChanges(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the test needs POSIX modes and symlinks")
	}
	for seed := range uint64(24) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			f, random := newFixture(t), rand.New(rand.NewPCG(seed, 0))
			for range 30 {
				f.mutateTree(random)
			}
			request := snapshot.Request{MaxWatchAge: time.Duration(seed%3) * time.Hour}
			f.scanWith(request)
			var trees []map[string]string
			var results []snapshot.Result
			for range 3 {
				trees = append(trees, f.readTree())
				for range 1 + random.IntN(20) {
					f.mutateTree(random)
				}
				if random.IntN(2) == 0 && seed%3 < 2 {
					f.reopen()
				}
				results = append(results, f.scanWith(request))
				f.expectGaps(".", "")
			}
			for index, result := range slices.Backward(results) {
				f.expectUndo(result, trees[index])
			}
		})
	}
}
