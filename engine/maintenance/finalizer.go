package maintenance

import (
	"errors"
	"fmt"
	"syscall"

	"stet/engine/format"
	"stet/engine/store"
)

// verifyCallback receives an entry with content, and the error from verifying that content.
type verifyCallback func(entry *format.Entry, err error)

// finalizer hashes and deduplicates the objects of one transaction.
type finalizer struct {
	task       *task
	id         format.TxnID
	dirs       store.ObjectDirs
	onVerified verifyCallback // if not nil, entries that already have a hash are verified too

	hashRecords  []format.Record // pending until commitBatch
	duplicates   []replacement   // pending until commitBatch
	largeEntries []*format.Entry
}

// finalizeObjects finalizes the transaction id. It leaves damaged objects unchanged. onVerified may be nil.
func (t *task) finalizeObjects(id format.TxnID, onVerified verifyCallback) error {
	drainErr := t.drainTransaction(id)
	if t.isAborted(drainErr) {
		return drainErr
	}
	manifest, err := t.workspace.OpenManifest(id)
	if err != nil {
		return store.IgnoreNotExist(err)
	}
	defer manifest.Close()
	f := &finalizer{task: t, id: id, dirs: t.writer.Roots.OpenObjectDirs(id), onVerified: onVerified}
	defer f.dirs.Close()
	return errors.Join(drainErr, f.finalizeEntries(manifest))
}

// finalizeEntries continues past an entry that fails, and returns the first such error.
func (f *finalizer) finalizeEntries(manifest *format.Manifest) (err error) {
	for entry := range manifest.EntriesAndResults() {
		if f.onVerified != nil && (entry.Removal == format.Purged || entry.Removal == format.Expired) {
			// The object's filesystem may have been unmounted when the entry was purged.
			err = errors.Join(err, f.task.remover.RemoveEntry(f.dirs, entry))
		}
		if !hasStoredContent(entry) {
			continue
		}
		entryErr := f.finalizeEntry(entry)
		f.task.countProgress()
		if entryErr == nil && max(len(f.hashRecords), len(f.duplicates)) >= batchSize {
			entryErr = f.commitBatch()
		}
		if f.task.isAborted(entryErr) {
			return errors.Join(entryErr, f.commitBatch())
		}
		if err == nil {
			err = entryErr
		}
	}
	if err := errors.Join(err, f.commitBatch()); err != nil {
		return err
	}
	for _, entry := range f.largeEntries {
		if err := f.task.repackVersions(f.dirs, entry); err != nil {
			return err
		}
	}
	return nil
}

func hasStoredContent(entry *format.Entry) bool { return entry.Method != "" && entry.Removal == "" }

func (f *finalizer) finalizeEntry(entry *format.Entry) error {
	if err := f.task.throttle(); err != nil {
		return err
	}
	object, readErr := f.dirs.Find(entry.ObjectNames()[0])
	needsHash := readErr == nil && entry.SHA256 == ""
	if needsHash && (entry.Method == format.Moved || entry.Method == format.Linked) {
		// The other link may be in the hash index, if a crash lost the hash record.
		f.task.remover.HasOrphans = f.task.remover.HasOrphans || object.Stat.Links > 1
		if err := object.Unshare(entry.Before.Size); err != nil {
			path := object.Dir.JoinPath(object.Name)
			return fmt.Errorf("copy %s, which is still linked to a live file: %w", path, err)
		}
	}
	if needsHash || f.onVerified != nil {
		var digest format.Digest
		digest, readErr = f.task.verifyContent(entry)
		if f.task.isAborted(readErr) {
			return readErr
		}
		if f.onVerified != nil {
			f.onVerified(entry, readErr)
		}
		if needsHash && readErr == nil {
			entry.SHA256 = digest
			record := format.Record{Hash: &format.HashRecord{Seq: entry.Seq, SHA256: digest}}
			f.hashRecords = append(f.hashRecords, record)
		}
	}
	if readErr != nil || object == nil || object.Dir.Root.IsStaging {
		return nil //nolint:nilerr // A retry cannot repair a missing or damaged object.
	}
	if entry.Before.Size > largeObjectSize {
		f.largeEntries = append(f.largeEntries, entry)
	}
	if entry.Method == format.Delta || object.Encoding != store.EncodingPlain || entry.Before.Size == 0 {
		return nil
	}
	return f.deduplicateObject(object, entry.SHA256)
}

// verifyContent returns the hash of the content of entry, and fails if the entry records another.
func (t *task) verifyContent(entry *format.Entry) (format.Digest, error) {
	content, err := t.workspace.OpenContent(entry)
	if err != nil {
		return "", err
	}
	defer content.Close()
	return t.scheduler.partialHash.VerifyInto(content, throttleWriter{t})
}

// deduplicateObject adds object to the hash index, or schedules its replacement by the file indexed under digest.
func (f *finalizer) deduplicateObject(object *store.Object, digest format.Digest) error {
	index, err := f.task.remover.OpenHashIndex(object.Dir.Root)
	if err != nil {
		return err
	}
	indexed, err := index.Stat(string(digest))
	needsIndexing := errors.Is(err, syscall.ENOENT)
	if err == nil && indexed.ID != object.Stat.ID {
		partName := object.Name + store.PartSuffix
		_ = object.Dir.Unlink(partName)
		isLinked, err := f.task.linkDuplicate(index, digest, store.EncodingPlain, object.Dir.Dir, partName)
		if err != nil {
			return err
		}
		if isLinked {
			f.duplicates = append(f.duplicates, replacement{object, digest, object.Dir, store.EncodingPlain})
		}
		needsIndexing = !isLinked
	}
	if needsIndexing {
		_ = object.Dir.Link(object.Name, index, string(digest)) // a failure only prevents deduplication
	}
	return nil
}

func (f *finalizer) commitBatch() error {
	appendErr := f.task.writer.AppendRecords(f.id, f.hashRecords...)
	replaceErr := f.task.replaceObjects(f.duplicates)
	f.hashRecords = nil
	f.duplicates = nil
	return errors.Join(appendErr, replaceErr)
}
