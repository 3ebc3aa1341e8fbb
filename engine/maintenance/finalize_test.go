package maintenance_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"stet/engine/enginetest"
	"stet/engine/format"
	"stet/engine/maintenance"
	"stet/engine/store"
)

func TestEqualContentIsStoredOnce(t *testing.T) {
	const size = 8192
	f := enginetest.NewFixture(t)
	content := enginetest.GenerateBytes(1, size)
	var ids []format.TxnID
	for _, path := range []format.Path{"a", "b", "a"} {
		ids = append(ids, f.CaptureDeletion(path, content))
	}
	f.Finalize()
	enginetest.ExpectEqual(t, "stored bytes", f.SumStoredBytes(), size)
	enginetest.ExpectEqual(t, "usage", readUsage(f).Bytes, size)
	enginetest.ExpectEqual(t, "bytes freed by two of three", f.Purge(maintenance.Selection{IDs: ids[:2]}).Freed, 0)
	f.ExpectContents(ids[0], nil)
	f.ExpectContents(ids[2], content)
	enginetest.ExpectEqual(t, "bytes freed by the last", f.Purge(maintenance.Selection{IDs: ids[2:]}).Freed, size)
	enginetest.ExpectEqual(t, "stored bytes after the purges", f.SumStoredBytes(), 0)
	enginetest.ExpectEqual(t, "usage after the purges", readUsage(f), store.Usage{})
}

func TestDamagedObjectIsNotUsedAsDuplicate(t *testing.T) {
	f := enginetest.NewFixture(t)
	f.SkipVerify = true
	damaged := f.CaptureDeletion("a", oldContent)
	f.Finalize()
	f.Check(os.WriteFile(f.GetObjectPath(damaged, "1"), newContent, 0o600))
	intact := f.CaptureDeletion("b", oldContent)
	f.Finalize()
	f.ExpectContents(intact, oldContent)
	if _, _, err := f.ReadContent(f.ReadEntries(damaged)[0]); !errors.Is(err, store.ErrDamaged) {
		t.Errorf("reading the damaged object returned %v, expected ErrDamaged", err)
	}
	enginetest.ExpectEqual(t, "problem count", f.Verify().Damaged, 1)
}

func TestVersionsOfLargeFileShareChunks(t *testing.T) {
	if testing.Short() {
		t.Skip("hashes six versions of a large file")
	}
	const size = 12*mib + 100
	f := enginetest.NewFixture(t)
	f.WriteUnrecorded("db", enginetest.GenerateBytes(2, size))
	versions := map[format.TxnID][]byte{}
	first := updateDatabase(f, 3, versions)
	if _, err := os.Stat(f.GetObjectPath(first, "1")); err != nil {
		t.Errorf("the only whole version was repacked: %v", err)
	}
	f.Close()
	f.Open()
	second := updateDatabase(f, 3, versions)
	if storedBytes := f.SumStoredBytes(); storedBytes > size+mib+64<<10 {
		t.Errorf("%d bytes are stored, expected about one chunk more than %d", storedBytes, size)
	}
	enginetest.ExpectEqual(t, "usage", readUsage(f).Bytes, f.SumAllocatedBytes())
	f.Purge(maintenance.Selection{IDs: []format.TxnID{first, second}})
	versions[first] = nil
	versions[second] = nil
	expectVersions(f, versions)
	f.Purge(maintenance.Selection{Path: "db"})
	enginetest.ExpectEqual(t, "stored bytes after the purges", f.SumStoredBytes(), 0)
}

func TestRunFinalizesEndedTransactions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := enginetest.NewFixture(t)
		id := f.CaptureDeletion("f", oldContent)
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { f.Scheduler.Run(ctx) })
		synctest.Sleep(time.Minute)
		cancel()
		running.Wait()
		expectedDigest := format.Digest(fmt.Sprintf("%x", sha256.Sum256(oldContent)))
		enginetest.ExpectEqual(t, "digest", f.ReadEntries(id)[0].SHA256, expectedDigest)
		enginetest.ExpectEqual(t, "HasRecoveryMarkers", f.Writer.Workspace.HasRecoveryMarkers(), false)
		enginetest.ExpectEqual(t, "unfinalized transactions", len(f.Writer.ListUnfinalized()), 0)
	})
}
