package apply

import (
	"context"
	"errors"
	"fmt"
	"os"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/store"
	"stet/fs/client"
	"stet/fs/desktoptrash"
	"stet/fs/lease"
	"stet/fs/sandbox"
	"stet/fs/workspace"
)

var (
	errDeniedPath = errors.New("nothing was changed: a path is denied; leave it out")
	errRecentPath = errors.New("nothing was changed: something was modified in the last five minutes, " +
		"and may be in use; add --allow-recent if it should go")
)

// Options holds the parameters of [Plan.Apply].
type Options struct {
	Reason, Owner string
	AllowRecent   bool
	Trash         bool // move the targets to the desktop's trash instead of the store
	DryRun        bool // Authorize logs no refusal
}

// Result counts what was removed. Txn is empty if no transaction was begun.
type Result struct {
	Txn         format.TxnID
	Files       int // everything except directories
	Directories int
	Bytes       int64
}

// Authorize returns an error, and logs a refusal, if the plan must not be applied.
func (p *Plan) Authorize(ctx context.Context, location *workspace.Location, options Options) error {
	err := lease.Check(location, options.Owner)
	if err == nil {
		err = p.checkOtherLeases(ctx, options)
	}
	switch {
	case p.hasSandboxDenial:
		err = fmt.Errorf("nothing was changed: %w to a path", sandbox.ErrDenied)
	case p.DeniedCount > 0:
		err = errDeniedPath
	case err == nil && p.RecentCount > 0 && !options.AllowRecent:
		err = errRecentPath
	}
	if err != nil && !options.DryRun {
		p.logRefusal(ctx, location, options, err)
	}
	return err
}

func (p *Plan) logRefusal(ctx context.Context, location *workspace.Location, options Options, cause error) {
	if err := location.Register(); err != nil {
		return
	}
	event := store.Event{
		Kind: history.EventRefusal, Owner: format.Text(options.Owner), Paths: p.listPaths(), Bytes: p.Bytes,
		Reason: format.Text("apply (" + options.Reason + "): " + cause.Error()),
	}
	_ = client.WriteStateFiles(ctx, location, nil, event)
}

// checkOtherLeases fails if another owner holds the lease of another workspace that a target affects. The refusal
// is also logged in that workspace.
func (p *Plan) checkOtherLeases(ctx context.Context, options Options) error {
	isChecked := map[*workspace.Location]bool{}
	for _, target := range p.Targets {
		for _, other := range target.otherLocations {
			if isChecked[other] {
				continue
			}
			isChecked[other] = true
			err := lease.Check(other, options.Owner)
			if err != nil && !options.DryRun {
				err = lease.Authorize(ctx, other, options.Owner, "apply ("+options.Reason+")")
			}
			if err != nil {
				return fmt.Errorf("nothing was changed: in %s, %w", other.Root, err)
			}
		}
	}
	return nil
}

// Apply authorizes the plan and executes it as one transaction. The result is valid even with an error.
func (p *Plan) Apply(
	ctx context.Context, location *workspace.Location, options Options, progress func(store.Progress),
) (Result, error) {
	if err := p.Authorize(ctx, location, options); err != nil {
		return Result{}, err
	}
	if err := location.Register(); err != nil {
		return Result{}, err
	}
	request := applyRequest{Options: options, Paths: p.listPaths(), Items: p.Items}
	request.Hostname, _ = os.Hostname()
	if options.Trash {
		var err error
		request.Desktop, err = desktoptrash.DetectDesktop()
		if err != nil {
			return Result{}, err
		}
	}
	return client.Call(ctx, location, applyOp, request, progress)
}
