package snapshot_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"stet/engine/enginetest"
	"stet/engine/snapshot"
)

var watchedRequest = snapshot.Request{MaxWatchAge: time.Hour}

// newWatchedFixture returns a workspace with the files a/b/f and c/g, whose watch began after setup had run.
func newWatchedFixture(t *testing.T, setup string) *fixture {
	t.Helper()
	if !snapshot.CanWatch() {
		t.Fatal("fanotify is unavailable")
	}
	f := newFixture(t)
	f.runShell("mkdir -p a/b c; echo one >a/b/f; echo two >c/g; " + setup)
	f.beginWatch()
	return f
}

// beginWatch scans until nothing is left to copy. A timestamp on a whole 10 ms makes its file racy for 2 s.
func (f *fixture) beginWatch() {
	for fingerprint := uint64(1); fingerprint != 0; {
		f.scanWith(watchedRequest)
		fingerprint = f.probe()
	}
}

func (f *fixture) probe() uint64 {
	fingerprint, err := f.Scheduler.Snapshots.Probe(f.TB.Context(), watchedRequest)
	f.Check(err)
	return fingerprint
}

func TestWatchedScanFindsChanges(t *testing.T) {
	type step struct{ script, expected string }
	for name, test := range map[string]struct {
		setup string
		steps []step
	}{
		"write and chmod": {steps: []step{
			{script: "echo new >a/b/f", expected: "overwrite a/b/f"},
			{script: "chmod 700 a/b", expected: "chmod a/b"},
			{script: "chmod 700 c/g", expected: "chmod c/g"},
		}},
		"new directory": {steps: []step{
			{script: "mkdir -p a/b/x/y; echo 1 >a/b/x/y/z", expected: "create a/b/x; create a/b/x/y; create a/b/x/y/z"},
			{script: "echo 2 >a/b/x/y/z", expected: "overwrite a/b/x/y/z"},
		}},
		"moved directory": {steps: []step{
			{script: "mv a c/a", expected: "rename a c/a"},
			{script: "echo new >c/a/b/f", expected: "overwrite c/a/b/f"},
		}},
		"directory that was outside for a time": {steps: []step{
			{script: `mv a "$OUT"; echo new >"$OUT/a/b/f"; mv "$OUT/a" .`, expected: "overwrite a/b/f"},
		}},
		"replaced directory": {setup: "mkdir a/e", steps: []step{
			{script: `mkdir "$OUT/e"; mv -T "$OUT/e" a/e`},
			{script: "touch a/e/new", expected: "create a/e/new"},
		}},
		"existing link outside": {setup: `ln a/b/f "$OUT/link"`, steps: []step{
			{script: `echo new >"$OUT/link"`, expected: "overwrite a/b/f"},
		}},
		"new link inside": {steps: []step{
			{script: "ln a/b/f c/link; echo new >c/link", expected: "overwrite a/b/f; link a/b/f c/link"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			prefix := "OUT=" + strconv.Quote(t.TempDir()) + "; "
			f := newWatchedFixture(t, prefix+test.setup)
			for _, step := range test.steps {
				f.runShell(prefix + step.script)
				if f.probe() == 0 {
					t.Errorf("the fingerprint after %q is 0", step.script)
				}
				f.expectEntries(f.scanWith(watchedRequest), step.expected)
				f.expectEntries(f.scan(), "")
			}
		})
	}
}

func TestFullWalkFindsChangeWithoutEvent(t *testing.T) {
	f := newWatchedFixture(t, "")
	link := strconv.Quote(filepath.Join(t.TempDir(), "link"))
	f.runShell("ln a/b/f " + link + "; echo new >" + link + "; rm " + link)
	f.expectEntries(f.scanWith(snapshot.Request{MaxWatchAge: time.Nanosecond}), "overwrite a/b/f")
}

func TestWatchedScanFindsWriteThroughMapping(t *testing.T) {
	f := newFixture(t)
	f.runShell("mkdir a; echo old >a/f")
	file, err := os.OpenFile(filepath.Join(f.Root, "a/f"), os.O_RDWR, 0)
	f.Check(err)
	mapping, err := unix.Mmap(int(file.Fd()), 0, 4, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	f.Check(err)
	f.Check(file.Close())
	defer func() { f.Check(unix.Munmap(mapping)) }()
	f.beginWatch()
	copy(mapping, "new")
	f.expectEntries(f.scanWith(watchedRequest), "overwrite a/f")
}

func TestWatchedScanFindsChangeAfterOverflow(t *testing.T) {
	text, err := os.ReadFile("/proc/sys/fs/fanotify/max_queued_events")
	enginetest.ExpectEqual(t, "the error", err, nil)
	eventCount, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if testing.Short() || eventCount > 100_000 {
		t.Skipf("the test raises %d events", eventCount)
	}
	f := newWatchedFixture(t, "")
	// Events for distinct names are not merged.
	name := "g"
	for index := range eventCount {
		nextName := strconv.Itoa(index)
		f.Check(os.Rename(filepath.Join(f.Root, "c", name), filepath.Join(f.Root, "c", nextName)))
		name = nextName
	}
	f.runShell("mv c/" + name + " c/g; echo new >a/b/f")
	f.expectEntries(f.scanWith(watchedRequest), "overwrite a/b/f")
	f.runShell("rm a/b/f")
	f.expectEntries(f.scanWith(watchedRequest), "unlink a/b/f")
}
