package store_test

import (
	"bytes"
	"os"
	"testing"

	"stet/engine/enginetest"
	"stet/engine/format"
)

func TestContentPreservesHoles(t *testing.T) {
	const fileSize, maxAllocatedBytes = 20 * enginetest.MiB, 64 << 10
	f := enginetest.NewFixture(t)
	f.WriteUnrecorded("disk", originalContent)
	f.Check(os.Truncate(f.Root+"/disk", fileSize))
	id := f.Begin("tool")
	for range 2 {
		f.Overwrite(format.Entry{Path: "disk"}, 9*enginetest.MiB, "data")
		f.Check(f.Scheduler.Finalize(t.Context(), nil))
		for _, e := range f.ReadEntries(id) {
			data, allocatedBytes, err := f.ReadContent(e)
			f.Check(err)
			if len(data) != fileSize || !bytes.HasPrefix(data, originalContent) {
				t.Errorf("entry %d has %d bytes that begin with %.20q", e.Seq, len(data), data)
			}
			if storedBytes := f.SumStoredBytes(); max(allocatedBytes, storedBytes) > maxAllocatedBytes {
				t.Errorf("the restored file takes %d bytes and the store %d, expected at most %d",
					allocatedBytes, storedBytes, maxAllocatedBytes)
			}
		}
	}
}
