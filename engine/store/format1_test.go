//go:build unix

package store_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"stet/engine/enginetest"
	"stet/engine/format"
)

const format1Directory = "../../testdata/format1"

// openFormat1Store opens a copy of the frozen format 1 store, and returns the entries that have content.
func openFormat1Store(t *testing.T) (f *enginetest.Fixture, stored []*format.Entry) {
	f = enginetest.NewFixtureFromStore(t, format1Directory+"/store")
	for _, summary := range f.ReadSummaries() {
		for _, e := range f.ReadEntries(summary.ID) {
			if e.Method != "" && e.Removal == "" {
				stored = append(stored, e)
			}
		}
	}
	return f, stored
}

func readExpectedContent(f *enginetest.Fixture, e *format.Entry) []byte {
	content, err := os.ReadFile(fmt.Sprint(format1Directory, "/expected/", e.Txn, "-", e.Seq))
	f.Check(err)
	return content
}

func TestFormat1StoreIsFullyReadable(t *testing.T) {
	f, stored := openFormat1Store(t)
	f.ExpectIntact()
	expectedFiles, err := os.ReadDir(format1Directory + "/expected")
	f.Check(err)
	enginetest.ExpectEqual(t, "the number of entries with content", len(stored), len(expectedFiles))
	for _, e := range stored {
		actual, _, err := f.ReadContent(e)
		if expected := readExpectedContent(f, e); err != nil || !bytes.Equal(actual, expected) {
			t.Errorf("%s of %s is %.20q (error: %v), expected %.20q", e.Path, e.Txn, actual, err, expected)
		}
	}
	events, err := f.Writer.Workspace.ReadEvents()
	f.Check(err)
	enginetest.ExpectEqual(t, "the number of events", len(events), 2)
}

// readDocumentedScripts returns the shell blocks of docs/format.md, which recover a file without stet.
func readDocumentedScripts(t *testing.T) (scripts []string) {
	if testing.Short() {
		t.Skip("runs the tools that docs/format.md names")
	}
	document, err := os.ReadFile("../../docs/format.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?s)```sh\r?\n(.*?)```").FindAllSubmatch(document, -1) {
		scripts = append(scripts, string(block[1]))
	}
	return scripts
}

// runScripts runs scripts in directory, with the variables that select e.
func runScripts(f *enginetest.Fixture, directory string, e *format.Entry, scripts ...string) ([]byte, error) {
	cmd := exec.CommandContext(f.TB.Context(), "sh", "-ec", strings.Join(scripts, ""))
	cmd.Dir = directory
	cmd.Env = append(os.Environ(), "STET_HOME="+f.Home, "workspace="+f.Writer.Workspace.Path(),
		"file="+string(e.Path), "txn="+string(e.Txn), fmt.Sprint("seq=", e.Seq))
	return cmd.CombinedOutput()
}

func TestDocumentedScriptsReportMissingHash(t *testing.T) {
	scripts := readDocumentedScripts(t)
	f, stored := openFormat1Store(t)
	output, err := runScripts(f, t.TempDir(), &format.Entry{Txn: stored[0].Txn, Seq: 9999}, scripts[0], scripts[3])
	if err == nil || !bytes.Contains(output, []byte("run stet verify first")) {
		t.Errorf("got %v and %q, expected a failure that suggests stet verify", err, output)
	}
}

func TestDocumentedScriptsRecoverEveryEncoding(t *testing.T) {
	scripts := readDocumentedScripts(t)
	f, stored := openFormat1Store(t)
	seenPaths := map[format.Path]bool{}
	for _, e := range stored {
		selected := []string{scripts[0], scripts[2], scripts[3]}
		if !seenPaths[e.Path] && (e.Path == "saved.txt" || e.Path == "chunked.db") {
			selected = scripts // scripts[1] finds the newest version of a path
		}
		seenPaths[e.Path] = true
		directory := t.TempDir()
		output, err := runScripts(f, directory, e, selected...)
		actual, _ := os.ReadFile(filepath.Join(directory, "recovered"))
		if expected := readExpectedContent(f, e); err != nil || !bytes.Equal(actual, expected) {
			t.Errorf("%s of %s is %.20q, expected %.20q: %v: %s", e.Path, e.Txn, actual, expected, err, output)
		}
	}
}
