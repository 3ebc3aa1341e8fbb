package maintenance

import (
	"errors"
	"io"
	"time"

	"github.com/klauspost/compress/zstd"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
	"stet/platform/failpoint"
)

const (
	// compressionAge is the age from which a transaction's objects are compressed.
	compressionAge = day
	// compressionInterval is the minimum time between two passes.
	compressionInterval = format.Timestamp(time.Hour)
)

func isCompressionDue(stats *store.UsageStats, now format.Timestamp) bool {
	return stats.Oldest != 0 && max(stats.Oldest, stats.CompressedUntil) < now-compressionAge-compressionInterval
}

// compressTransactions compresses the objects of the transactions that began in [start, end).
func (t *task) compressTransactions(start, end format.Timestamp) error {
	for _, summary := range listStoredTransactions(t.workspace) {
		if summary.Time < start || summary.Time >= end {
			continue
		}
		if err := t.compressTransaction(summary.ID); err != nil {
			return err
		}
		t.writer.Stats.Update(func(stats *store.UsageStats) { stats.CompressedUntil = summary.Time })
	}
	t.remover.PruneHashIndexes()
	t.writer.Stats.Update(func(stats *store.UsageStats) { stats.CompressedUntil = end })
	return nil
}

// compressTransaction replaces each object of the transaction id that zstd shrinks by at least 10%.
func (t *task) compressTransaction(id format.TxnID) error {
	manifest, err := t.workspace.OpenManifest(id)
	if err != nil {
		return err
	}
	defer manifest.Close()
	dirs := t.writer.Roots.OpenObjectDirs(id)
	defer dirs.Close()
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	var batch []replacement
	for entry := range manifest.EntriesAndResults() {
		object := findCompressibleObject(dirs, entry)
		if object == nil {
			continue
		}
		isStaged, err := t.stageCompressedCopy(object, entry.SHA256, encoder)
		if err != nil {
			return errors.Join(err, t.replaceObjects(batch))
		}
		if isStaged {
			batch = append(batch, replacement{object, entry.SHA256, object.Dir, store.EncodingCompressed})
		}
		if len(batch) >= batchSize {
			if err := t.replaceObjects(batch); err != nil {
				return err
			}
			batch = nil
		}
	}
	return t.replaceObjects(batch)
}

// findCompressibleObject returns the object of entry, or nil if compression cannot free any space.
func findCompressibleObject(dirs store.ObjectDirs, entry *format.Entry) *store.Object {
	if entry.SHA256 == "" || entry.Removal != "" || entry.Method == format.Delta || entry.Size() <= store.BlockSize {
		return nil
	}
	object, err := dirs.Find(entry.Seq.ObjectName())
	if err != nil || object.Encoding != store.EncodingPlain || object.Dir.Root.IsStaging {
		return nil
	}
	// A large file with further links may be the base of deltas, which keep the plain file allocated.
	if entry.Size() > largeObjectSize && object.Stat.Links > 2 {
		return nil
	}
	return object
}

// stageCompressedCopy writes a verified, compressed copy of object to its temporary name, and reports whether it
// did. It keeps no copy that saves less than 10%.
func (t *task) stageCompressedCopy(object *store.Object, digest format.Digest, encoder *zstd.Encoder) (bool, error) {
	dir, partName := object.Dir, object.Name+store.PartSuffix
	index, err := t.remover.OpenHashIndex(dir.Root)
	if err := errors.Join(err, t.removePartFile(object)); err != nil {
		return false, err
	}
	isLinked, err := t.linkDuplicate(index, digest, store.EncodingCompressed, dir.Dir, partName)
	if isLinked || err != nil {
		return isLinked, err
	}
	allocatedBytes := store.AllocatedSize(&object.Stat)
	if err := dir.Root.CheckFreeSpace(allocatedBytes); err != nil {
		return false, err
	}
	source, err := store.OpenObject(dir.Dir, object.Name, store.EncodingPlain)
	if err != nil {
		return false, nil //nolint:nilerr // Verify reports an unreadable object.
	}
	defer source.Close()
	stat, err := t.writeCompressedFile(source, encoder, dir.Dir, partName)
	var actualDigest format.Digest
	if err == nil && stat.Size < min(object.Stat.Size, allocatedBytes)/10*9 {
		actualDigest, err = t.hashFile(dir.Dir, partName, store.EncodingCompressed)
	}
	if err != nil || actualDigest != digest {
		return false, errors.Join(err, store.IgnoreNotExist(dir.Unlink(partName)))
	}
	t.writer.Stats.AddUsage(dir.Root, store.AllocatedSize(&stat))
	_ = dir.Link(partName, index, string(digest)+string(store.EncodingCompressed))
	return true, nil
}

// writeCompressedFile compresses source into the new file name in dir, and returns that file's status.
func (t *task) writeCompressedFile(
	source io.Reader, encoder *zstd.Encoder, dir platform.Dir, name string,
) (platform.Stat, error) {
	file, err := store.CreateFile(dir, name)
	if err != nil {
		return platform.Stat{}, err
	}
	encoder.Reset(io.NewOffsetWriter(file, 0))
	copyErr := failpoint.Run(stepStage, func() error { return t.copyThrottled(encoder, source) })
	flushErr := encoder.Close()
	stat, statErr := file.Stat()
	return stat, errors.Join(copyErr, flushErr, statErr, file.Close())
}
