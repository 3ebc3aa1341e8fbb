package execute

import (
	"context"
	"sync"

	"stet/engine/journal"
	"stet/engine/maintenance"
	"stet/engine/namespace"
	"stet/engine/rewind/disk"
	"stet/engine/rewind/plan"
	"stet/engine/store"
	"stet/platform"
)

// Environment is where a plan is executed.
type Environment struct {
	Writer      *journal.Writer
	Maintenance *maintenance.Scheduler // of Writer
	Process     *platform.Process      // the requester, which the entries name; may be nil
	Progress    func(store.Progress)
}

// executor holds the state of one execution.
type executor struct {
	ctx  context.Context //nolint:containedctx // An executor lasts for one call.
	env  Environment
	txn  *journal.Txn
	plan *plan.Plan
	tree *namespace.Tree // plan.Tree
	disk *disk.Cursor    // plan.Disk

	// directoryMutex is held to create a directory or make it writable, and guards deferredModes.
	directoryMutex sync.Mutex
	deferredModes  map[namespace.ID]*deferredMode
}

// Apply executes p, and records the changes in txn. An action that fails is skipped and added to p's report.
// The error is that of [plan.Plan.Err].
func Apply(ctx context.Context, env Environment, txn *journal.Txn, p *plan.Plan) error {
	e := &executor{
		ctx: ctx, env: env, txn: txn, plan: p, tree: p.Tree, disk: p.Disk,
		deferredModes: map[namespace.ID]*deferredMode{},
	}
	return e.applyPlan()
}
