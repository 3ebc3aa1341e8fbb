package maintenance_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"testing"

	"stet/engine/enginetest"
	"stet/engine/format"
)

func beginInSession(f *enginetest.Fixture, session format.SessionID) format.TxnID {
	return beginInTurn(f, session, "")
}

func beginInTurn(f *enginetest.Fixture, session format.SessionID, turn format.TurnID) format.TxnID {
	f.End()
	var err error
	f.Txn, err = f.Writer.Begin(format.Header{Session: session, Turn: turn, Kind: format.TxnCommand})
	f.Check(err)
	return f.Txn.ID
}

// listStoredVersions returns "path=content" for each version that is still in the store, oldest first.
func listStoredVersions(f *enginetest.Fixture) (versions []string) {
	for _, summary := range slices.Backward(f.ReadSummaries()) {
		for _, entry := range f.ReadEntries(summary.ID) {
			if entry.Method != "" && entry.Removal == "" {
				content, _, err := f.ReadContent(entry)
				f.Check(err)
				versions = append(versions, fmt.Sprintf("%s=%s", entry.Path, content))
			}
		}
	}
	return versions
}

func TestEarlyExpiryRule(t *testing.T) {
	deleteAsHousekeeping := func(f *enginetest.Fixture, path format.Path) {
		f.Remove(format.Entry{Op: format.OpUnlink, Path: path, Housekeeping: true})
	}
	for name, test := range map[string]struct {
		run      func(f *enginetest.Fixture)
		expected []string
	}{
		"files older than the session are retained, whatever their names": {func(f *enginetest.Fixture) {
			f.WriteUnrecorded("target/CACHEDIR.TAG", cacheTag)
			for _, path := range []format.Path{"node_modules/a", "target/b", ".c.swp"} {
				f.WriteUnrecorded(path, []byte("old"))
				deleteAsHousekeeping(f, path)
			}
		}, []string{"node_modules/a=old", "target/b=old", ".c.swp=old"}},
		"the session's own cache files expire": {func(f *enginetest.Fixture) {
			f.WriteUnrecorded("CACHEDIR.TAG", cacheTag)
			f.WriteUnrecorded("target/CACHEDIR.TAG", cacheTag)
			f.WriteUnrecorded("unsigned/CACHEDIR.TAG", oldContent)
			for _, path := range []format.Path{
				"web/node_modules/x/a.js", "__pycache__/a.pyc", "target/a.o", "unsigned/a", "my_node_modules/a", "a",
			} {
				createAndDelete(f, path, []byte("new"))
			}
			f.Begin("vim")
			createFile(f, ".a.swp", []byte("new"))
			deleteAsHousekeeping(f, ".a.swp")
		}, []string{"unsigned/a=new", "my_node_modules/a=new", "a=new"}},
		"a file written by another session is retained": {func(f *enginetest.Fixture) {
			createFile(f, "node_modules/a", []byte("1"))
			beginInSession(f, "other")
			f.Unlink("node_modules/a")
		}, []string{"node_modules/a=1"}},
		"a file edited without a record is retained": {func(f *enginetest.Fixture) {
			createFile(f, "node_modules/a", []byte("1"))
			f.WriteUnrecorded("node_modules/a", []byte("patched"))
			f.Unlink("node_modules/a")
		}, []string{"node_modules/a=patched"}},
		"an append or a rename does not make old bytes the session's": {func(f *enginetest.Fixture) {
			createFile(f, "node_modules/own", []byte("1"))
			f.Append("node_modules/own", "2")
			f.Rename("node_modules/own", "node_modules/a")
			f.WriteUnrecorded("notes", []byte("old"))
			f.Append("notes", "+new")
			f.Rename("notes", "node_modules/a")
			f.Unlink("node_modules/a")
		}, []string{"node_modules/a=old+new"}},
		"the first and last versions of each session are retained": {func(f *enginetest.Fixture) {
			f.WriteUnrecorded("f", []byte("0"))
			for version := 1; version <= 8; version++ {
				beginInSession(f, format.SessionID(fmt.Sprint("s", (version-1)/4)))
				f.Write("f", fmt.Sprint(version))
			}
		}, []string{"f=0", "f=3", "f=4", "f=7"}},
		"the first and last versions of each turn are retained": {func(f *enginetest.Fixture) {
			f.WriteUnrecorded("f", []byte("0"))
			for version := 1; version <= 12; version++ {
				beginInTurn(f, "s", format.TurnID(fmt.Sprint("turn0", (version-1)/4)))
				f.Write("f", fmt.Sprint(version))
			}
		}, []string{"f=0", "f=3", "f=4", "f=7", "f=8", "f=11"}},
		"a database and its journals expire together": {func(f *enginetest.Fixture) {
			for version := range 5 {
				f.Begin("reset")
				createFile(f, "app.db", fmt.Append(nil, version))
				if version == 2 {
					f.WriteUnrecorded("app.db-wal", []byte("foreign"))
				} else {
					createFile(f, "app.db-wal", fmt.Append(nil, version))
				}
				f.Unlink("app.db")
				deleteAsHousekeeping(f, "app.db-wal")
			}
		}, []string{"app.db=0", "app.db-wal=0", "app.db=2", "app.db-wal=foreign", "app.db=4", "app.db-wal=4"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := enginetest.NewFixture(t)
			f.Begin("tool")
			test.run(f)
			applyBudget(f, 1)
			if stored := listStoredVersions(f); !slices.Equal(stored, test.expected) {
				t.Errorf("stored versions are %q, expected %q", stored, test.expected)
			}
		})
	}
}

func TestEarlyExpiryTakesCachesFirstAndOnlyAsNeeded(t *testing.T) {
	const fileSize = 64 << 10
	f := enginetest.NewFixture(t)
	var edits, builds []format.TxnID
	for index := range byte(4) {
		edits = append(edits, createAndDelete(f, "f", enginetest.GenerateBytes(index, fileSize)))
	}
	for index := range byte(4) {
		builds = append(builds, createAndDelete(f, "node_modules/a", enginetest.GenerateBytes(10+index, fileSize)))
	}
	applyBudget(f, 7*fileSize)
	for index, id := range edits {
		f.ExpectContents(id, enginetest.GenerateBytes(byte(index), fileSize))
	}
	f.ExpectContents(builds[0], nil)
	f.ExpectContents(builds[3], enginetest.GenerateBytes(13, fileSize))
}

func TestChurnStaysWithinBudget(t *testing.T) {
	const fileSize, budgetBytes = 64 << 10, mib
	f := enginetest.NewFixture(t)
	applyBudget(f, budgetBytes)
	f.WriteUnrecorded("cache.bin", enginetest.GenerateBytes(0, fileSize))
	id := f.Begin("watcher")
	for index := range byte(80) {
		createFile(f, "cache.tmp", enginetest.GenerateBytes(index+1, fileSize))
		f.Rename("cache.tmp", "cache.bin")
		if allocated := f.SumAllocatedBytes(); allocated > budgetBytes {
			t.Fatalf("after %d replacements the store has %d bytes, budget %d", index+1, allocated, budgetBytes)
		}
	}
	content, _, err := f.ReadContent(f.ReadEntries(id)[1])
	f.Check(err)
	isOriginal := bytes.Equal(content, enginetest.GenerateBytes(0, fileSize))
	enginetest.ExpectEqual(t, "the original version is stored", isOriginal, true)
}

func TestUsageIsAllocatedSize(t *testing.T) {
	f := enginetest.NewFixture(t)
	f.CaptureDeletion("tiny", []byte("x"))
	f.WriteUnrecorded("sparse", nil)
	f.Check(os.Truncate(f.Root+"/sparse", 8*mib))
	f.Begin("rm")
	f.Unlink("sparse")
	enginetest.ExpectEqual(t, "usage", readUsage(f).Bytes, f.SumAllocatedBytes())
	f.ExpectIntact()
	enginetest.ExpectEqual(t, "usage after a recount", readUsage(f).Bytes, f.SumAllocatedBytes())
}

func TestEarlyExpirySkipsObsoleteManifests(t *testing.T) {
	f := enginetest.NewFixture(t)
	f.Begin("install")
	createFile(f, "node_modules/a", []byte("cache"))
	f.WriteUnrecorded("f", []byte("original"))
	for index := range 40 {
		f.Begin("watcher")
		createFile(f, "f.tmp", fmt.Append(nil, index))
		f.Rename("f.tmp", "f")
		f.End()
		applyBudget(f, 1)
	}
	// Left to read: the install, the first and last captures, the write of the last, and the latest expiry.
	manifestCount, err := f.Scheduler.CountScannedManifests()
	f.Check(err)
	if manifestCount > 5 {
		t.Errorf("the scan read %d of 41 manifests, expected at most 5", manifestCount)
	}

	f.Begin("clean")
	f.Unlink("node_modules/a")
	applyBudget(f, 1)
	expected := []string{"f=original", "f=38"}
	if stored := listStoredVersions(f); !slices.Equal(stored, expected) {
		t.Errorf("stored versions are %q, expected %q", stored, expected)
	}
}
