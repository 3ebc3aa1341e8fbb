package plan

import (
	"cmp"
	"context"
	"errors"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/namespace"
	"stet/engine/rewind/disk"
	"stet/engine/rewind/permission"
	"stet/engine/store"
	"stet/platform"
)

// Options are the settings that undo and restore share.
type Options struct {
	Force            bool
	DryRun           bool
	Owner            format.Text // the requester, for the audit log
	MaxListedChanges int         // the maximum length of Report.Changes
	// PreserveTimes gives a file whose content is replaced its recorded mtime instead of the current time.
	PreserveTimes bool
	// Granted holds the original modes of the directories that the caller has temporarily made accessible.
	Granted permission.Modes
}

// Environment is what a plan is built from.
type Environment struct {
	Workspace *store.Workspace
	Tree      *store.Tree       // nil if the workspace's directory does not exist
	History   history.Summaries // at least the transactions that affect the plan
	Process   *platform.Process // the requester, whose open files are no conflict; may be nil
	Sandbox   Sandbox           // nil if the requester has none
	Progress  func(store.Progress)
}

var errInterrupted = errors.New("interrupted; run the same command again to finish")

// Plan holds the action for each file of an undo or a restore. An executor updates Tree as it moves files, and skips
// the actions that fail. Except for OpenContent, Verify and CheckAccess, a plan is not safe for concurrent use.
type Plan struct {
	Tree   *namespace.Tree
	Disk   *disk.Cursor
	Grants *permission.Grants
	Report Report
	// Blockers maps a file to the one that must leave its destination first.
	Blockers map[namespace.ID]namespace.ID
	// TrashPairs maps an item in a desktop's trash to its info file, and the reverse.
	TrashPairs map[namespace.ID]namespace.ID
	// IsRetryable is true if repeating the command may make more changes.
	IsRetryable bool
	// CompletedTxns are the transactions that an undo with problems reverts entirely, unless its execution adds one.
	CompletedTxns []format.TxnID

	ctx       context.Context //nolint:containedctx // A plan lasts for one call.
	workspace *store.Workspace
	sandbox   Sandbox
	reader    *history.Reader
	entries   *entryTable
	mtimes    *mtimeIndex
	isResumed bool // the plan completes an interrupted command
	isCopy    bool // the plan restores into another directory
	maxListed int
	listed    []namespace.ID // the file of each element of Report.Changes

	// These complete a file's version where its first entry does not describe it.
	contentRefs   map[namespace.ID]namespace.EntryRef
	livePaths     map[namespace.ID]format.Path
	inlineContent map[namespace.ID][]byte
	merges        map[namespace.ID]mergeSource
	states        map[namespace.ID]*format.State
	inodes        map[platform.FileID]*InodeHistory
}

func newPlan(ctx context.Context, env Environment, options Options) *Plan {
	reader := history.NewCachingReader(env.Workspace)
	p := &Plan{
		Tree:          namespace.NewTree(),
		Grants:        permission.NewGrants(options.Granted),
		Report:        Report{Counts: map[Action]int{}},
		Blockers:      map[namespace.ID]namespace.ID{},
		TrashPairs:    map[namespace.ID]namespace.ID{},
		ctx:           ctx,
		workspace:     env.Workspace,
		sandbox:       env.Sandbox,
		reader:        reader,
		entries:       newEntryTable(reader),
		maxListed:     options.MaxListedChanges,
		contentRefs:   map[namespace.ID]namespace.EntryRef{},
		livePaths:     map[namespace.ID]format.Path{},
		inlineContent: map[namespace.ID][]byte{},
		merges:        map[namespace.ID]mergeSource{},
		states:        map[namespace.ID]*format.State{},
		inodes:        map[platform.FileID]*InodeHistory{},
	}
	p.mtimes = newMtimeIndex(p.entries, env.History)
	p.Disk = &disk.Cursor{
		Tree:            cmp.Or(env.Tree, &store.Tree{Root: env.Workspace.Path()}),
		IsWorkspaceGone: env.Tree == nil,
		Grants:          p.Grants,
		MayGrant:        func(path format.Path) bool { return p.CheckAccess(Sandbox.CheckModify, path) == nil },
	}
	return p
}

// Close closes the plan's files, and revokes its temporary directory permissions.
func (p *Plan) Close() error {
	p.reader.Close()
	p.Disk.Close()
	return p.Grants.Revoke()
}

// Err returns the error that stops planning and execution: a cancelled context, or a manifest that became unreadable.
func (p *Plan) Err() error {
	if p.ctx.Err() != nil {
		return errInterrupted
	}
	return p.entries.err
}

// IsResumed reports whether the plan completes an interrupted command.
func (p *Plan) IsResumed() bool { return p.isResumed }

// AddProblem reports that path was not reverted, for reason.
func (p *Plan) AddProblem(path format.Path, reason Reason, detail string) {
	p.IsRetryable = p.IsRetryable || reason.isRetryable()
	p.Report.Skipped++
	if len(p.Report.Problems) < maxProblems {
		p.Report.Problems = append(p.Report.Problems, Problem{path, reason, detail})
	}
}

// CheckAccess applies check, a method of the requester's sandbox, to path. Without a sandbox it succeeds.
func (p *Plan) CheckAccess(check func(Sandbox, string) error, path format.Path) error {
	if p.sandbox == nil {
		return nil
	}
	return check(p.sandbox, p.Disk.Tree.Abs(path))
}

// GetFinalReport returns the report, without the changes that were skipped during execution. It reuses the
// memory of p.Report.Changes, so it is the last use of that.
func (p *Plan) GetFinalReport() *Report {
	report := p.Report
	report.Changes, report.Counts = p.Report.Changes[:0], map[Action]int{}
	for i, id := range p.listed {
		if !p.Tree.Node(id).Has(namespace.Skipped) {
			report.Changes = append(report.Changes, p.Report.Changes[i])
		}
	}
	for id := range p.Tree.Count {
		if action := p.getAction(id); action != "" {
			report.Counts[action]++
		}
	}
	report.ReleasedGrants = p.Grants.Released()
	return &report
}

// Sandbox limits a restore or an undo to what the requesting process could do itself.
// Its methods take absolute paths, and must be safe for concurrent use.
type Sandbox interface {
	CheckRead(path string) error
	CheckModify(path string) error  // change the metadata of an existing file
	CheckReplace(path string) error // create, remove or rename
}
