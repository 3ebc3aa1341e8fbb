package history_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/store"
)

func TestNonBulkChangesOmitCachesAndLargeTrees(t *testing.T) {
	h := newSyntheticHistory(t)
	entries := []format.Entry{newUnlink("notes", 0), newUnlink("node_modules", 0)}
	for i := range 4001 {
		entries = append(entries, newUnlink("data/", i))
		if i%100 == 0 {
			entries = append(entries, newUnlink("web/node_modules/", i), newUnlink("node_modules/a\"b/", i))
		}
	}
	h.addTransaction(format.Header{Session: "s"}, append(entries, newUnlink("web/\xff", 0))...)
	h.addTransaction(format.Header{Session: "s"}, newUnlink("data/created-earlier", 0), newUnlink("src/", 0))
	txns := h.requireSummaries(h.reader.ReadSummaries())
	if large := txns[1]; large.NonBulkCount != 3 || !slices.Equal(large.LargeTrees, []format.Path{"data"}) {
		t.Errorf("NonBulkCount = %d and LargeTrees = %v, expected 3 and data", large.NonBulkCount, large.LargeTrees)
	}
	for range 2 { // without a line index, then with one
		changes, err := h.reader.LoadNonBulkChanges(txns)
		h.recorder.Check(err)
		var paths []format.Path
		for _, change := range changes {
			paths = append(paths, change.Path)
		}
		if expected := []format.Path{"notes0", "node_modules0", "web/\xff0", "src/0"}; !slices.Equal(paths, expected) {
			t.Errorf("paths = %q, expected %q", paths, expected)
		}
		h.queryPath("notes0")
		h.findIndexFile(lineIndexGlob)
	}
}

// A manifest that waits to be hashed has no line index, so a path query filters its lines.
func TestPathFilterChangesNoResult(t *testing.T) {
	h := newSyntheticHistory(t)
	id := h.addLargeDeletion(300)
	rename := newUnlink("renamed", 0)
	rename.Op, rename.Method, rename.From = format.OpRename, "", "source"
	h.appendEntries(id, 301, rename, newUnlink("renamed", 0), newUnlink("a\\b\"", 0), newUnlink("\xff", 0))
	hash := &format.HashRecord{Seq: 8, SHA256: format.Digest(fmt.Sprintf("%064d", 1))}
	h.appendRecords(id, format.Record{Hash: hash}, format.NewRemovalRecord(9, format.Purged))
	markerPath := filepath.Join(h.workspace.Dir(), store.UnfinalizedDir, string(id))
	h.recorder.Check(os.WriteFile(markerPath, nil, 0o600))
	filtered := map[format.Path][]history.Change{}
	for _, path := range []format.Path{"big/0/file7", "big/0/file8", "big/2", "source", "a\\b\"0", "\xff0"} {
		filtered[path] = h.queryPath(path)
	}
	h.recorder.Check(os.Remove(markerPath))
	for path, actual := range filtered {
		if expected := h.queryPath(path); len(actual) == 0 || !reflect.DeepEqual(actual, expected) {
			t.Errorf("%q: changes = %+v, expected %+v", path, actual, expected)
		}
	}
}
