package intercept

import (
	"testing"

	"stet/engine/format"
)

func beginSpeculation(f *fixture) *Speculation {
	session := f.SessionOf(ownPID)
	return BeginSpeculation(f.writer, SpeculationSpec{Session: session.ID, Rules: session.Rules, Command: "true"})
}

func TestSpeculationCopiesAndClassifies(t *testing.T) {
	f := newFixture(t, map[string][]byte{
		"a": []byte("A"), "b": []byte("B"), "c": []byte("C"), ".DS_Store": []byte("D"),
	})
	before, err := f.openPath("b").Stat()
	f.check(err)
	speculation := beginSpeculation(f)
	f.check(speculation.Add(format.OpRenameOver, "b", "a"))
	f.check(speculation.Add(format.OpRenameOver, "c", "absent"))
	f.check(speculation.Add(format.OpTruncate, ".DS_Store", ""))
	ids := speculation.End(true)

	entries := f.expectOps("rename-over b", "rename b", "rename-over c", "create c", "truncate .DS_Store")
	f.expectContent(entries[0], []byte("B"))
	f.expectContent(entries[4], []byte("D"))
	for index, e := range entries {
		if !e.Speculative || e.Object() != ids[index] || e.Housekeeping != (e.Path == ".DS_Store") {
			t.Errorf("entry %d = %+v, with ID %v", index, e, ids[index])
		}
	}
	if after, _ := f.openPath("b").Stat(); after.Links != 1 || after.Ctime != before.Ctime {
		t.Errorf("status of the target = %+v, expected %+v", after, before)
	}
}

func TestAbortedSpeculationLeavesNoEntry(t *testing.T) {
	f := newFixture(t, map[string][]byte{"a": []byte("A"), "b": []byte("B")})
	speculation := beginSpeculation(f)
	f.check(speculation.Add(format.OpTruncate, "a", ""))
	f.check(speculation.Add(format.OpUnlink, "b", ""))
	speculation.End(false)
	f.expectOps()
}
