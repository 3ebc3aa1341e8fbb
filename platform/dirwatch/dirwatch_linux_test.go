package dirwatch

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"stet/platform"
)

func checkError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openTracker(t *testing.T) *Tracker {
	t.Helper()
	tracker, err := OpenTracker()
	checkError(t, err)
	t.Cleanup(tracker.Close)
	return tracker
}

func addDirectory(t *testing.T, tracker *Tracker, path string) Token {
	t.Helper()
	dir, err := platform.OpenDir(path)
	checkError(t, err)
	defer dir.Close()
	return tracker.Add(dir)
}

func TestUpdateOutdatesChangedDirectory(t *testing.T) {
	tracker, path := openTracker(t), t.TempDir()
	token := addDirectory(t, tracker, path)
	if !token.IsCurrent() {
		t.Fatal("a new token is not current")
	}
	checkError(t, os.WriteFile(filepath.Join(path, "file"), nil, 0o600))
	tracker.Update()
	if token.IsCurrent() || !token.Renew().IsCurrent() {
		t.Errorf("after a change, the token is %+v with the watch %+v", token, token.watch)
	}
}

func TestAddRefusesDirectory(t *testing.T) {
	tracker := openTracker(t)
	if addDirectory(t, tracker, "/proc").IsWatched() {
		t.Error("a filesystem that raises no events is watched")
	}
	tracker.maxWatches = 1
	if !addDirectory(t, tracker, t.TempDir()).IsWatched() || addDirectory(t, tracker, t.TempDir()).IsWatched() {
		t.Error("expected only the first of two directories to be watched, with maxWatches 1")
	}
}

func TestListSharedMappings(t *testing.T) {
	for flags, expected := range map[int]bool{unix.MAP_SHARED: true, unix.MAP_PRIVATE: false} {
		file, err := os.Create(filepath.Join(t.TempDir(), "file"))
		checkError(t, err)
		stat, err := platform.StatPath(file.Name())
		checkError(t, err)
		mapping, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_WRITE, flags)
		checkError(t, err)
		checkError(t, file.Close())
		text, err := os.ReadFile("/proc/self/maps")
		checkError(t, err)
		parsed := map[uint64]bool{}
		parseMappings(string(text), parsed)
		if parsed[stat.ID.Ino] != expected || expected && !ListMappedInodes()[stat.ID.Ino] {
			t.Errorf("for the flags %#x, expected inode %d to be listed: %t; parsed %v, listed %v",
				flags, stat.ID.Ino, expected, parsed, ListMappedInodes())
		}
		checkError(t, unix.Munmap(mapping))
	}
}
