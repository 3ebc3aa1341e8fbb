package apply

import (
	"context"
	"errors"
	"fmt"

	"stet/engine/format"
	"stet/engine/journal"
	"stet/engine/store"
	"stet/fs/desktoptrash"
	"stet/fs/server"
	"stet/platform"
)

// Handlers are the operations that a server needs for this package.
var Handlers = []server.Handler{applyOp}

var applyOp = server.NewExclusiveOperation("apply", handleApply)

type applyRequest struct {
	Options  Options
	Paths    []format.Path
	Items    int
	Hostname string
	Desktop  desktoptrash.Desktop
}

// executor executes one applyRequest. It may run in the server, so it accesses files only through the writer's tree.
type executor struct {
	host    *server.Host
	request applyRequest
	txn     *journal.Txn
	result  Result
}

func handleApply(ctx context.Context, host *server.Host, request applyRequest) (Result, error) {
	if host.Writer.Tree == nil {
		return Result{}, fmt.Errorf("apply: workspace %s no longer exists; run this from a directory that exists",
			host.Writer.Workspace.Path())
	}
	txn, err := host.Writer.Begin(format.Header{
		Kind: format.TxnApply, Session: host.Session, InRun: host.InRun, Host: format.Text(request.Hostname),
		Turn: host.FindTurn(), Tool: host.Tool,
		Reason: format.Text(request.Options.Reason), Owner: format.Text(request.Options.Owner),
	})
	if err != nil {
		return Result{}, err
	}
	e := executor{host: host, request: request, txn: txn, result: Result{Txn: txn.ID}}
	for _, path := range request.Paths {
		err = e.removeTarget(ctx, path)
		if err != nil {
			e.recordFailure(path, err)
			break
		}
	}
	txn.Close()
	host.Invalidate(request.Paths)
	return e.result, errors.Join(err, e.verifyCaptures(ctx))
}

func (e *executor) removeTarget(ctx context.Context, path format.Path) error {
	if err := e.host.CheckReplace(path); err != nil {
		return fmt.Errorf("remove %s: %w", path, err)
	}
	target, err := e.host.Writer.Tree.Open(path)
	if err != nil {
		return fmt.Errorf("open %s: %w", path, err)
	}
	defer target.Dir.Close()
	target.Name = target.Dir.ResolveNameCase(target.Name)
	if target.Name != path.Base() {
		target.Path = path.Parent().Join(target.Name)
	}
	if e.request.Options.Trash {
		return e.trashTarget(ctx, target)
	}
	return walkTree(ctx, target, e.ensureWritable, e.removeFile)
}

// ensureWritable makes a read-only directory writable, so that its children can be removed.
func (e *executor) ensureWritable(file store.PathAt, stat *platform.Stat) error {
	if stat.Kind() != platform.KindDir || file.Dir.CheckWritable(file.Name) == nil {
		return nil
	}
	before, err := store.Describe(file, stat)
	if err == nil {
		err = e.txn.RecordAction(format.Entry{Op: format.OpChmod, Before: before}, e.host.Process, file, func() error {
			return file.Dir.Chmod(file.Name, stat.Mode&platform.ModePerm|0o700)
		})
	}
	if err != nil {
		return fmt.Errorf("make %s writable: %w", file.Path, err)
	}
	return nil
}

func (e *executor) removeFile(file store.PathAt, stat *platform.Stat) error {
	op := format.OpUnlink
	if stat.Kind() == platform.KindDir {
		op = format.OpRmdir
	}
	if err := e.txn.Remove(format.Entry{Op: op}, e.host.Process, file, stat); err != nil {
		return fmt.Errorf("remove %s: %w", file.Path, err)
	}
	e.countFile(stat)
	return nil
}

// countFile adds a file to e.result, and reports progress.
func (e *executor) countFile(stat *platform.Stat) {
	if stat.Kind() == platform.KindDir {
		e.result.Directories++
	} else {
		e.result.Files++
		e.result.Bytes += format.StateOf(stat).Size
	}
	doneCount := min(e.result.Files+e.result.Directories, e.request.Items)
	e.host.Progress(store.Progress{Task: "removing", Done: int64(doneCount), Total: int64(e.request.Items)})
}

func (e *executor) recordFailure(path format.Path, cause error) {
	refusal := &format.Refusal{Action: "apply", Rule: format.Text("apply failed: " + cause.Error())}
	intent, err := e.txn.Record(format.Entry{Op: format.OpRefused, Path: path, Refusal: refusal}, e.host.Process)
	if err == nil {
		intent.Commit(nil)
	}
}

// verifyCaptures hashes and syncs the captured files, and reads each back from the store.
func (e *executor) verifyCaptures(ctx context.Context) error {
	writer := e.host.Writer
	finalizeErr := e.host.Maintenance.Finalize(ctx, e.host.Progress)
	if err := errors.Join(finalizeErr, writer.Sync()); err != nil {
		return err
	}
	manifest, err := writer.Workspace.OpenManifest(e.result.Txn)
	if err != nil {
		return err
	}
	defer manifest.Close()
	totalCount := int64(e.result.Files + e.result.Directories)
	for entry := range manifest.Entries() {
		if entry.Method == "" {
			continue
		}
		content, err := writer.Workspace.OpenContent(entry)
		if err == nil {
			_, err = content.Verify()
			content.Close()
		}
		if err := errors.Join(err, ctx.Err()); err != nil {
			return fmt.Errorf("verify the stored copy of %s: %w", entry.Path, err)
		}
		e.host.Progress(store.Progress{Task: "checking", Done: int64(entry.Seq), Total: totalCount})
	}
	return errors.Join(manifest.Problems...)
}
