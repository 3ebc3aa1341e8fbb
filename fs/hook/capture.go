package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"stet/engine/format"
	"stet/engine/journal"
	"stet/fs/client"
	"stet/fs/intercept"
	"stet/fs/server"
	"stet/fs/workspace"
	"stet/policy"
)

// captureTarget is a file to capture before a command destroys it. Its paths are canonical.
type captureTarget struct {
	Op         format.Op
	Path, From string // From is the file that a move replaces it with, if that exists yet
}

type captureRequest struct {
	Command string           // an agent's shell command
	Args    []string         // or stet's own command line
	Session format.SessionID // replaces the host's, unless it is empty
	Turn    format.TurnID
	Tool    format.Text
	Rules   *policy.Rules
	Entries []format.Entry
}

func captureBeforeCommand(
	ctx context.Context, location *workspace.Location, request captureRequest, targets []captureTarget,
) ([]format.ObjectID, error) {
	rules, err := client.LoadRules(location)
	if err != nil {
		return nil, err
	}
	request.Rules = rules
	seen, isUnlinked := map[string]bool{}, map[string]bool{}
	for _, target := range targets {
		isUnlinked[target.Path] = isUnlinked[target.Path] || target.Op == format.OpUnlink
	}
	for _, target := range targets {
		entry := format.Entry{Op: target.Op, Path: location.Path(target.Path)}
		if target.From != "" && !seen[target.From] && !isUnlinked[target.From] {
			entry.From = location.Path(target.From)
		}
		if !seen[target.Path] {
			request.Entries = append(request.Entries, entry)
		}
		seen[target.Path] = true
	}
	if err := location.Register(); err != nil {
		return nil, err
	}
	return client.Call(ctx, location, captureOperation, request, nil)
}

var captureOperation = server.NewSharedOperation("hook-capture", handleCapture)

func handleCapture(_ context.Context, host *server.Host, request captureRequest) ([]format.ObjectID, error) {
	if host.Writer.Tree == nil {
		return nil, errors.New("capture before a command: the workspace directory does not exist")
	}
	speculation := intercept.BeginSpeculation(host.Writer, intercept.SpeculationSpec{
		Session: cmp.Or(request.Session, host.Session), InRun: host.InRun, Turn: request.Turn, Tool: request.Tool,
		Rules: request.Rules, Command: request.Command, Args: request.Args,
	})
	for _, entry := range request.Entries {
		// If one capture fails the command is denied, so every capture is dropped.
		if err := speculation.Add(entry.Op, entry.Path, entry.From); err != nil {
			speculation.End(false)
			return nil, fmt.Errorf("%s: %w", entry.Path, err)
		}
	}
	return speculation.End(true), nil
}

// confirmOperation records the state in which a command left the captured files, and returns those that it changed.
// The other captures remain, because the command may still be running in the background.
var confirmOperation = server.NewSharedOperation("hook-confirm", handleConfirm)

func handleConfirm(
	_ context.Context, host *server.Host, captured []format.ObjectID,
) (touched []format.ObjectID, err error) {
	if host.Writer.Tree == nil {
		return nil, nil
	}
	isConfirmed := map[format.TxnID]bool{}
	for _, id := range captured {
		if !isConfirmed[id.Txn] {
			isConfirmed[id.Txn] = true
			changed, confirmErr := confirmTransaction(host.Writer, id.Txn)
			touched, err = append(touched, changed...), errors.Join(err, confirmErr)
		}
	}
	return touched, err
}

func confirmTransaction(writer *journal.Writer, id format.TxnID) (touched []format.ObjectID, err error) {
	manifest, err := writer.Workspace.OpenManifest(id)
	if err != nil {
		return nil, err
	}
	defer manifest.Close()
	for entry := range manifest.Entries() {
		if now := writer.Tree.StatPath(entry.Path); entry.HasHappened(now) {
			err = errors.Join(err, writer.RecordOutcome(entry.Object(), now))
			touched = append(touched, entry.Object())
		}
	}
	return touched, err
}
