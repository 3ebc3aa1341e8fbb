package format_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"stet/engine/enginetest"
	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/store"
)

const (
	fileState  = `"before":{"kind":"file","size":1}`
	validLines = `{"format":1,"transaction":{"id":"abc","session":"s","kind":"command","time":1}}
{"entry":{"seq":1,"time":2,"op":"unlink","path":"a",` + fileState + `,"method":"move"}}
{"done":{"seq":1}}
`
)

var damagedLines = []string{
	`not JSON`, `{}`, `null`, `[1]`, "\x00\x00\x00",
	`{"entry":{"seq":2,"op":"unlink","path":"../x",` + fileState + `}}`,
	`{"entry":{"seq":2,"op":"unlink","path":"a/../../x",` + fileState + `}}`,
	`{"entry":{"seq":2,"op":"unlink","path":{"base64":"Li4veA=="},` + fileState + `}}`,
	`{"entry":{"seq":2,"op":"unlink","path":"/etc/passwd",` + fileState + `}}`,
	`{"entry":{"seq":2,"op":"rename","path":"a","from":"/etc/passwd"}}`,
	`{"entry":{"seq":2,"op":"unlink","path":"a"}}`,
	`{"entry":{"seq":2,"op":"shred","path":"a"}}`,
	`{"entry":{"seq":1,"op":"create","path":"twice"}}`,
	`{"entry":{"seq":99999999999,"op":"create","path":"a"}}`,
	`{"entry":{"seq":2,"op":"unlink","path":"a","before":{"kind":"file","size":-1}}}`,
	`{"entry":{"seq":2,"op":"overwrite","path":"a",` + fileState + `,"method":"delta"}}`,
	`{"entry":{"seq":2,"op":"overwrite","path":"a",` + fileState + `,"method":"delta","base":{"changed":[[0,9]]}}}`,
	`{"hash":{"seq":1,"sha256":"../../x"}}`,
	`{"gone":{"seq":1,"why":"because"}}`,
	`{"root":"/a/../b"}`,
}

// readManifestText writes text as the manifest of the transaction "abc", and opens it.
func readManifestText(tb testing.TB, ws *store.Workspace, text string) (*format.Manifest, error) {
	tb.Helper()
	if err := os.WriteFile(ws.ManifestPath("abc"), []byte(text), 0o600); err != nil {
		tb.Fatal(err)
	}
	return ws.OpenManifest("abc")
}

func TestDamagedLineDoesNotAffectOtherLines(t *testing.T) {
	const laterLines = `{"entry":{"seq":4000000000,"op":"create","path":"b"}}
{"end":3}
{"torn`
	r := enginetest.NewRecorder(t)
	overlongLine := `{"root":"/` + strings.Repeat("a", 17*enginetest.MiB) + `"}`
	for _, line := range append(damagedLines, overlongLine) {
		m, err := readManifestText(t, r.Writer.Workspace, validLines+line+"\n"+laterLines)
		r.Check(err)
		entries := slices.Collect(m.Entries())
		if len(entries) != 2 || entries[0].Path != "a" || entries[1].Path != "b" {
			t.Errorf("with the line %.80q, got %d entries, expected a and b", line, len(entries))
		}
		if len(m.Problems) != 1 || !strings.Contains(m.Problems[0].Error(), "abc.jsonl line 4") {
			t.Errorf("with the line %.80q, got the problems %v, expected one for line 4", line, m.Problems)
		}
		m.Close()
	}
}

func TestNewerFormatIsRejected(t *testing.T) {
	r := enginetest.NewRecorder(t)
	ws := r.Writer.Workspace
	_, manifestErr := readManifestText(t, ws, `{"format":7,"transaction":"anything"}`+"\n")
	r.Check(os.WriteFile(ws.Dir()+"/workspace.json", []byte(`{"format":7}`), 0o600))
	_, workspaceErr := store.RegisterWorkspace(ws.Home, r.Root, r.Stat(".").ID)
	for _, err := range []error{manifestErr, workspaceErr} {
		versionErr, isVersionErr := errors.AsType[*format.VersionError](err)
		if !isVersionErr || versionErr.Format != 7 {
			t.Errorf("got %v, expected a VersionError for format 7", err)
		}
	}
}

func TestEntriesOfAnyLengthAreReadInAnyOrder(t *testing.T) {
	r := enginetest.NewRecorder(t)
	id := r.Begin("sh")
	lengths := []int{1, 3900, 4096, 10, 8192, 100_000, 5, 15 << 20, 7}
	for _, length := range lengths {
		refusal := &format.Refusal{Rule: format.Text(strings.Repeat("x", length))}
		r.Record(format.Entry{Op: format.OpRefused, Path: "a", Refusal: refusal}, func() error { return nil })
	}
	r.End()
	m, err := r.Writer.Workspace.OpenManifest(id)
	r.Check(err)
	defer m.Close()
	for _, index := range []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 7, 2, 5, 4, 3, 1, 8, 0} {
		e, err := m.Entry(format.Seq(index + 1))
		r.Check(err)
		enginetest.ExpectEqual(t, "the length of the rule", len(e.Refusal.Rule), lengths[index])
	}
}

func FuzzManifest(f *testing.F) {
	for _, line := range damagedLines {
		f.Add(validLines + line + "\n{\"end\":1}\n")
	}
	ws := enginetest.NewRecorder(f).Writer.Workspace
	f.Fuzz(func(t *testing.T, text string) {
		m, err := readManifestText(t, ws, text)
		if err != nil {
			return
		}
		defer m.Close()
		for e := range m.Entries() {
			for _, path := range []format.Path{e.Path, e.From} {
				hasParentElement := slices.Contains(strings.Split(string(path), "/"), "..")
				if hasParentElement || path.IsExternal() && !slices.ContainsFunc(m.Roots, path.IsWithin) {
					t.Errorf("%q is outside the roots %q", path, m.Roots)
				}
			}
			if e.Op.IsDestructive() && e.Before == nil {
				t.Errorf("the capture %+v has no Before", e)
			}
		}
		_, err = history.NewReader(ws).ReadSummary("abc")
		if err != nil {
			t.Error(err)
		}
	})
}

// recordUnlinks records a transaction of entryCount entries without objects.
func recordUnlinks(r *enginetest.Recorder, entryCount int) format.TxnID {
	id, st := r.Begin("rm -rf"), r.Stat(".")
	for index := range entryCount {
		path := format.Path(fmt.Sprintf("node_modules/package/lib/%d.js", index))
		intent, err := r.Txn.Record(format.Entry{Op: format.OpUnlink, Path: path, Before: format.StateOf(st)}, r.Caller)
		r.Check(err)
		intent.Commit(nil)
	}
	r.End()
	return id
}

func BenchmarkWriteEntry(b *testing.B) {
	r := enginetest.NewRecorder(b)
	b.ResetTimer()
	recordUnlinks(r, b.N)
	b.StopTimer()
}

func BenchmarkReadEntry(b *testing.B) {
	r := enginetest.NewRecorder(b)
	id := recordUnlinks(r, b.N)
	b.ResetTimer()
	m, err := r.Writer.Workspace.OpenManifest(id)
	r.Check(err)
	defer m.Close()
	for range m.Entries() {
		continue
	}
	b.StopTimer()
}
