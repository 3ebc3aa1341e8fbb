package history_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/store"
	"stet/platform"
)

// syntheticHistory writes old manifests directly, as a program that maintains no cache would.
type syntheticHistory struct {
	*fixture
	workspace *store.Workspace
	clock     format.Timestamp
}

func newSyntheticHistory(tb testing.TB) *syntheticHistory {
	tb.Helper()
	f := newFixture(tb)
	return &syntheticHistory{fixture: f, workspace: f.recorder.Writer.Workspace, clock: 1e18}
}

func (h *syntheticHistory) appendRecords(id format.TxnID, records ...format.Record) {
	var lines []byte
	for i := range records {
		var err error
		lines, err = format.AppendRecord(lines, &records[i])
		h.recorder.Check(err)
	}
	file, err := os.OpenFile(h.workspace.ManifestPath(id), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	h.recorder.Check(err)
	_, err = file.Write(lines)
	h.recorder.Check(err)
	h.recorder.Check(file.Close())
}

// appendEntries appends entries, numbered from firstSeq, and an end record to the manifest of id.
func (h *syntheticHistory) appendEntries(id format.TxnID, firstSeq format.Seq, entries ...format.Entry) {
	var records []format.Record
	for i := range entries {
		entry := &entries[i]
		h.clock++
		entry.Seq, entry.Time, entry.Process = firstSeq+format.Seq(i), h.clock, 1
		records = append(records, format.Record{Entry: entry}, format.Record{Done: &format.DoneRecord{Seq: entry.Seq}})
	}
	h.appendRecords(id, append(records, format.Record{End: h.clock})...)
}

func (h *syntheticHistory) addTransaction(header format.Header, entries ...format.Entry) format.TxnID {
	h.clock++
	header.ID, header.Time, header.Kind = format.TxnID(fmt.Sprintf("t%x", h.clock%1e9)), h.clock, format.TxnCommand
	h.appendRecords(header.ID, format.Record{Format: format.CurrentVersion, Header: &header},
		format.Record{Process: &format.Process{N: 1, PID: 1, Name: "rm", Args: []format.Text{"rm", "secret-argument"}}})
	if len(header.Undoes) > 0 {
		h.appendRecords(header.ID, format.Record{Outcome: format.OutcomeComplete})
	}
	h.appendEntries(header.ID, 1, entries...)
	return header.ID
}

// addDeletions adds count transactions of the session "old", each of which deletes two files.
func (h *syntheticHistory) addDeletions(count int) (ids []format.TxnID) {
	for i := range count {
		header := format.Header{Session: "old", InRun: true}
		ids = append(ids, h.addTransaction(header, newUnlink("src/a", i), newUnlink("src/b", i)))
	}
	return ids
}

func (h *syntheticHistory) addLargeDeletion(entryCount int) format.TxnID {
	entries := make([]format.Entry, entryCount)
	for i := range entries {
		entries[i] = newUnlink(fmt.Sprintf("big/%d/file", i/100), i)
	}
	return h.addTransaction(format.Header{Session: "large"}, entries...)
}

func newUnlink(prefix string, number int) format.Entry {
	return format.Entry{
		Op: format.OpUnlink, Path: format.Path(fmt.Sprint(prefix, number)), Method: format.Moved,
		Before: &format.State{Kind: platform.KindFile},
	}
}

func (h *syntheticHistory) requireSummaries(summaries history.Summaries, err error) history.Summaries {
	h.tb.Helper()
	h.recorder.Check(err)
	return summaries
}

// queryPath returns the changes of path, found through the indexes.
func (h *syntheticHistory) queryPath(path format.Path) []history.Change {
	h.tb.Helper()
	index := h.reader.OpenIndex()
	summaries := index.Select(history.Selection{Paths: []format.Path{path}})
	h.recorder.Check(index.Err())
	return collectResults(h.fixture, h.reader.ScanPath(summaries, path))
}

func (h *syntheticHistory) findIndexFile(glob string) string {
	h.tb.Helper()
	paths, _ := filepath.Glob(filepath.Join(h.workspace.Dir(), glob))
	if len(paths) != 1 {
		h.tb.Fatalf("files that match %s = %v, expected one", glob, paths)
	}
	return paths[0]
}

const (
	transactionIndexGlob = "transactions-*.cache"
	lineIndexGlob        = "lines-*.cache/*"
)

func TestIndexedQueriesMatchFullHistory(t *testing.T) {
	h := newSyntheticHistory(t)
	random := rand.New(rand.NewPCG(1, 2))
	getPath := func() format.Path { return format.Path(fmt.Sprintf("d%d/f%d", random.IntN(30), random.IntN(9))) }
	var ids []format.TxnID
	for i := range 80 {
		header := format.Header{Session: "s1", Turn: format.TurnID(fmt.Sprint(i / 5))}
		if i%7 == 6 {
			header.Undoes = []format.TxnID{ids[random.IntN(i)]}
		}
		entries := make([]format.Entry, []int{1, 2, 3, 2, 1, 3, 1, 2, 90, 300}[i%10])
		for j := range entries {
			entry := &entries[j]
			*entry = newUnlink("", 0)
			entry.Path = getPath()
			if j > 100 { // more keys than a summary holds
				entry.Path = entry.Path.Join(fmt.Sprint(j, "/child"))
			}
			if random.IntN(5*len(entries)) == 0 {
				entry.Op, entry.Method, entry.From = format.OpRename, "", getPath()
			}
			if entry.From != "" && random.IntN(2) == 0 {
				entry.Path, entry.From, entry.Before.Kind = entry.Path.Parent(), entry.From.Parent(), platform.KindDir
			}
		}
		ids = append(ids, h.addTransaction(header, entries...))
	}
	all := h.requireSummaries(h.reader.ReadSummaries())
	for _, txn := range all {
		if !reflect.DeepEqual(h.requireSummaries(h.reader.ReadTurnSummaries(txn.Turn)), all.FilterByTurn(txn.Turn)) {
			t.Fatalf("the summaries of turn %s differ from those in the full history", txn.Turn)
		}
	}
	actual := h.requireSummaries(h.reader.ReadSummariesSince(all[30].LastTime))
	if !reflect.DeepEqual(actual, all[:31]) {
		t.Errorf("ReadSummariesSince returned %d summaries, expected the newest 31", len(actual))
	}
	isSame := func(a, b *history.Summary) bool { return a.ID == b.ID }
	if !slices.EqualFunc(collectResults(h.fixture, h.reader.ScanByLastActivity()), all, isSame) {
		t.Error("ScanByLastActivity did not yield every transaction, newest first")
	}
	allChanges := collectResults(h.fixture, h.reader.ScanChronologically(all))
	for range 15 {
		path := getPath()
		actual := h.queryPath(path)
		h.recorder.Check(h.reader.RebuildIndexes(nil)) // the next scan reads whole manifests
		if expected := collectResults(h.fixture, h.reader.ScanPath(all, path)); !reflect.DeepEqual(actual, expected) {
			t.Fatalf("%s: %d changes through the indexes, expected %d equal ones", path, len(actual), len(expected))
		}
		for _, expected := range allChanges {
			isExpected := func(change history.Change) bool { return change.Time == expected.Time }
			if expected.Path == path && !slices.ContainsFunc(actual, isExpected) {
				t.Fatalf("%s: entry %d of %s is missing", path, expected.Seq, expected.Txn)
			}
		}
	}
}

func TestSessionQueryDoesNotReadOlderManifests(t *testing.T) {
	h := newSyntheticHistory(t)
	oldIDs := h.addDeletions(20)
	h.requireSummaries(h.reader.ReadSummariesSince(0))
	for _, id := range oldIDs { // reading one of these now fails
		h.recorder.Check(os.Remove(h.workspace.ManifestPath(id)))
		h.recorder.Check(os.Mkdir(h.workspace.ManifestPath(id), 0o700))
	}
	id := h.addTransaction(format.Header{Session: "new", InRun: true}, newUnlink("a", 0))
	undo := h.addTransaction(format.Header{Session: "user", Undoes: []format.TxnID{id}})
	for _, input := range []string{history.LastSession, " NE"} {
		if session, err := h.reader.FindSession(input); session != "new" {
			t.Errorf("FindSession(%q) = %q, %v, expected new", input, session, err)
		}
	}
	summaries := h.requireSummaries(h.reader.ReadSessionSummaries("new"))
	if len(summaries) != 1 || summaries[0].UndoneBy != undo {
		t.Errorf("summaries = %+v, expected %s, undone by %s", summaries, id, undo)
	}
	if _, err := h.reader.ReadSessionSummaries("old"); err == nil {
		t.Error("the query of the unreadable session succeeded, expected an error")
	}
}

func TestIndexesNoticeOtherWriters(t *testing.T) {
	h := newSyntheticHistory(t)
	ids, large := h.addDeletions(20), h.addLargeDeletion(300)
	h.queryPath("big/0/file7")
	h.findIndexFile(transactionIndexGlob)
	h.findIndexFile(lineIndexGlob)

	h.appendRecords(large, format.NewRemovalRecord(8, format.Purged))
	for range 2 { // with a stale line index, then with a current one
		if changes := h.queryPath("big/0/file7"); len(changes) != 1 || changes[0].Removal != format.Purged {
			t.Errorf("changes after a purge = %+v, expected one purged entry", changes)
		}
	}
	h.recorder.Check(os.Remove(h.workspace.ManifestPath(ids[0])))
	h.addTransaction(format.Header{Session: "new"}, newUnlink("added", 0))
	markerPath := filepath.Join(h.workspace.Dir(), store.RecoveryMarkersDir, string(ids[1]))
	h.recorder.Check(os.WriteFile(markerPath, nil, 0o600))
	h.appendEntries(ids[1], 3, newUnlink("reopened", 0))
	for path, expectedCount := range map[format.Path]int{"src/a0": 0, "added0": 1, "reopened0": 1} {
		if count := len(h.queryPath(path)); count != expectedCount {
			t.Errorf("%s has %d changes, expected %d", path, count, expectedCount)
		}
	}
}

func TestScanRemovalsFindsDirectoriesInLargeManifest(t *testing.T) {
	h := newSyntheticHistory(t)
	id := h.addLargeDeletion(300)
	directory := &format.State{Kind: platform.KindDir}
	h.appendEntries(id, 301, format.Entry{Op: format.OpRmdir, Path: "big/0", Before: directory},
		format.Entry{Op: format.OpRmdir, Path: "big/1", Before: directory})
	source := &format.Entry{Seq: 1, Time: h.clock, Path: "a", After: &format.State{Kind: platform.KindFile}}
	result := format.NewResult(source) // its large sequence number must not prevent the index
	hash := &format.HashRecord{Seq: result.Seq, SHA256: format.Digest(strings.Repeat("0", 64))}
	h.appendRecords(id, format.Record{Result: result}, format.Record{Hash: hash})
	txns := h.requireSummaries(h.reader.ReadSummaries())
	for range 2 { // without a line index, then with one
		scan := h.reader.ScanRemovals(txns, []format.Path{"big/0/file7"}, []format.Path{"big", "big/0"})
		changes := collectResults(h.fixture, scan)
		if len(changes) != 2 || changes[0].Seq != 8 || changes[1].Seq != 301 {
			t.Errorf("changes = %+v, expected the entries 8 and 301", changes)
		}
		h.findIndexFile(lineIndexGlob)
	}
}

func TestDamagedIndexesChangeNoResult(t *testing.T) {
	h := newSyntheticHistory(t)
	h.addDeletions(20)
	h.addLargeDeletion(260)
	for glob, path := range map[string]format.Path{transactionIndexGlob: "src/a7", lineIndexGlob: "big/1/file107"} {
		expected := h.queryPath(path)
		indexPath := h.findIndexFile(glob)
		intact, err := os.ReadFile(indexPath)
		h.recorder.Check(err)
		for offset := 0; offset < len(intact); offset += 1 + offset/3 {
			corrupted := bytes.Clone(intact)
			corrupted[offset] ^= 0x55
			for _, data := range [][]byte{intact[:offset], corrupted, make([]byte, offset)} {
				h.recorder.Check(os.WriteFile(indexPath, data, 0o600))
				if actual := h.queryPath(path); len(actual) != 1 || !reflect.DeepEqual(actual, expected) {
					t.Fatalf("damage to %s at offset %d: changes = %+v, expected %+v", glob, offset, actual, expected)
				}
			}
		}
	}
}

func TestIndexesHoldNoCommandLine(t *testing.T) {
	h := newSyntheticHistory(t)
	h.addDeletions(20)
	h.addLargeDeletion(300)
	h.queryPath("big")
	h.recorder.Check(h.reader.RemoveCachedSummaries(h.requireSummaries(h.reader.ReadSummaries())))
	h.recorder.Check(filepath.WalkDir(h.workspace.Dir(), func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path) // nil for a directory
		if strings.Contains(path, ".cache") && bytes.Contains(content, []byte("secret-argument")) {
			t.Errorf("%s contains a command line", path)
		}
		return err
	}))
}

func BenchmarkIndexedQueries(b *testing.B) {
	h := newSyntheticHistory(b)
	h.addDeletions(20_000)
	h.addLargeDeletion(100_000)
	h.addTransaction(format.Header{Session: "new", InRun: true}, newUnlink("a", 0))
	queries := map[string]func(){
		"all":            func() { h.requireSummaries(h.reader.ReadSummaries()) },
		"session":        func() { h.requireSummaries(h.reader.ReadSessionSummaries("new")) },
		"path":           func() { h.queryPath("src/a777") },
		"large-manifest": func() { h.queryPath("big/7/file777") },
	}
	for name, query := range queries {
		query()
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				query()
			}
		})
	}
}
