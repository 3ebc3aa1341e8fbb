package snapshot_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"stet/engine/enginetest"
	"stet/engine/format"
	"stet/engine/maintenance"
	"stet/engine/snapshot"
	"stet/engine/store"
	"stet/platform"
)

func TestScanLabelsTransaction(t *testing.T) {
	f := newFixture(t)
	f.WriteUnrecorded("a", []byte("old"))
	f.scan()
	f.WriteUnrecorded("a", []byte("new"))
	result := f.scanWith(snapshot.Request{
		Header:  format.Header{Turn: "turn1", Tool: "Bash"},
		Process: &platform.Process{Args: []string{"make"}}, Role: format.RoleToolCall,
		SetFlags: func(entry *format.Entry, readBefore func() []byte) {
			entry.Housekeeping = string(readBefore()) == "old"
		},
	})
	manifest, err := f.Writer.Workspace.OpenManifest(result.Txn)
	f.Check(err)
	defer manifest.Close()
	entry := f.ReadEntries(result.Txn)[0]
	enginetest.ExpectEqual(t, "the turn", manifest.Turn, "turn1")
	enginetest.ExpectEqual(t, "the role", manifest.Processes[entry.Process].Role, format.RoleToolCall)
	enginetest.ExpectEqual(t, "Housekeeping", entry.Housekeeping, true)
}

func TestUnchangedTreeAddsNoBytes(t *testing.T) {
	f := newFixture(t)
	f.setBudget(4 * enginetest.MiB)
	for _, path := range []format.Path{"a", "d/a"} {
		f.WriteUnrecorded(path+".small", enginetest.GenerateBytes(1, 1000))
		f.WriteUnrecorded(path+".large", enginetest.GenerateBytes(2, enginetest.MiB))
	}
	f.WriteUnrecorded("too-large", enginetest.GenerateBytes(3, 4*enginetest.MiB))
	f.scan()
	stored := f.readStore()
	if len(stored) > enginetest.MiB+2000 {
		t.Errorf("the store has %d bytes, expected equal content to be stored once", len(stored))
	}
	f.reopen()
	f.setBudget(4 * enginetest.MiB)
	f.expectEntries(f.scan(), "")
	enginetest.ExpectEqual(t, "the size of the store", len(f.readStore()), len(stored))
}

func TestBudgetGoesToOnlyCopiesAndLossIsReported(t *testing.T) {
	f := newFixture(t)
	f.setBudget(2 * enginetest.MiB)
	f.WriteUnrecorded("build", enginetest.GenerateBytes(1, enginetest.MiB))
	f.WriteUnrecorded("notes", enginetest.GenerateBytes(2, enginetest.MiB))
	coverage := f.scanWith(snapshot.Request{
		IsOnlyCopy: func(path format.Path, _ *platform.Stat) bool { return path == "notes" },
	}).Coverage
	enginetest.ExpectEqual(t, "IsComplete", coverage.IsComplete, true)
	enginetest.ExpectEqual(t, "the list of gaps", describeGaps(coverage.Gaps), "build: budget")
	f.expectGaps(".", "build: budget")
	f.expectGaps("notes", "")

	f.runShell("mv build t; cat t t >new; rm t notes")
	result := f.scan()
	f.expectEntries(result, "unlink build not-covered; unlink notes")
	enginetest.ExpectEqual(t, "LostPaths", fmt.Sprint(result.LostPaths), "[build]")
	problems := f.undo(result.Txn).Problems
	if len(problems) != 1 || problems[0].Path != "build" || f.Stat("notes") == nil || f.Stat("new") == nil {
		t.Errorf("undo has the problems %+v, expected it to report build, recreate notes and leave new", problems)
	}
}

func TestInterruptedScanResumes(t *testing.T) {
	f := newFixture(t)
	const fileCount = 1000
	for index := range fileCount {
		f.WriteUnrecorded(format.Path(fmt.Sprint("d/", index)), fmt.Appendf(nil, "%4d", index))
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	first, err := f.Scheduler.Snapshots.Scan(ctx, snapshot.Request{Progress: func(progress store.Progress) {
		if progress.Done > 0 {
			cancel()
		}
	}})
	f.Check(err)
	f.reopen()
	saved, err := snapshot.ReadCoverage(f.Writer.Workspace)
	f.Check(err)
	if first.Coverage.IsComplete || saved.IsComplete || saved.FileCount == 0 {
		t.Fatalf("%d files are covered, expected an incomplete snapshot with some", saved.FileCount)
	}
	second := f.scan()
	f.expectEntries(second, "")
	enginetest.ExpectEqual(t, "the total of copied bytes", first.CopiedBytes+second.CopiedBytes, 4*fileCount)
	enginetest.ExpectEqual(t, "IsComplete", second.Coverage.IsComplete, true)
}

func TestChangeDuringScan(t *testing.T) {
	for _, test := range []struct{ script, first, second, content string }{
		{"echo newest >a", "overwrite a", "", "newest\n"},
		{"echo more >>a", "overwrite a", "", "new\nmore\n"},
		{"rm a", "", "unlink a", ""},
	} {
		t.Run(test.script, func(t *testing.T) {
			f := newFixture(t)
			f.runShell("echo old >a")
			f.scan()
			f.runShell("echo new >a")
			hasRun := false
			first := f.scanWith(snapshot.Request{Progress: func(store.Progress) {
				if !hasRun {
					hasRun = true
					f.runShell(test.script)
				}
			}})
			second := f.scan()
			f.expectEntries(first, test.first)
			f.expectEntries(second, test.second)
			f.ExpectContents(cmp.Or(first.Txn, second.Txn), []byte("old\n"))
			if test.content != "" {
				f.runShell("rm a")
				f.ExpectContents(f.scan().Txn, []byte(test.content))
			}
		})
	}
}

func TestScanOmitsRecordedChanges(t *testing.T) {
	f := newFixture(t)
	f.runShell("mkdir d; for name in a b c e d/f g; do echo $name >$name; done")
	f.scan()
	f.Begin("make")
	f.Unlink("a")
	f.Write("b", "new")
	f.Append("c", "more")
	f.Write("d/f", "new")
	f.Rename("d", "moved")
	f.Write("created", "new")
	f.Rename("g", "h")
	f.runShell("rm e h")
	f.reopen()
	f.expectEntries(f.scan(), "unlink e; unlink g")
	f.runShell("rm b")
	f.expectEntries(f.scanWith(snapshot.Request{SkipRecording: true}), "")
	f.expectEntries(f.scan(), "")
}

func TestHardLinkInRenamedDirectoryKeepsItsName(t *testing.T) {
	f := newFixture(t)
	f.runShell("mkdir d; echo A >a; ln a d/c")
	f.scan()
	f.runShell("mv a z; mv d b")
	f.expectEntries(f.scan(), "rename d b; rename a z")
}

func TestChangeInUnmodifiedDirectoryIsFound(t *testing.T) {
	f := newFixture(t)
	f.runShell("mkdir -p d/e; echo A >d/a; echo B >d/e/b")
	f.scan()
	f.scan() // the first scan has waited for the clock tick of each directory
	f.runShell("echo X >d/a; touch -r d/e t; echo C >d/e/c; touch -r t d/e; rm t")
	f.expectEntries(f.scan(), "overwrite d/a; create d/e/c")
}

func TestFilterExcludesFiles(t *testing.T) {
	f := newFixture(t)
	f.runShell("mkdir cache; echo 1 >cache/a; echo 2 >tracked; echo 3 >notes")
	request := snapshot.Request{Filter: func(path format.Path, _ *platform.Stat) bool { return path == "notes" }}
	enginetest.ExpectEqual(t, "FileCount", f.scanWith(request).Coverage.FileCount, 1)
	f.expectGaps("cache/a", "cache/a: excluded")
	f.runShell("rm tracked notes")
	f.expectEntries(f.scanWith(request), "unlink notes")
	f.expectEntries(f.scan(), "")
	f.expectGaps(".", "")
}

func TestExtraPaths(t *testing.T) {
	f := newFixture(t)
	outside, err := filepath.EvalSymlinks(t.TempDir())
	f.Check(err)
	getPath := func(name string) format.Path { return format.PathOf(f.Root, filepath.Join(outside, name)) }
	f.WriteUnrecorded(getPath("profile"), []byte("old"))
	f.WriteUnrecorded(getPath("skills/a"), []byte("skill"))
	f.WriteUnrecorded(getPath("other"), []byte("other"))
	f.scan()
	paths := []format.Path{getPath("profile"), getPath("skills"), getPath("skills/a"), getPath("absent")}
	f.expectEntries(f.scanWith(snapshot.Request{ExtraPaths: paths}), "")
	f.expectGaps(getPath("skills"), "")
	f.expectGaps(getPath("other"), string(getPath("other"))+": outside")
	f.WriteUnrecorded(getPath("profile"), []byte("new"))
	f.WriteUnrecorded(getPath("absent"), []byte("new"))
	f.Check(os.RemoveAll(filepath.Join(outside, "skills")))
	result := f.scan()
	entries := strings.ReplaceAll(f.describeEntries(result), filepath.ToSlash(outside), "")
	enginetest.ExpectEqual(t, "the list of entries", entries,
		"unlink /skills/a; rmdir /skills; create /absent; overwrite /profile")
	f.expectUndo(result, f.readTree())
	enginetest.ExpectEqual(t, "the content", string(f.ReadFile(getPath("profile"))), "old")
	enginetest.ExpectEqual(t, "the content", string(f.ReadFile(getPath("skills/a"))), "skill")
	f.expectEntries(f.scanWith(snapshot.Request{ExtraPaths: []format.Path{}}), "")
}

func TestHomeDirectoryIsNotCopied(t *testing.T) {
	f := newFixture(t)
	t.Setenv("HOME", f.Root)
	t.Setenv("USERPROFILE", f.Root)
	f.WriteUnrecorded("photo", []byte("photo"))
	f.WriteUnrecorded(".profile", []byte("profile"))
	coverage := f.scanWith(snapshot.Request{ExtraPaths: []format.Path{".profile"}}).Coverage
	enginetest.ExpectEqual(t, "FileCount", coverage.FileCount, 1)
	f.expectGaps("photo", "photo: too-broad")
	f.expectGaps(".profile", "")
}

func TestStoreInWorkspaceIsNotCopied(t *testing.T) {
	root := t.TempDir()
	f := &fixture{Fixture: enginetest.NewFixtureAt(t, root, filepath.Join(root, "store"))}
	f.WriteUnrecorded("a", []byte("a"))
	f.scan()
	result := f.scan()
	f.expectEntries(result, "")
	enginetest.ExpectEqual(t, "FileCount", result.Coverage.FileCount, 1)
}

func TestDeletedWorkspaceIsRecorded(t *testing.T) {
	f := newFixture(t)
	f.WriteUnrecorded("a", []byte("only copy"))
	f.scan()
	workspace := f.Writer.Workspace
	f.Close()
	f.Check(os.RemoveAll(f.Root))
	f.OpenWorkspace(workspace, nil)
	f.ExpectContents(f.scan().Txn, []byte("only copy"))
	f.expectEntries(f.scan(), "")
}

func TestUnneededContentIsReleased(t *testing.T) {
	f := newFixture(t)
	f.WriteUnrecorded("large", enginetest.GenerateBytes(1, enginetest.MiB))
	f.WriteUnrecorded("medium", enginetest.GenerateBytes(2, 100_000))
	f.WriteUnrecorded("small", []byte("small"))
	f.scan()
	usage := f.Writer.Stats.Get().Bytes
	f.ExpectIntact()
	if recounted := f.Writer.Stats.Get().Bytes; usage < enginetest.MiB+100_000 || recounted != usage {
		t.Errorf("the usage is %d and recounted %d, expected both to include every file", usage, recounted)
	}
	f.runShell("rm large medium")
	f.scanWith(snapshot.Request{SkipRecording: true})
	enginetest.ExpectEqual(t, "the usage", f.Writer.Stats.Get().Bytes, store.BlockSize)
	f.reopen()
	f.runShell("rm small")
	f.ExpectContents(f.scan().Txn, []byte("small"))
}

func TestPurgeRemovesEveryVersion(t *testing.T) {
	f := newFixture(t)
	f.WriteUnrecorded("other", enginetest.GenerateBytes(1, 1000))
	f.WriteUnrecorded(".env", []byte("first secret"))
	f.scan()
	f.WriteUnrecorded(".env", []byte("second secret"))
	f.scan()
	enginetest.ExpectEqual(t, "the number of purged files", f.Purge(maintenance.Selection{Path: ".env"}).Files, 2)
	f.reopen()
	f.expectEntries(f.scan(), "")
	enginetest.ExpectEqual(t, "a secret in the store", bytes.Contains(f.readStore(), []byte("secret")), false)
	f.expectGaps(".", ".env: purged")
}

func TestDamageIsReportedAndRepaired(t *testing.T) {
	for _, test := range []struct{ name, script string }{
		{"changed pack", "for pack in packs/*; do echo other >$pack; done"},
		{"missing pack", "rm packs/*"},
		{"damaged index", "echo other >snapshot.index"},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(t)
			f.runShell("echo first >a")
			f.scan()
			f.runShell(fmt.Sprintf("cd '%s'; %s", f.Writer.Workspace.Dir(), test.script))
			enginetest.ExpectEqual(t, "the number of problems", f.Verify().Damaged, 1)
			f.expectEntries(f.scan(), "")
			f.runShell("rm a")
			f.ExpectContents(f.scan().Txn, []byte("first\n"))
		})
	}
}

func TestUnreadableFilesAreGaps(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root can read every directory")
	}
	f := newFixture(t)
	f.runShell("mkdir known unknown; echo A >known/a; echo B >unknown/b; chmod 0 unknown")
	enginetest.ExpectEqual(t, "the list of gaps", describeGaps(f.scan().Coverage.Gaps), "unknown: unreadable")
	f.runShell("chmod 0 known; chmod 755 unknown")
	f.expectEntries(f.scan(), "chmod known; chmod unknown")
	f.runShell("chmod 755 known; rm known/a")
	f.expectEntries(f.scan(), "unlink known/a; chmod known")
}

func TestRemovalOfUnlistedDirectoryIsReported(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root can read every directory")
	}
	f := newFixture(t)
	f.runShell("mkdir unknown; echo A >unknown/a; chmod 0 unknown")
	f.scan()
	f.runShell("chmod 700 unknown; rm -r unknown")
	result := f.scan()
	f.expectEntries(result, "rmdir unknown not-covered")
	report := f.undo(result.Txn)
	if len(report.Problems) != 1 || report.Problems[0].Path != "unknown" {
		t.Errorf("undo has the problems %+v, expected it to report unknown", report.Problems)
	}
	enginetest.ExpectEqual(t, "the summary's Removal", report.Sources[0].Removal, format.NotCovered)
}
