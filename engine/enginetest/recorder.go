package enginetest

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/journal"
	"stet/engine/store"
	"stet/platform"
)

// Recorder changes a real directory, and records each change as a front end would.
type Recorder struct {
	TB     testing.TB
	Root   string // the workspace
	Writer *journal.Writer
	Txn    *journal.Txn      // the current transaction, or nil
	Caller *platform.Process // of the next changes
}

// Check ends the test unless err is nil.
func (r *Recorder) Check(err error) {
	r.TB.Helper()
	if err != nil {
		r.TB.Fatal(err)
	}
}

// History returns a reader of the workspace's history.
func (r *Recorder) History() *history.Reader { return history.NewReader(r.Writer.Workspace) }

// Begin ends the current transaction and begins one for command. With undoes, it is a complete undo of those.
func (r *Recorder) Begin(command string, undoes ...format.TxnID) format.TxnID {
	r.TB.Helper()
	r.End()
	txn, err := r.Writer.Begin(format.Header{Session: "s1", Kind: format.TxnCommand, Undoes: undoes})
	r.Check(err)
	r.Txn = txn
	r.SetCaller(command)
	if len(undoes) > 0 {
		r.Check(txn.RecordOutcome(format.OutcomeComplete))
	}
	return txn.ID
}

// SetCaller attributes the next changes to a new process that runs command.
func (r *Recorder) SetCaller(command string) {
	r.Caller = &platform.Process{PID: 1, Args: strings.Fields(command)}
}

// End closes the current transaction, if there is one.
func (r *Recorder) End() {
	if r.Txn != nil {
		r.Txn.Close()
		r.Txn = nil
	}
}

// ReadSummaries flushes the writer and returns every transaction, newest first.
func (r *Recorder) ReadSummaries() history.Summaries {
	r.TB.Helper()
	r.Check(r.Writer.Flush())
	summaries, err := r.History().ReadSummaries()
	r.Check(err)
	return summaries
}

// ReadEntries flushes the writer and returns the committed entries of the transaction id.
func (r *Recorder) ReadEntries(id format.TxnID) []*format.Entry {
	r.TB.Helper()
	r.Check(r.Writer.Flush())
	m, err := r.Writer.Workspace.OpenManifest(id)
	r.Check(err)
	defer m.Close()
	return slices.Collect(m.Entries())
}

// Stat returns the status of the file at path, or nil if there is none.
func (r *Recorder) Stat(path format.Path) *platform.Stat {
	st, err := platform.StatPath(path.In(r.Root))
	if err != nil {
		return nil
	}
	return &st
}

// ReadFile returns the content of the live file at path.
func (r *Recorder) ReadFile(path format.Path) []byte {
	r.TB.Helper()
	content, err := os.ReadFile(path.In(r.Root))
	r.Check(err)
	return content
}

// WriteUnrecorded writes the file at path, and creates its parents, without a record.
func (r *Recorder) WriteUnrecorded(path format.Path, content []byte) {
	r.TB.Helper()
	r.Check(os.MkdirAll(filepath.Dir(path.In(r.Root)), 0o755))
	r.Check(os.WriteFile(path.In(r.Root), content, 0o644))
}

// OpenPath opens the parent of path until the test ends.
func (r *Recorder) OpenPath(path format.Path) store.PathAt {
	r.TB.Helper()
	at, err := r.Writer.Tree.Open(path)
	r.Check(err)
	r.TB.Cleanup(at.Dir.Close)
	return at
}

// Record records e, calls action and commits e.
func (r *Recorder) Record(e format.Entry, action func() error) {
	r.TB.Helper()
	intent, err := r.Txn.Record(e, r.Caller)
	r.Check(err)
	r.Check(action())
	intent.Commit(r.Stat(e.Path))
}

// Mkdir creates the directory at path.
func (r *Recorder) Mkdir(path format.Path) {
	r.TB.Helper()
	r.Record(format.Entry{Op: format.OpCreate, Path: path}, func() error { return os.Mkdir(path.In(r.Root), 0o755) })
}

// Write creates or truncates the file at path, and writes content.
func (r *Recorder) Write(path format.Path, content string) {
	r.TB.Helper()
	write := func() error { return os.WriteFile(path.In(r.Root), []byte(content), 0o644) }
	if r.Stat(path) == nil {
		r.Record(format.Entry{Op: format.OpCreate, Path: path}, write)
		return
	}
	intent, err := r.copyFile(format.Entry{Op: format.OpTruncate, Path: path})
	r.Check(err)
	r.Check(os.Truncate(path.In(r.Root), 0))
	intent.Commit(r.Stat(path))
	r.Check(write())
	intent.Commit(r.Stat(path))
}

// Append appends content to the file at path.
func (r *Recorder) Append(path format.Path, content string) {
	r.TB.Helper()
	previous := r.ReadFile(path)
	r.Record(format.Entry{Op: format.OpAppend, Path: path, Before: format.StateOf(r.Stat(path))}, func() error {
		return os.WriteFile(path.In(r.Root), append(previous, content...), 0o644)
	})
}

// CaptureOverwrite copies the file at e.Path for an overwrite, and returns the pending intent.
func (r *Recorder) CaptureOverwrite(e format.Entry) (*journal.Intent, error) {
	r.TB.Helper()
	e.Op = format.OpOverwrite
	return r.copyFile(e)
}

func (r *Recorder) copyFile(e format.Entry) (*journal.Intent, error) {
	r.TB.Helper()
	at, err := r.Writer.Tree.Open(e.Path)
	r.Check(err)
	defer at.Dir.Close()
	f, err := at.Dir.OpenReadOnly(at.Name)
	r.Check(err)
	defer func() { r.Check(f.Close()) }()
	e.Before = format.StateOf(r.Stat(e.Path))
	return r.Txn.Copy(e, r.Caller, f)
}

// Overwrite writes data at offset in the file at e.Path, and returns the ID of the capture.
func (r *Recorder) Overwrite(e format.Entry, offset int64, data string) format.ObjectID {
	r.TB.Helper()
	intent, err := r.CaptureOverwrite(e)
	r.Check(err)
	f, err := os.OpenFile(e.Path.In(r.Root), os.O_WRONLY, 0)
	r.Check(err)
	_, err = f.WriteAt([]byte(data), offset)
	r.Check(errors.Join(err, f.Close()))
	intent.Commit(r.Stat(e.Path))
	return intent.Object()
}

// Remove captures and removes the file at e.Path.
func (r *Recorder) Remove(e format.Entry) {
	r.TB.Helper()
	at, err := r.Writer.Tree.Open(e.Path)
	r.Check(err)
	defer at.Dir.Close()
	r.Check(r.Txn.Remove(e, r.Caller, at, r.Stat(e.Path)))
}

// Unlink captures and removes the file at path.
func (r *Recorder) Unlink(path format.Path) {
	r.TB.Helper()
	r.Remove(format.Entry{Op: format.OpUnlink, Path: path})
}

// Rename renames source to destination, and captures the file that it replaces.
func (r *Recorder) Rename(source, destination format.Path) {
	r.TB.Helper()
	if r.Stat(destination) != nil {
		r.Remove(format.Entry{Op: format.OpRenameOver, Path: destination})
	}
	e := format.Entry{Op: format.OpRename, Path: destination, From: source, Before: format.StateOf(r.Stat(source))}
	r.Record(e, func() error { return os.Rename(source.In(r.Root), destination.In(r.Root)) })
}

// CaptureDeletion writes content to path without a record, and deletes the file in a transaction of its own.
func (r *Recorder) CaptureDeletion(path format.Path, content []byte) format.TxnID {
	r.TB.Helper()
	id := r.Begin("rm " + string(path))
	r.WriteUnrecorded(path, content)
	r.Unlink(path)
	r.End()
	return id
}
