package history_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"stet/engine/format"
	"stet/engine/history"
)

func TestSummaryCountsEntriesAndSelectsCommand(t *testing.T) {
	f := newFixture(t)
	r := f.recorder
	r.Begin("setup")
	r.Mkdir("data")
	r.Mkdir("data/raw")
	for _, path := range []format.Path{"data/raw/a", "data/raw/b", "emptied", "shrunk", "edited", "saved", "x.lock"} {
		r.Write(path, strings.Repeat("x", 100))
	}
	id := r.Begin("sh -c script")
	r.Write("emptied", "")
	r.Write("shrunk", "x")
	r.Write("edited", strings.Repeat("y", 90))
	r.SetCaller("git gc")
	r.Remove(format.Entry{Op: format.OpUnlink, Path: "x.lock", Housekeeping: true})
	r.SetCaller("rm -r data")
	r.Write("new", "")
	r.Rename("new", "saved")
	r.Unlink("data/raw/a")
	r.Unlink("data/raw/b")
	r.Remove(format.Entry{Op: format.OpRmdir, Path: "data/raw"})

	summary := f.recorder.ReadSummaries()[0]
	counts := fmt.Sprint(summary.Files, summary.Deleted, summary.Overwritten, summary.Directories, summary.Bytes,
		summary.Emptied, summary.Shrunk, summary.Housekeeping)
	if expected := "6 2 4 1 600 2 1 1"; summary.ID != id || counts != expected {
		t.Errorf("counts of %s = %s, expected %s of %s", summary.ID, counts, expected, id)
	}
	if args, _ := summary.Command.Args(); strings.Join(args, " ") != "rm -r data" {
		t.Errorf("command = %q, expected the process that destroyed the most", args)
	}
	expectedPrefixes := []history.PathPrefix{
		{Path: "emptied"}, {Path: "shrunk"}, {Path: "edited"}, {Path: "saved"}, {Path: "data/raw", IsDirectory: true},
	}
	if actual := summary.AffectedPaths.Prefixes; !slices.Equal(actual, expectedPrefixes) {
		t.Errorf("affected paths = %v, expected %v", actual, expectedPrefixes)
	}
}

func TestReadSummariesIgnoresDamagedCache(t *testing.T) {
	f := newFixture(t)
	for i := range 3 {
		f.recorder.Begin("sh")
		f.recorder.Write("a", strings.Repeat("x", 100*(3-i)))
	}
	f.recorder.End()
	expected := f.recorder.ReadSummaries()
	intact, err := os.ReadFile(f.getCachePath())
	f.recorder.Check(err)
	for offset := 0; offset < len(intact); offset += 7 {
		corrupted := bytes.Clone(intact)
		corrupted[offset] ^= 0x55
		for _, cache := range [][]byte{intact[:offset], corrupted, make([]byte, offset)} {
			f.recorder.Check(os.WriteFile(f.getCachePath(), cache, 0o600))
			if !reflect.DeepEqual(f.recorder.ReadSummaries(), expected) {
				t.Fatalf("damage to the cache at offset %d changed the summaries", offset)
			}
		}
	}
}

// `stet list` is fast only if it does not have to compute summaries, after which it would rewrite the cache.
func TestObserverKeepsCacheCurrent(t *testing.T) {
	f := newFixture(t)
	f.recorder.Begin("sh")
	f.recorder.Write("a", "1")
	f.recorder.Unlink("a")
	f.recorder.End()
	before, err := os.Stat(f.getCachePath())
	f.recorder.Check(err)
	f.recorder.ReadSummaries()
	after, err := os.Stat(f.getCachePath())
	f.recorder.Check(err)
	if !os.SameFile(before, after) {
		t.Error("ReadSummaries rewrote the cache, expected it to use the observer's frame")
	}
}

func TestReadSummariesReportsDamageAfterCaching(t *testing.T) {
	f := newFixture(t)
	id := f.recorder.Begin("sh")
	for _, path := range []format.Path{"a", "b"} {
		f.recorder.Write(path, "content")
		f.recorder.Unlink(path)
	}
	f.recorder.End()
	if summary := f.recorder.ReadSummaries()[0]; summary.Files != 2 || len(summary.Problems) != 0 {
		t.Fatalf("summary before the damage = %+v, expected 2 files and no problem", summary)
	}
	manifestPath := f.recorder.Writer.Workspace.ManifestPath(id)
	manifest, err := os.ReadFile(manifestPath)
	f.recorder.Check(err)
	damaged := bytes.ReplaceAll(manifest, []byte(`"op":"unlink","path":"a"`), []byte(`"op"?"unlink","path":"a"`))
	f.recorder.Check(os.WriteFile(manifestPath+"~", damaged, 0o600))
	f.recorder.Check(os.Rename(manifestPath+"~", manifestPath))
	for range 2 { // computed, then cached
		if summary := f.recorder.ReadSummaries()[0]; summary.Files != 1 || len(summary.Problems) == 0 {
			t.Errorf("files = %d, problems = %q, expected 1 file and a problem", summary.Files, summary.Problems)
		}
	}
}

func TestUndoneByAlternatesWithEachUndo(t *testing.T) {
	f := newFixture(t)
	first := f.recorder.Begin("rm")
	last := first
	for _, expectedUndone := range []bool{true, false, true} {
		last = f.recorder.Begin("stet undo", last)
		summary, err := f.recorder.ReadSummaries().FindTransaction(string(first))
		f.recorder.Check(err)
		if (summary.UndoneBy != "") != expectedUndone {
			t.Errorf("UndoneBy = %q, expected undone = %v", summary.UndoneBy, expectedUndone)
		}
	}
}

func TestReadSummariesByIDMatchesReadSummaries(t *testing.T) {
	f := newFixture(t)
	r := f.recorder
	r.Begin("not selected")
	r.Write("a", "one")
	removal := r.Begin("rm a")
	r.Unlink("a")
	undo := r.Begin("stet undo", removal)
	r.Write("a", "one")
	r.End()
	expected := f.recorder.ReadSummaries()[:2]

	for _, purgedCount := range []int{1, 100} { // a long list takes another code path
		ids := append(slices.Repeat([]format.TxnID{"purged"}, purgedCount), removal, undo)
		actual, err := f.reader.ReadSummariesByID(ids)
		f.recorder.Check(err)
		if !reflect.DeepEqual(actual, expected) {
			t.Errorf("%d IDs: summaries = %+v, expected %+v", len(ids), actual, expected)
		}
	}
}

func TestFindTransactionByPrefix(t *testing.T) {
	summaries := history.Summaries{{ID: "abc234"}, {ID: "abd567"}}
	if summary, err := summaries.FindTransaction(" ABD"); err != nil || summary != summaries[1] {
		t.Errorf("unique prefix: result = %v, %v, expected abd567", summary, err)
	}
	if _, err := summaries.FindTransaction("ab"); err == nil || !strings.Contains(err.Error(), "abc234, abd567") {
		t.Errorf("ambiguous prefix: error = %v, expected both IDs in it", err)
	}
	for _, input := range []string{"", "x", "../abc234"} {
		if _, err := summaries.FindTransaction(input); !errors.Is(err, history.ErrUnknownID) {
			t.Errorf("FindTransaction(%q): error = %v, expected ErrUnknownID", input, err)
		}
	}
}

func BenchmarkReadSummaries(b *testing.B) {
	f := newFixture(b)
	for i := range 20_000 {
		f.recorder.Begin("rm -rf some/directory")
		path := format.Path(fmt.Sprint("file", i))
		f.recorder.Write(path, "x")
		f.recorder.Unlink(path)
	}
	f.recorder.End()
	for b.Loop() {
		f.recorder.ReadSummaries()
	}
}
