//go:build unix

package journal_test

import (
	"os"
	"testing"
	"time"

	"stet/engine/enginetest"
	"stet/engine/format"
)

func TestEntryIsRevisedIfFileChangesAfterStat(t *testing.T) {
	longer, shorter := []byte("a longer text than before"), []byte("short")
	for name, testCase := range map[string]struct {
		expected []byte
		modify   func(*enginetest.Fixture)
	}{
		"extended":  {longer, func(f *enginetest.Fixture) { f.WriteUnrecorded("f", longer) }},
		"truncated": {shorter, func(f *enginetest.Fixture) { f.WriteUnrecorded("f", shorter) }},
		"replaced": {shorter, func(f *enginetest.Fixture) {
			f.WriteUnrecorded("g", shorter)
			f.Check(os.Rename(f.Root+"/g", f.Root+"/f"))
		}},
	} {
		for _, scenario := range []string{"move", "copy", "crash"} {
			t.Run(name+" "+scenario, func(t *testing.T) {
				f, id := beginWithFile(t)
				f.Check(os.Chtimes(f.Root+"/f", time.Time{}, time.Unix(1, 0)))
				if scenario == "copy" {
					f.Check(os.Link(f.Root+"/f", f.Root+"/second-link"))
				}
				staleStat, e := f.Stat("f"), format.Entry{Op: format.OpUnlink}
				testCase.modify(f)
				if scenario == "crash" {
					_, err := f.Txn.Capture(e, f.Caller, f.OpenPath("f"), staleStat)
					f.Check(err)
					f.Check(os.Remove(f.Root + "/f"))
					f.Crash()
				} else {
					f.Check(f.Txn.Remove(e, f.Caller, f.OpenPath("f"), staleStat))
				}
				f.ExpectContents(id, testCase.expected)
			})
		}
	}
}
