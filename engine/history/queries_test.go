package history_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/journal"
	"stet/platform"
)

func TestListPathVersionsFollowsRenames(t *testing.T) {
	f := newFixture(t)
	r := f.recorder
	r.Begin("create")
	r.Mkdir("src")
	r.Write("src/a", "1")
	r.Write("src/other", "x")
	r.Begin("edit")
	r.Write("src/a", "2")
	r.Write("src/other", "y")
	r.Begin("rename the directory")
	r.Rename("src", "lib")
	r.Begin("save through a temporary file")
	r.Write("lib/tmp", "draft")
	r.Write("lib/tmp", "3")
	r.Rename("lib/tmp", "lib/a")
	r.Begin("rename the file")
	r.Rename("lib/a", "b")
	r.Begin("shred")
	r.Write("b", "shredded")
	r.Unlink("b")

	for _, path := range []format.Path{"src/a", "lib/a", "b"} {
		versions, err := f.reader.ListPathVersions(f.recorder.ReadSummaries(), path)
		f.recorder.Check(err)
		var actual []string
		for _, version := range versions {
			actual = append(actual, f.readContent(f.reader.OpenCaptured(version.Entry)))
		}
		if expected := []string{"shredded", "3", "2", "1"}; !slices.Equal(actual, expected) {
			t.Fatalf("versions of %s = %q, expected %q", path, actual, expected)
		}
		latest, _ := history.SelectLatestVersion(versions)
		if content := f.readContent(f.reader.OpenCaptured(latest.Entry)); content != "3" {
			t.Errorf("latest version of %s = %q, expected the one from before the last transaction", path, content)
		}
	}

	r.Begin("reuse the name")
	r.Write("b", "unrelated")
	r.Unlink("b")
	versions, err := f.reader.ListPathVersions(f.recorder.ReadSummaries(), "src/a")
	f.recorder.Check(err)
	if len(versions) != 4 {
		t.Errorf("src/a has %d versions after an unrelated file reused its last name, expected 4", len(versions))
	}
}

func TestRenameIndexResolvesLaterNames(t *testing.T) {
	f := newFixture(t)
	r := f.recorder
	r.Begin("create")
	r.Mkdir("src")
	r.Write("src/a", "1")
	beforeRenames := format.Now()
	r.Begin("rename the directory")
	r.Rename("src", "lib")
	afterDirectoryRename := format.Now()
	r.Begin("rename the file")
	r.Rename("lib/a", "b")
	index := f.reader.NewRenameIndex(f.recorder.ReadSummaries())

	for _, test := range []struct {
		path, expectedPath format.Path
		since              format.Timestamp
		expectedLaterPaths []format.Path
	}{
		{"src/a", "src/a", afterDirectoryRename, nil},
		{"lib/a", "lib/a", afterDirectoryRename, []format.Path{"b"}},
		{"src/a", "lib/a", beforeRenames, []format.Path{"b", "lib/a"}},
	} {
		if actual := index.ResolvePath(test.path, test.since); actual != test.expectedPath {
			t.Errorf("ResolvePath(%s, %d) = %s, expected %s", test.path, test.since, actual, test.expectedPath)
		}
		if actual := index.ListLaterPaths(test.path, test.since); !slices.Equal(actual, test.expectedLaterPaths) {
			t.Errorf("ListLaterPaths(%s, %d) = %v, expected %v", test.path, test.since, actual, test.expectedLaterPaths)
		}
	}
}

var (
	randomDirs  = []format.Path{"d", "e", "d/d", "e/d"}
	randomFiles = []format.Path{"a", "b", "d/a", "d/b", "e/a", "d/d/a", "e/d/a"}
)

// recordRandomChange changes one of randomDirs or randomFiles. The content that it writes depends on step.
func (f *fixture) recordRandomChange(random *rand.Rand, step int) {
	r := f.recorder
	exists := func(path format.Path) bool { return r.Stat(path) != nil }
	content := strings.Repeat(fmt.Sprint(step, " "), random.IntN(30))
	dir, otherDir := randomDirs[random.IntN(len(randomDirs))], randomDirs[random.IntN(len(randomDirs))]
	file, otherFile := randomFiles[random.IntN(len(randomFiles))], randomFiles[random.IntN(len(randomFiles))]
	switch choice := random.IntN(10); {
	case choice < 2 && exists(dir) && !exists(otherDir) && exists(otherDir.Parent()) && !otherDir.IsWithin(dir):
		r.Rename(dir, otherDir)
	case !exists(file.Parent().Parent()):
		r.Mkdir(file.Parent().Parent())
	case !exists(file.Parent()):
		r.Mkdir(file.Parent())
	case !exists(file) || choice < 4:
		r.Write(file, content)
	case choice < 6:
		r.Append(file, content)
	case choice < 9 && otherFile != file && exists(otherFile.Parent()):
		r.Rename(file, otherFile)
	default:
		r.Unlink(file)
	}
}

func TestScanPathAtFindsEarlierContent(t *testing.T) {
	for seed := range uint64(12) {
		f, random := newFixture(t), rand.New(rand.NewPCG(seed, 0))
		contentsByTime := map[format.Timestamp][]string{}
		for step := range 40 {
			if step == 0 || random.IntN(3) == 0 {
				f.recorder.Begin("sh")
			}
			if step%5 == 0 {
				now := format.Now()
				for _, path := range randomFiles {
					content := f.readContent(history.OpenLive(path.In(f.recorder.Root)))
					contentsByTime[now] = append(contentsByTime[now], content)
				}
			}
			f.recordRandomChange(random, step)
		}
		f.recorder.End()
		summaries := f.recorder.ReadSummaries()
		for timestamp, expected := range contentsByTime {
			for i, path := range randomFiles {
				if actual := f.readContentAt(summaries, path, timestamp); actual != expected[i] {
					t.Errorf("seed %d: %s at %d = %q, expected %q", seed, path, timestamp, actual, expected[i])
				}
			}
		}
		f.recorder.Check(os.Remove(f.getCachePath()))
		if !reflect.DeepEqual(summaries, f.recorder.ReadSummaries()) {
			t.Errorf("seed %d: the observer's summaries differ from those computed from the manifests", seed)
		}
	}
}

func (f *fixture) readContentAt(summaries history.Summaries, path format.Path, timestamp format.Timestamp) string {
	f.tb.Helper()
	snapshots := collectResults(f, f.reader.ScanPathAt(summaries, path, timestamp))
	if len(snapshots) == 0 {
		return f.readContent(history.OpenLive(path.In(f.recorder.Root)))
	}
	if state := snapshots[0].State; state != nil && state.Kind != platform.KindFile {
		f.tb.Errorf("kind of %s at %d = %s, expected a regular file", path, timestamp, state.Kind)
	}
	return f.readContent(f.reader.OpenSnapshot(f.recorder.Root, snapshots[0]))
}

// There are more transactions than the cache keeps open, and enough queries for it to build its path indexes.
func TestCachingReaderMatchesUncachedReader(t *testing.T) {
	f, random := newFixture(t), rand.New(rand.NewPCG(1, 0))
	for step := range 240 {
		if step%3 == 0 {
			f.recorder.Begin("sh")
		}
		f.recordRandomChange(random, step)
	}
	f.recorder.End()
	summaries := f.recorder.ReadSummaries()
	cachingReader := history.NewCachingReader(f.recorder.Writer.Workspace)
	defer cachingReader.Close()

	paths := slices.Concat(randomFiles, randomDirs, []format.Path{".", "missing", "d/missing"})
	for _, path := range slices.Repeat(paths, 2) {
		expected := collectResults(f, f.reader.ScanPath(summaries, path))
		actual := collectResults(f, cachingReader.ScanPath(summaries, path))
		if !reflect.DeepEqual(actual, expected) {
			t.Errorf("%s: the %d cached changes differ from the expected %d", path, len(actual), len(expected))
		}
	}

	// Reading other manifests during a scan must not evict the one that is being scanned.
	changes := collectResults(f, f.reader.ScanChronologically(summaries))
	scannedCount := 0
	for _, err := range cachingReader.ScanTransaction(summaries[0]) {
		f.recorder.Check(err)
		scannedCount++
		for _, change := range changes {
			entry, err := cachingReader.ReadEntry(change.Txn, change.Seq)
			f.recorder.Check(err)
			if !reflect.DeepEqual(entry, change.Entry) {
				t.Fatalf("ReadEntry(%s, %d) = %+v, expected %+v", change.Txn, change.Seq, entry, change.Entry)
			}
		}
	}
	if expected := summaries[0].CountChanges(); scannedCount != expected {
		t.Errorf("scanned %d entries, expected %d", scannedCount, expected)
	}
}

func TestScanChronologicallyInterleavesTransactions(t *testing.T) {
	f := newFixture(t)
	var txns [2]*journal.Txn
	for i := range txns {
		var err error
		txns[i], err = f.recorder.Writer.Begin(format.Header{Session: "s1", Kind: format.TxnCommand})
		f.recorder.Check(err)
	}
	expected := []format.Path{"a", "b", "c", "d", "e"}
	for i, path := range expected {
		intent, err := txns[(i+1)%2].Record(format.Entry{Op: format.OpCreate, Path: path}, nil)
		f.recorder.Check(err)
		intent.Commit(nil)
	}
	var actual []format.Path
	for _, change := range collectResults(f, f.reader.ScanChronologically(f.recorder.ReadSummaries())) {
		actual = append(actual, change.Path)
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("paths = %v, expected %v", actual, expected)
	}
}
