package history_test

import (
	"reflect"
	"slices"
	"testing"

	"stet/engine/format"
	"stet/engine/history"
)

// addMixedHistory adds losses, creations, a series of repeats and an undo, and writes the transaction index.
func (h *syntheticHistory) addMixedHistory() history.Summaries {
	ids := h.addDeletions(20)
	for i := range 12 {
		rewrite := newUnlink("state", 0)
		rewrite.Op, rewrite.Method = format.OpTruncate, format.Copied
		if i%3 == 0 {
			h.addTransaction(format.Header{Session: "old", Group: 7}, rewrite)
		}
		h.addTransaction(format.Header{Session: "old"}, format.Entry{Op: format.OpCreate, Path: "created"})
		h.addTransaction(format.Header{Session: "old"}, newUnlink("lost", i))
	}
	h.addTransaction(format.Header{Session: "user", Undoes: ids[:2]})
	h.recorder.Check(h.reader.RebuildIndexes(nil))
	h.findIndexFile(transactionIndexGlob)
	return h.requireSummaries(h.reader.ReadSummaries())
}

func TestIndexFindsTransactionsAsFullHistoryDoes(t *testing.T) {
	h := newSyntheticHistory(t)
	all := h.addMixedHistory()
	inputs := []string{"", "t", "unknown"}
	for _, txn := range all {
		inputs = append(inputs, string(txn.ID))
	}
	for _, input := range inputs {
		actual, actualErr := h.reader.OpenIndex().FindTransaction(input)
		expected, expectedErr := all.FindTransaction(input)
		if !reflect.DeepEqual(actual, expected) || !reflect.DeepEqual(actualErr, expectedErr) {
			t.Errorf("FindTransaction(%q) = %+v, %v, expected %+v, %v", input, actual, actualErr, expected, expectedErr)
		}
	}
}

func TestPageAgreesWithFullHistory(t *testing.T) {
	h := newSyntheticHistory(t)
	all := h.addMixedHistory()
	allNotable := all.Filter((*history.Summary).IsNotable)
	for _, limit := range []int{1, 5, 30} {
		page := h.reader.OpenIndex().SelectPage(limit)
		notable := page.Summaries.Filter((*history.Summary).IsNotable)
		if !reflect.DeepEqual(page.Summaries[:limit], all[:limit]) ||
			!reflect.DeepEqual(notable[:limit], allNotable[:limit]) {
			t.Errorf("limit %d: the newest transactions differ from those of the full history", limit)
		}
		if page.NotableCount == 0 || len(notable)+page.NotableCount != len(allNotable) ||
			len(page.Summaries)+page.NotableCount+page.OtherCount != len(all) {
			t.Errorf("limit %d: %d summaries and the counts %d and %d, expected %d in all and %d notable",
				limit, len(page.Summaries), page.NotableCount, page.OtherCount, len(all), len(allNotable))
		}
		if !slices.ContainsFunc(page.Summaries, func(txn *history.Summary) bool { return txn.RepeatCount == 4 }) {
			t.Errorf("limit %d: the series of 4 repeats is incomplete", limit)
		}
	}
}
