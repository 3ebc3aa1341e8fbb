package maintenance

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
	"stet/platform/failpoint"
)

// MoveBack renames the object of entry to destination, which must not exist, for a restore on a full disk. If the
// content is shared or is not one plain file, MoveBack copies it using the reserve, or fails with ENOSPC if it is too
// large for that. The caller sets the metadata.
func (s *Scheduler) MoveBack(entry *format.Entry, destination store.PathAt) error {
	t, err := s.startTask(context.Background(), priorityForeground)
	if err != nil {
		return err
	}
	defer t.finish()
	content, err := s.workspace.OpenContent(entry)
	if err != nil {
		return err
	}
	defer content.Close()
	digest, err := content.Verify()
	if err != nil {
		return err
	}
	_, isPlain := content.PlainFile()
	content.CloseReaders()
	object, err := content.Dir.Find(entry.Seq.ObjectName())
	if isPlain && err == nil {
		isExclusive := object.Stat.Links <= 1 || object.RemoveFromHashIndex(digest)
		if isExclusive {
			return s.Writer.WithRecoveryMarker(entry.Txn, func() error {
				return t.renameOut(entry, object, destination)
			})
		}
	}
	if entry.Before.Size <= store.ReserveFileSize {
		err := s.workspace.WithReserve(store.FloorCopy, func() error { return t.copyOut(entry, destination) })
		if err == nil {
			return nil
		}
	}
	return fmt.Errorf("move back %s: other versions share it: %w", content.Describe(), syscall.ENOSPC)
}

// renameOut records the removal of the object of entry, and renames it to destination.
func (t *task) renameOut(entry *format.Entry, object *store.Object, destination store.PathAt) error {
	if err := t.writer.AppendRecords(entry.Txn, format.NewRemovalRecord(entry.Seq, format.MovedBack)); err != nil {
		return err
	}
	err := failpoint.Run(stepMoveBack, func() error {
		return object.Dir.Rename(object.Name, destination.Dir, destination.Name, platform.RenameNoReplace)
	})
	if err != nil {
		revocation := format.NewRemovalRecord(entry.Seq, "")
		return errors.Join(err, t.writer.AppendRecords(entry.Txn, revocation))
	}
	t.writer.Stats.AddUsage(object.Dir.Root, -store.AllocatedSize(&object.Stat))
	return nil
}

// copyOut copies the content of entry to destination through a scratch file.
func (t *task) copyOut(entry *format.Entry, destination store.PathAt) error {
	content, err := t.workspace.OpenContent(entry)
	if err != nil {
		return err
	}
	defer content.Close()
	file, scratch, err := t.writer.CreateScratchFile()
	if err != nil {
		return err
	}
	err = errors.Join(content.Fill(file), file.Close())
	if err == nil {
		err = scratch.Dir.Rename(scratch.Name, destination.Dir, destination.Name, platform.RenameNoReplace)
	}
	if err != nil {
		_ = scratch.Dir.Unlink(scratch.Name)
	}
	return err
}
