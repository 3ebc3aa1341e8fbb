package maintenance

import (
	"bytes"
	"errors"
	"io"
	"math"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
	"stet/platform/failpoint"
)

// editedCopyName is the temporary file, in the workspace's store directory, of an editedCopy.
const editedCopyName = "scrub" + store.PartSuffix

// lineEdit replaces length bytes at offset by text.
type lineEdit struct {
	offset, length int64
	text           []byte
}

// lineEdits are changes to the first size bytes of a file, which end with a newline, in ascending order.
type lineEdits struct {
	list []lineEdit
	size int64
}

// findLineEdits calls edit for each complete line of name in dir. edit returns the new text, or nil for no change.
func findLineEdits(dir platform.Dir, name string, edit func(text []byte) []byte) (edits lineEdits, err error) {
	file, err := dir.OpenReadOnly(name)
	if err != nil {
		return edits, err
	}
	defer func() { _ = file.Close() }()
	err = format.ScanLines(format.NewFileReader(file), format.MaxLineLength, func(line format.Line) error {
		if line.Text == nil {
			return nil
		}
		edits.size = line.Offset + int64(len(line.Text)) + 1
		if text := edit(line.Text); text != nil {
			edits.list = append(edits.list, lineEdit{line.Offset, int64(len(line.Text)), text})
		}
		return nil
	})
	return edits, err
}

// editedCopy is a temporary file that is to replace the file name in dir.
type editedCopy struct {
	temporaryDir platform.Dir
	dir          platform.Dir
	name         string
	source, file platform.File
	readBytes    int64 // from source
	writtenBytes int64 // to file
}

// writeEditedCopy writes and syncs a copy of the file name in dir with edits applied.
func (t *task) writeEditedCopy(dir platform.Dir, name string, edits lineEdits) (*editedCopy, error) {
	source, err := dir.OpenReadOnly(name)
	if err != nil {
		return nil, err
	}
	c := &editedCopy{
		temporaryDir: t.writer.Roots.Primary.Dir, dir: dir, name: name, source: source, readBytes: edits.size,
	}
	_ = c.temporaryDir.Unlink(editedCopyName) // left by a killed process
	err = t.workspace.WithReserve(store.FloorRecovery, func() (err error) {
		c.file, err = store.CreateFile(c.temporaryDir, editedCopyName)
		return err
	})
	if err != nil {
		return nil, errors.Join(err, source.Close())
	}
	err = t.workspace.WithReserve(store.FloorRecovery, func() error {
		return failpoint.Run(stepScrubCopy, func() error { return c.write(edits) })
	})
	if err != nil {
		c.discard()
		return nil, err
	}
	return c, nil
}

func (c *editedCopy) write(edits lineEdits) (err error) {
	var parts []io.Reader
	var offset int64
	for _, edit := range edits.list {
		parts = append(parts, io.NewSectionReader(c.source, offset, edit.offset-offset), bytes.NewReader(edit.text))
		offset = edit.offset + edit.length
	}
	parts = append(parts, io.NewSectionReader(c.source, offset, edits.size-offset))
	c.writtenBytes, err = io.Copy(io.NewOffsetWriter(c.file, 0), io.MultiReader(parts...))
	if err != nil {
		return err
	}
	return c.file.Sync()
}

// appendTail copies the complete lines that follow the edited part of the source. Nothing may append concurrently.
func (c *editedCopy) appendTail() error {
	tail, err := io.ReadAll(io.NewSectionReader(c.source, c.readBytes, math.MaxInt64-c.readBytes))
	tail = tail[:bytes.LastIndexByte(tail, '\n')+1]
	if err != nil || len(tail) == 0 {
		return err
	}
	if _, err := c.file.WriteAt(tail, c.writtenBytes); err != nil {
		return err
	}
	c.writtenBytes += int64(len(tail))
	return c.file.Sync()
}

// commit renames the copy over the source. If it fails, the source is unchanged.
func (c *editedCopy) commit() error {
	err := failpoint.Run(stepScrubRename, func() error {
		return c.temporaryDir.Rename(editedCopyName, c.dir, c.name, 0)
	})
	if err == nil {
		_ = c.dir.Sync() // a power failure before the next sync only restores the old file
	}
	return err
}

// discard closes both files, and removes the copy unless it was committed.
func (c *editedCopy) discard() {
	_ = c.source.Close()
	_ = c.file.Close()
	_ = c.temporaryDir.Unlink(editedCopyName)
}
