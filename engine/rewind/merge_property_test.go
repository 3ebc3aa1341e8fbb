package rewind_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"stet/engine/enginetest"
	"stet/engine/format"
	"stet/engine/maintenance"
	"stet/engine/rewind"
	"stet/engine/store"
)

const (
	turnCount = 4
	// userAuthor edits after the session has ended, without entries. Each lower number is a turn.
	userAuthor = turnCount
)

// sectionEdit replaces the section of the file at path that author owns.
type sectionEdit struct {
	author  int
	path    format.Path
	content string
}

var editedPaths = []format.Path{"a", "b", "c"}

// renderFile returns the content of path after edits, without those of excludedAuthors.
func renderFile(path format.Path, edits []sectionEdit, excludedAuthors ...int) string {
	sections := make([]string, userAuthor+1)
	for author := range sections {
		sections[author] = fmt.Sprintf("original %d\n}\n\n", author)
	}
	for _, edit := range edits {
		if edit.path == path && !slices.Contains(excludedAuthors, edit.author) {
			sections[edit.author] = edit.content
		}
	}
	content := ""
	for author, section := range sections {
		// The header is longer than any edit, so that no shorter diff matches the braces of two sections.
		for line := range 8 {
			content += fmt.Sprintf("header %d.%d\r\n", author, line)
		}
		content += section
	}
	return content
}

func generateEdit(random *rand.Rand, author int) sectionEdit {
	edit := sectionEdit{author: author, path: editedPaths[random.IntN(len(editedPaths))]}
	for range random.IntN(4) {
		edit.content += fmt.Sprintf("line %d\n%s", random.Uint32(), strings.Repeat("}\n", random.IntN(2)))
	}
	return edit
}

// saveFile writes content to path in one of the ways that editors use.
func saveFile(f *enginetest.Fixture, random *rand.Rand, path format.Path, content string) {
	switch random.IntN(4) {
	case 0:
		f.Write(path, content)
	case 1:
		f.Write(path+".tmp", content)
		f.Rename(path+".tmp", path)
	case 2:
		f.Rename(path, path+"~")
		f.Write(path, content)
		f.Unlink(path + "~")
	default:
		f.Unlink(path)
		f.Write(path, content)
	}
}

// recordTurns records interleaved edits by every turn, lets the user edit afterwards, and returns all the edits.
func recordTurns(f *enginetest.Fixture, random *rand.Rand) (edits []sectionEdit) {
	for _, path := range editedPaths {
		f.WriteUnrecorded(path, []byte(renderFile(path, nil)))
	}
	for index := range 3 * turnCount {
		author := index
		if index < turnCount {
			turn := format.Turn{ID: getTurnID(author), Session: "s1", Time: format.Now()}
			f.Check(f.Writer.Workspace.AppendTurn(turn))
		} else {
			author = random.IntN(turnCount)
		}
		edit := generateEdit(random, author)
		edits = append(edits, edit)
		txn, err := f.Writer.Begin(format.Header{Session: "s1", Kind: format.TxnCommand, Turn: getTurnID(author)})
		f.Check(err)
		f.Txn = txn
		saveFile(f, random, edit.path, renderFile(edit.path, edits))
		f.End()
	}
	f.Check(f.Scheduler.StoreResults(f.TB.Context(), maintenance.ResultRequest{Session: "s1"}))
	edit := generateEdit(random, userAuthor)
	edits = append(edits, edit)
	f.WriteUnrecorded(edit.path, []byte(renderFile(edit.path, edits)))
	return edits
}

func getTurnID(author int) format.TurnID { return format.TurnID(fmt.Sprint("turn0", author)) }

func TestUndoOfOneTurnKeepsTheOthers(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			f, random := enginetest.NewFixture(t), rand.New(rand.NewPCG(seed, 0))
			edits := recordTurns(f, random)
			host := rewind.Host{
				Writer: f.Writer, Maintenance: f.Scheduler, Session: "s2",
				Progress: func(store.Progress) {}, Invalidate: func([]format.Path) {},
			}
			var undone []int
			undoAndCheck := func(request rewind.UndoRequest) *rewind.Report {
				t.Helper()
				f.Check(f.Writer.Flush())
				report, err := rewind.Undo(t.Context(), host, request)
				f.Check(err)
				enginetest.ExpectEqual(t, "problems", fmt.Sprint(report.Problems), "[]")
				for _, path := range editedPaths {
					label := fmt.Sprintf("%s without the turns %v", path, undone)
					enginetest.ExpectEqual(t, label, string(f.ReadFile(path)), renderFile(path, edits, undone...))
				}
				names := store.ListNames(f.Writer.Tree.Backing, ".")
				enginetest.ExpectEqual(t, "file count", len(names), len(editedPaths))
				return report
			}
			for _, author := range random.Perm(turnCount) {
				request := rewind.UndoRequest{Turn: string(getTurnID(author))}
				undone = append(undone, author)
				report := undoAndCheck(request)
				enginetest.ExpectEqual(t, "changes of a repeated undo", undoAndCheck(request).CountChanges(), 0)
				if random.IntN(2) == 0 && report.Txn != "" {
					undone = undone[:len(undone)-1]
					undoAndCheck(rewind.UndoRequest{ID: string(report.Txn)})
				}
			}
		})
	}
}
