package enginetest

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// MiB is a mebibyte.
const MiB = 1 << 20

// GenerateBytes returns size pseudo-random bytes that depend only on seed.
func GenerateBytes(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// ExpectEqual fails the test unless actual equals expected.
func ExpectEqual[T comparable](tb testing.TB, description string, actual, expected T) {
	tb.Helper()
	if actual != expected {
		tb.Errorf("%s is %+v, expected %+v", description, actual, expected)
	}
}

// ReadContent restores the content of e to a file, and returns its bytes and its allocated size.
func (f *Fixture) ReadContent(e *format.Entry) (data []byte, allocatedBytes int64, err error) {
	content, err := f.Writer.Workspace.OpenContent(e)
	if err != nil {
		return nil, 0, err
	}
	defer content.Close()
	directory := f.TB.TempDir()
	dir, err := platform.OpenDir(directory)
	f.Check(err)
	defer dir.Close()
	output, err := store.CreateFile(dir, "output")
	f.Check(err)
	if err := errors.Join(content.Fill(output), output.Close()); err != nil {
		return nil, 0, err
	}
	st, err := dir.Stat("output")
	f.Check(err)
	data, err = os.ReadFile(filepath.Join(directory, "output"))
	return data, store.AllocatedSize(&st), errors.Join(err, dir.Unlink("output"))
}

// ExpectContents fails the test unless the entries of the transaction id have exactly the expected contents. nil
// stands for content that was removed from the store.
func (f *Fixture) ExpectContents(id format.TxnID, expected ...[]byte) {
	f.TB.Helper()
	entries := f.ReadEntries(id)
	if len(entries) != len(expected) {
		f.TB.Fatalf("transaction %s has %d entries, expected %d", id, len(entries), len(expected))
	}
	for index, e := range entries {
		actual, _, err := f.ReadContent(e)
		isExpected := err == nil && bytes.Equal(actual, expected[index])
		if expected[index] == nil {
			isExpected = errors.Is(err, store.ErrRemoved)
		}
		if !isExpected {
			f.TB.Errorf("the content of %s is %.20q (error: %v), expected %.20q", e.Path, actual, err, expected[index])
		}
	}
}

// GetObjectPath returns the path of the object name of the transaction id, in the primary root.
func (f *Fixture) GetObjectPath(id format.TxnID, name string) string {
	return filepath.Join(f.Writer.Workspace.Dir(), store.ObjectsDir, string(id), name)
}

// GetManifestPath returns the path of the manifest of the transaction id.
func (f *Fixture) GetManifestPath(id format.TxnID) string { return f.Writer.Workspace.ManifestPath(id) }

// SumStoredBytes returns the bytes of data in the primary root, without holes. A shared file counts once.
func (f *Fixture) SumStoredBytes() int64 {
	return f.sumStoredFiles(func(st *platform.Stat) int64 { return min(st.Size, store.AllocatedSize(st)) })
}

// SumAllocatedBytes is SumStoredBytes in whole blocks.
func (f *Fixture) SumAllocatedBytes() int64 { return f.sumStoredFiles(store.AllocatedSize) }

func (f *Fixture) sumStoredFiles(getSize func(*platform.Stat) int64) (total int64) {
	counted := map[platform.FileID]bool{}
	addFile := func(path string, _ fs.DirEntry, _ error) error {
		st, err := platform.StatPath(path)
		if err == nil && st.Kind() == platform.KindFile && !counted[st.ID] {
			counted[st.ID] = true
			total += getSize(&st)
		}
		return nil
	}
	for _, name := range []string{store.ObjectsDir, store.HashesDir} {
		_ = filepath.WalkDir(filepath.Join(f.Writer.Workspace.Dir(), name), addFile)
	}
	return total
}

// SetClock makes the writer behave as if its last record and its last maintenance run had been at last.
func (f *Fixture) SetClock(last time.Time) {
	timestamp := format.TimestampOf(last)
	f.Writer.Stats.Update(func(stats *store.UsageStats) {
		stats.Last, stats.Clock = timestamp, store.ClockState{Seen: timestamp}
	})
}

// ReadAllEntries returns the entries of every transaction of workspace, oldest first.
func ReadAllEntries(tb testing.TB, workspace *store.Workspace) (entries []*format.Entry) {
	tb.Helper()
	recorder := &Recorder{TB: tb}
	ids, err := workspace.ListTransactions()
	recorder.Check(err)
	for _, id := range ids {
		manifest, err := workspace.OpenManifest(id)
		recorder.Check(err)
		entries = slices.AppendSeq(entries, manifest.Entries())
		manifest.Close()
	}
	slices.SortFunc(entries, func(a, b *format.Entry) int { return cmp.Compare(a.Time, b.Time) })
	return entries
}
