package snapshot_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"stet/engine/snapshot"
)

// readFileTime returns a time after every earlier file timestamp, and before every later one.
func (f *fixture) readFileTime() time.Time {
	boundary, path := time.Now(), filepath.Join(f.TB.TempDir(), "clock")
	for {
		f.Check(os.WriteFile(path, []byte("tick"), 0o600))
		info, err := os.Stat(path)
		f.Check(err)
		// The coarse clock of other files may lag this one's by a tick.
		if info.ModTime().After(boundary.Add(20 * time.Millisecond)) {
			return boundary
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func TestScanDefersLaterChanges(t *testing.T) {
	for defersNames, expected := range map[bool][2]string{
		false: {"unlink d/removed; create d/added; overwrite d/early", "overwrite d/late; create e; create e/new"},
		true:  {"overwrite d/early", "unlink d/removed; create d/added; overwrite d/late; create e; create e/new"},
	} {
		f, watched := newFixture(t), snapshot.Request{MaxWatchAge: time.Hour}
		f.runShell("mkdir d; cd d; echo 1 >early; echo 2 >late; echo 3 >removed")
		f.scanWith(watched)
		f.runShell("cd d; echo 4 >early; echo 5 >added; rm removed")
		until := f.readFileTime()
		f.runShell("echo 6 >d/late; mkdir e; echo 7 >e/new")
		f.expectEntries(f.scanWith(snapshot.Request{Until: until, DefersNames: defersNames}), expected[0])
		f.expectEntries(f.scanWith(watched), expected[1])
		f.expectEntries(f.scan(), "")
	}
}
