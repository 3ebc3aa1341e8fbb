package maintenance_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"stet/engine/enginetest"
	"stet/engine/format"
	"stet/engine/maintenance"
	"stet/engine/store"
	"stet/platform"
)

const (
	mib       = enginetest.MiB
	month     = 30 * 24 * time.Hour
	unlimited = math.MaxInt64
)

var (
	oldContent = []byte("old content")
	newContent = []byte("new content")
	cacheTag   = []byte("Signature: 8a477f597d28d172789f06886806bc55\n")
)

func newFixedBudget(byteCount int64) maintenance.Budget {
	return func(int64) int64 { return byteCount }
}

// applyBudget applies a policy that keeps content for a month, within budgetBytes.
func applyBudget(f *enginetest.Fixture, budgetBytes int64) {
	f.TB.Helper()
	retention := maintenance.Policy{Keep: month, Budget: newFixedBudget(budgetBytes)}
	f.Check(f.Scheduler.ApplyPolicy(f.TB.Context(), retention))
}

func readUsage(f *enginetest.Fixture) store.Usage { return maintenance.ReadUsage(f.Writer.Workspace) }

// captureBackdatedDeletion is CaptureDeletion with every timestamp in the manifest moved back by age.
func captureBackdatedDeletion(f *enginetest.Fixture, age time.Duration, path format.Path, content []byte) format.TxnID {
	id := f.CaptureDeletion(path, content)
	manifestPath, statsPath := f.GetManifestPath(id), filepath.Join(f.Writer.Workspace.Dir(), "ledger.json")
	f.Close()
	manifest, err := os.ReadFile(manifestPath)
	f.Check(err)
	backdated := fmt.Appendf(nil, `"time":%d`, time.Now().Add(-age).UnixNano())
	manifest = regexp.MustCompile(`"time":\d+`).ReplaceAll(manifest, backdated)
	f.Check(os.WriteFile(manifestPath, manifest, 0o600))
	f.Check(os.Remove(statsPath))
	f.Open()
	return id
}

// createFile writes a file and creates its parents. It records the write in the current transaction.
func createFile(f *enginetest.Fixture, path format.Path, content []byte) {
	f.Check(os.MkdirAll(filepath.Dir(path.In(f.Root)), 0o755))
	f.Write(path, string(content))
}

// createAndDelete creates a file in one transaction, and deletes it in another, whose ID it returns.
func createAndDelete(f *enginetest.Fixture, path format.Path, content []byte) format.TxnID {
	f.Begin("create")
	createFile(f, path, content)
	id := f.Begin("delete")
	f.Unlink(path)
	f.End()
	return id
}

// updateDatabase overwrites one block of the file "db" in each of count transactions. The first captures the whole
// file, and the rest capture deltas. It adds the captured contents to versions, and returns the first transaction.
func updateDatabase(f *enginetest.Fixture, count int, versions map[format.TxnID][]byte) format.TxnID {
	const blockSize = 4096
	var base *format.Base
	for range count {
		id := f.Begin("sqlite3")
		versions[id] = f.ReadFile("db")
		offset := int64(len(versions)) * blockSize
		object := f.Overwrite(format.Entry{Path: "db", Base: base}, offset, string(id))
		if base == nil {
			base = &format.Base{Object: object}
		}
		base.Changed = append(base.Changed, platform.Extent{offset, blockSize})
		f.Finalize()
	}
	return base.Object.Txn
}

func expectVersions(f *enginetest.Fixture, versions map[format.TxnID][]byte) {
	f.TB.Helper()
	for id, expected := range versions {
		f.ExpectContents(id, expected)
	}
}
