package review_test

import (
	"fmt"
	"runtime/debug"
	"testing"

	"stet/engine/enginetest"
	"stet/engine/format"
	"stet/engine/review"
)

// BenchmarkBuild reviews 200 turns and 200,000 entries, which must take under 1 s.
func BenchmarkBuild(b *testing.B) {
	const turnCount, filesPerTurn = 200, 495
	recorder := enginetest.NewRecorder(b)
	for turn := range turnCount {
		txn, err := recorder.Writer.Begin(format.Header{
			Session: "s1", Kind: format.TxnCommand, Turn: format.TurnID(fmt.Sprintf("t%05d", turn)),
		})
		recorder.Check(err)
		recorder.Txn = txn
		recorder.SetCaller("npm update")
		for index := range filesPerTurn {
			path := format.Path(fmt.Sprintf("node_modules/package%d/%d.js", turn, index))
			recorder.WriteUnrecorded(path, []byte(path))
			recorder.Unlink(path)
			recorder.Write(path, "updated")
		}
		for index := range 10 {
			path := format.Path(fmt.Sprintf("src/%d/%d.js", turn, index))
			recorder.WriteUnrecorded(path, []byte(path))
			recorder.Write(path, "edited\n")
		}
		recorder.End()
	}
	txns := recorder.ReadSummaries()
	defer debug.SetGCPercent(debug.SetGCPercent(review.GCPercent))
	for b.Loop() {
		result, err := review.NewReviewer(recorder.Writer.Workspace, recorder.Root, "").Build(b.Context(), txns, nil)
		recorder.Check(err)
		if count := len(result.Changes.ListOnlyCopies()); count != turnCount*10 {
			b.Fatalf("found %d only copies, expected %d", count, turnCount*10)
		}
	}
}
