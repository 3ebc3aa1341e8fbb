package snapshot

import (
	"cmp"
	"encoding/hex"
	"errors"
	"io"

	"stet/engine/format"
	"stet/engine/journal"
	"stet/engine/store"
	"stet/platform"
)

// entryWriter writes the entries of one scan. It begins the transaction with the first, and writes none after an error.
type entryWriter struct {
	writer  *journal.Writer
	request *Request
	result  *Result
	reader  packReader
	newTop  *directory
	// previousScanTime precedes the birth of every file that was created in the scanned paths since then.
	previousScanTime format.Timestamp

	txn *journal.Txn
	err error
	// pinnedPacks holds the large packs that must not become objects: the new tree needs them, or they already have.
	pinnedPacks map[packID]bool
}

// finish ends the transaction and makes it durable.
func (w *entryWriter) finish() error {
	w.reader.close()
	if w.txn == nil {
		return nil
	}
	w.txn.Close()
	return w.writer.Checkpoint()
}

// prepareEntry sets the flags of entry, which destroys content, and reports whether it can be written.
func (w *entryWriter) prepareEntry(entry *format.Entry, content *blob, after *platform.Stat) bool {
	if w.txn == nil && w.err == nil {
		w.err = w.beginTxn()
	}
	if w.err != nil {
		return false
	}
	entry.Preexisting = w.isMovedIn(entry, after)
	if w.request.SetFlags != nil {
		entry.After = format.StateOf(after)
		w.request.SetFlags(entry, func() []byte {
			if content.isLarge() {
				return nil
			}
			data, err := w.reader.readSmall(content)
			if err != nil {
				return nil
			}
			return data
		})
		entry.After = nil
	}
	w.result.EntryCount++
	w.request.reportProgress(store.Progress{Task: "recording", Done: int64(w.result.EntryCount)})
	return true
}

// isMovedIn reports whether after, the file that entry leaves, existed elsewhere before the previous scan.
func (w *entryWriter) isMovedIn(entry *format.Entry, after *platform.Stat) bool {
	isNew := after != nil && (entry.Before == nil || !format.IsSameFile(entry.Before.ID, after.ID))
	return isNew && after.Kind() == platform.KindFile && after.Links == 1 && after.Size > 0 &&
		after.ID.Birth != 0 && after.ID.Birth+int64(clockTick) < int64(w.previousScanTime)
}

func (w *entryWriter) beginTxn() (err error) {
	header := w.request.Header
	header.Kind = cmp.Or(header.Kind, format.TxnCommand)
	w.txn, err = w.writer.Begin(header)
	if err != nil {
		return err
	}
	w.result.Txn = w.txn.ID
	if w.request.Process == nil || w.request.Role == "" {
		return nil
	}
	return w.txn.DeclareProcess(w.request.Process, w.request.Role)
}

// writeEntry writes an entry that has no object. after is nil if it leaves no file.
func (w *entryWriter) writeEntry(entry format.Entry, after *platform.Stat) {
	if w.prepareEntry(&entry, &blob{}, after) {
		intent, err := w.txn.Record(entry, w.request.Process)
		w.commitIntent(intent, err, after)
	}
}

func (w *entryWriter) commitIntent(intent *journal.Intent, err error, after *platform.Stat) {
	w.err = err
	if err == nil {
		intent.Commit(after)
	}
}

// writeCapture writes an entry that destroys old. after is nil if it leaves no file.
func (w *entryWriter) writeCapture(op format.Op, path format.Path, old *node, after *platform.Stat) {
	entry := format.Entry{Op: op, Path: path, Before: old.getState()}
	if !old.isFile() && isRecoverable(old) {
		w.writeEntry(entry, after)
		return
	}
	if !w.prepareEntry(&entry, &old.content, after) {
		return
	}
	verifyErr := w.reader.verify(&old.content)
	isDamaged := errors.Is(verifyErr, store.ErrDamaged)
	if !isRecoverable(old) || isMissingPack(verifyErr) {
		w.result.LostPaths = append(w.result.LostPaths, path)
		intent, err := w.txn.RecordNotCovered(entry, w.request.Process)
		w.commitIntent(intent, err, after)
		return
	}
	intent, err := w.txn.Import(entry, w.request.Process, w.reader.packs.getWriteRoot(),
		func(dir platform.Dir, name string) error { return w.writeObject(&old.content, dir, name) })
	w.commitIntent(intent, err, after)
	if err == nil && isDamaged {
		// The bytes are kept, and the expected digest makes every reader report them as damaged.
		hash := format.HashRecord{
			Seq: intent.Object().Seq, SHA256: format.Digest(hex.EncodeToString(old.content.digest[:])),
		}
		w.err = w.writer.AppendRecords(w.txn.ID, format.Record{Hash: &hash})
	}
}

// writeContentChange writes the entry for a file whose content changed from that of old to that of current.
func (w *entryWriter) writeContentChange(path format.Path, old, current *node) {
	prefix, isAppend := w.findPrefix(old, current)
	if !isAppend {
		w.writeCapture(format.OpOverwrite, path, old, &current.stat)
		return
	}
	entry := format.Entry{Op: format.OpAppend, Path: path, Before: old.getState()}
	entry.TailChecksum = format.ComputeTailChecksum(prefix, old.stat.Size)
	w.writeEntry(entry, &current.stat)
}

// findPrefix reports whether current is old with more bytes at its end, and if so returns the content of old.
func (w *entryWriter) findPrefix(old, current *node) (prefix *io.SectionReader, isAppend bool) {
	hasGrown := old.hasContent() && current.hasContent() && isSameInode(&old.stat, &current.stat) &&
		current.stat.Size > old.stat.Size
	if !hasGrown || w.reader.open(&current.content) != nil {
		return nil, false
	}
	prefix = io.NewSectionReader(w.reader.file, current.content.offset, old.stat.Size)
	sum, err := hashReader(prefix)
	return prefix, err == nil && (sum == old.content.digest || old.stat.Size == 0)
}

// writeObject creates name in dir with the bytes of content.
func (w *entryWriter) writeObject(content *blob, dir platform.Dir, name string) error {
	if !content.isLarge() {
		data, err := w.reader.readSmall(content)
		if err != nil {
			return err
		}
		return store.WriteFile(dir, name, data)
	}
	at, err := w.reader.packs.locate(content)
	if err != nil {
		return err
	}
	if w.pinPack(content.pack) && at.Dir.Link(at.Name, dir, name) == nil {
		w.reader.packs.forgetBlob(content.digest)
		return nil
	}
	if err := w.reader.open(content); err != nil {
		return err
	}
	return w.reader.file.CopyTo(dir, name, content.size)
}

// pinPack pins the large pack id, and reports whether it was not pinned before. Such a pack is about to be released,
// so a hard link turns it into an object without a copy.
func (w *entryWriter) pinPack(id packID) bool {
	if w.pinnedPacks == nil {
		w.pinnedPacks = map[packID]bool{}
		for at := range walkNodes(w.newTop) {
			w.pinnedPacks[at.content.pack] = true
		}
	}
	wasPinned := w.pinnedPacks[id]
	w.pinnedPacks[id] = true
	return !wasPinned
}
