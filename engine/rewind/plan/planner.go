package plan

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/namespace"
	"stet/engine/rewind/disk"
	"stet/platform"
)

// closeTimeout is how long a planner waits, in total, for a mount to learn that writers have closed their files.
const closeTimeout = 200 * time.Millisecond

// planner holds the state that is needed only while plan is built.
type planner struct {
	env        Environment
	options    Options
	plan       *Plan
	storePaths []format.Path

	// These abbreviate fields of env and plan.
	reader  *history.Reader
	history history.Summaries
	tree    *namespace.Tree
	disk    *disk.Cursor
	entries *entryTable

	// The selection of an undo.
	since, until       format.Timestamp // the time span of the entries to undo
	startTime          format.Timestamp // when the first selected transaction began
	endTime            format.Timestamp // of the last entry of the selected transactions
	priorUndoTime      format.Timestamp // when the first earlier undo of the selection began, or 0
	includesAgentState bool
	isWholeSessions    bool
	keptTxns           history.Summaries
	keptPaths          map[format.Path]bool // the cache of isKeptPath

	// The results of the replay.
	interferences  map[namespace.ID][]interference // by slot
	originSlots    map[namespace.ID]namespace.ID   // for each new name of a renamed file, its original slot
	slotEntries    []slotEntry
	appends        history.AppendIndex
	cancelledTxns  map[format.TxnID]bool              // later transactions whose renames cancel out
	originalKeys   map[namespace.ID]namespace.SlotKey // the recorded name of each directory that was renamed since
	recordedSlots  map[namespace.ID]namespace.ID      // the same for a directory that the selection had moved
	packedRefsDirs map[namespace.ID]bool              // the directories in which the selection changed packed-refs
	aliasedNodes   map[namespace.ID]bool              // hard links of an inode that has entries under several names
	renamedFiles   renamedFiles

	// The state of the conflict checks.
	rewrittenReflogs map[namespace.ID]bool // see acceptRewrittenReflog
	groups           map[namespace.ID]*atomicGroup
	repositories     []*repository
	repositoryByDir  map[namespace.ID]*repository  // the cache of findRepository
	blockedFiles     map[namespace.ID]namespace.ID // the inverse of Plan.Blockers
	ctimeMismatches  map[uint64]*ctimeMismatch     // by inode number
	listOpenFiles    func() []platform.FileUse
	closeTimeout     time.Duration // what remains of the constant
}

func newPlanner(ctx context.Context, env Environment, options Options) *planner {
	plan := newPlan(ctx, env, options)
	p := &planner{
		env:              env,
		options:          options,
		plan:             plan,
		reader:           plan.reader,
		history:          env.History,
		tree:             plan.Tree,
		disk:             plan.Disk,
		entries:          plan.entries,
		appends:          history.AppendIndex{},
		interferences:    map[namespace.ID][]interference{},
		originSlots:      map[namespace.ID]namespace.ID{},
		originalKeys:     map[namespace.ID]namespace.SlotKey{},
		recordedSlots:    map[namespace.ID]namespace.ID{},
		packedRefsDirs:   map[namespace.ID]bool{},
		aliasedNodes:     map[namespace.ID]bool{},
		renamedFiles:     renamedFiles{origins: map[namespace.ID]fileOrigin{}, vacated: map[format.Path]namespace.ID{}},
		rewrittenReflogs: map[namespace.ID]bool{},
		groups:           map[namespace.ID]*atomicGroup{},
		repositoryByDir:  map[namespace.ID]*repository{namespace.Outside: nil, namespace.None: nil},
		blockedFiles:     map[namespace.ID]namespace.ID{},
		ctimeMismatches:  map[uint64]*ctimeMismatch{},
		listOpenFiles:    sync.OnceValue(func() []platform.FileUse { return platform.ListFileUses("/") }),
		closeTimeout:     closeTimeout,
	}
	for _, dir := range env.Workspace.StoreDirs() {
		p.storePaths = append(p.storePaths, format.PathOf(p.disk.Tree.Root, dir))
	}
	return p
}

// finishPlan runs the last steps, which undo and restore share, and returns the plan.
func (p *planner) finishPlan() *Plan {
	p.planMtimes()
	if p.plan.Err() == nil {
		p.plan.Report.Changes = slices.Grow(p.plan.Report.Changes, min(p.plan.maxListed, int(p.tree.Count)))
		p.plan.listed = p.plan.listChanges()
	}
	return p.plan
}

// UndoSelection is the entries to undo.
type UndoSelection struct {
	Txns               history.Summaries // at least one
	Since              format.Timestamp  // earlier entries are not undone
	IncludesAgentState bool
	// IsWholeSessions extends the selection to all that the sessions of Txns did from Since on, recorded or not.
	IsWholeSessions bool
	// KeptTxns are the transactions of the turns that the undo must keep. A created directory stays for their files.
	KeptTxns history.Summaries
}

// BuildUndo plans to return every path that selection changed to its earlier state. A path that cannot be reverted
// is a problem in the plan's report. The caller checks [Plan.Err] and closes the plan.
func BuildUndo(ctx context.Context, env Environment, options Options, selection UndoSelection) *Plan {
	p := newPlanner(ctx, env, options)
	p.since, p.includesAgentState = selection.Since, selection.IncludesAgentState
	p.isWholeSessions, p.keptTxns = selection.IsWholeSessions, selection.KeptTxns

	p.replay(p.assignRoles(selection.Txns))
	p.reportReadErrors()
	p.dropStaleRenames()
	p.locateRenamedFiles()

	p.findHardLinks(false)
	p.findGroups()
	p.ignoreRewrittenConfigs()
	p.acceptGarbageCollection()
	p.pairTrashInfoFiles()

	p.planMerges()
	p.checkSources()
	p.checkDestinations()
	p.skipDenied()
	p.checkGroups()
	p.propagateSkips()
	p.checkDirectoryRemovals()
	p.propagateSkips()
	p.removeEmptiedDirectories()
	p.reportGroups()
	p.plan.CompletedTxns = p.listCompletedTxns(selection.Txns)
	return p.finishPlan()
}

// skipDenied skips every planned change that the sandbox denies.
func (p *planner) skipDenied() {
	if p.plan.sandbox == nil {
		return
	}
	for id, node := range p.tree.All() {
		if !node.Will(namespace.AnyAction) {
			continue
		}
		if err := p.checkNodeAccess(id); err != nil {
			p.skip(id, ReasonDenied, err.Error())
		}
	}
}

func (p *planner) checkNodeAccess(id namespace.ID) error {
	node := p.tree.Node(id)
	if node.Has(namespace.Directory) && !node.Has(namespace.Remove|namespace.Move|namespace.Recreate) {
		return p.plan.CheckAccess(Sandbox.CheckModify, p.tree.CurrentPath(id))
	}
	err := p.plan.CheckAccess(Sandbox.CheckReplace, p.tree.CurrentPath(id))
	if node.Has(namespace.Move | namespace.Recreate) {
		err = cmp.Or(err, p.plan.CheckAccess(Sandbox.CheckReplace, p.tree.OriginalPath(id)))
	}
	if source := p.plan.livePaths[id]; source != "" {
		err = cmp.Or(err, p.plan.CheckAccess(Sandbox.CheckRead, source))
	}
	return err
}
