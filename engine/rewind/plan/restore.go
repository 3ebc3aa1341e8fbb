package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/namespace"
	"stet/engine/rewind/disk"
)

// RestoreSelection is the versions to restore. It has Txns, Paths, At or Versions.
type RestoreSelection struct {
	Txns     history.Summaries // elements of Environment.History; if nil, each path selects its own last loss
	Paths    []format.Path
	At       format.Timestamp
	Versions []CapturedVersion
	To       format.Path // the directory that replaces the workspace as the destination, if any
	// IncludesAgentState is true if an agent's own state is restored although no path names it.
	IncludesAgentState bool
}

// restorePlanner selects the versions of a restore.
type restorePlanner struct {
	planner            *planner
	selection          RestoreSelection
	usable             history.Summaries     // the history without the unfinished restores
	sources            map[format.TxnID]bool // the transactions that the selected versions come from
	removalsByTxn      map[format.TxnID]relatedRemovals
	renames            *history.RenameIndex
	isReplacing        map[namespace.ID]bool // the versions that replace an existing file without Options.Force
	removalLookupCount int                   // see findRelatedRemovals
	readCount          int64

	// These abbreviate fields of planner.
	reader  *history.Reader
	plan    *Plan
	tree    *namespace.Tree
	disk    *disk.Cursor
	entries *entryTable
}

// BuildRestore plans to restore the versions in selection, and removes nothing unless options.Force is set. A path
// that cannot be restored is a problem in the plan's report. The caller checks [Plan.Err] and closes the plan.
func BuildRestore(ctx context.Context, env Environment, options Options, selection RestoreSelection) (*Plan, error) {
	p := newPlanner(ctx, env, options)
	p.plan.isCopy = selection.To != ""
	unfinished := listUnfinishedRestores(env.History)
	usable := env.History.Filter(func(txn *history.Summary) bool {
		return !slices.Contains(unfinished, txn)
	})
	r := &restorePlanner{
		planner:       p,
		selection:     selection,
		usable:        usable,
		sources:       map[format.TxnID]bool{},
		removalsByTxn: map[format.TxnID]relatedRemovals{},
		isReplacing:   map[namespace.ID]bool{},
		renames:       p.reader.NewRenameIndex(usable),
		reader:        p.reader,
		plan:          p.plan,
		tree:          p.tree,
		disk:          p.disk,
		entries:       p.entries,
	}
	if err := r.selectVersions(); err != nil {
		return nil, errors.Join(err, p.plan.Close())
	}
	for _, txn := range slices.Backward(env.History) {
		if r.sources[txn.ID] {
			p.plan.Report.Sources = append(p.plan.Report.Sources, *txn)
		}
	}
	r.adoptUnfinished(unfinished)
	p.reportReadErrors()

	p.checkDestinationsReplacing(r.isReplacing)
	r.revertOtherLinks()
	p.skipDenied()
	r.checkJournals()
	p.checkDirectoryRemovals()
	p.propagateSkips()
	return p.finishPlan(), nil
}

// listUnfinishedRestores returns the restores in history that were interrupted after the last one that finished.
func listUnfinishedRestores(summaries history.Summaries) history.Summaries {
	restores := summaries.Filter(func(txn *history.Summary) bool { return txn.Kind == format.TxnRestore })
	if i := slices.IndexFunc(restores, func(txn *history.Summary) bool { return txn.Outcome != "" }); i >= 0 {
		return restores[:i]
	}
	return restores
}

func (r *restorePlanner) selectVersions() error {
	txns, paths, to := r.selection.Txns, r.selection.Paths, r.selection.To
	if to != "" {
		if stat, _ := r.disk.Stat(to); stat != nil && !disk.IsDirectory(stat) || !r.planner.isPermittedPath(to) {
			return fmt.Errorf("%s cannot take the files; name a directory outside the store with --to", to)
		}
	}
	if len(r.selection.Versions) > 0 {
		r.selectCapturedVersions(r.selection.Versions)
		return nil
	}
	if len(paths) == 0 && r.selection.At == 0 {
		if !r.selectLosses(txns, "") && r.plan.Report.Skipped == 0 {
			return fmt.Errorf(
				"nothing was destroyed there; `stet show %s` lists what was changed, and `stet undo` rewinds it",
				txns[0].ID)
		}
		return nil
	}
	if len(paths) == 0 {
		paths = []format.Path{"."}
	}
	for _, path := range paths {
		switch {
		case r.selection.At != 0:
			r.selectAtTime(path)
		case txns != nil:
			if !r.selectLosses(txns, path) {
				r.plan.AddProblem(path, ReasonMissing, "nothing was destroyed there by what you named")
			}
		default:
			if !r.selectLosses(r.findLastLoss(path), path) {
				r.plan.AddProblem(path, ReasonMissing, "the store has no version of it")
			}
		}
	}
	return nil
}

// CapturedVersion selects one version of one file for a restore.
type CapturedVersion struct {
	Path    format.Path // where to restore it
	Capture format.ObjectID
	// First is the entry with the state to restore. It differs from Capture if the file was appended to in between.
	First format.ObjectID
	// Replaces is nil, or a file at Path that may be replaced without Options.Force if it is unchanged.
	Replaces *format.State
}

// selectCapturedVersions selects each of versions, with the directories and journals that were removed with it.
func (r *restorePlanner) selectCapturedVersions(versions []CapturedVersion) {
	txns := map[format.TxnID]*history.Summary{}
	for _, txn := range r.usable {
		txns[txn.ID] = txn
	}
	for _, version := range versions {
		r.reportReading()
		change, trace, err := r.readCapturedVersion(version, txns[version.Capture.Txn])
		if err != nil {
			r.plan.AddProblem(version.Path, ReasonDamaged, err.Error())
			continue
		}
		r.selectChange(change, trace, version.Path)
		r.selectRelated(history.Summaries{change.Summary}, version.Path, change.Path)
		if version.Replaces == nil || r.selection.To != "" {
			continue
		}
		stat, _ := r.disk.Stat(version.Path)
		if current := format.StateOf(stat); current != nil && current.Kind == version.Replaces.Kind &&
			!version.Replaces.Differs(stat) && current.Mtime == version.Replaces.Mtime {
			r.isReplacing[r.getDestination(version.Path)] = true
		}
	}
	delete(r.isReplacing, namespace.None)
}

func (r *restorePlanner) readCapturedVersion(
	version CapturedVersion, txn *history.Summary,
) (change history.Change, trace fileTrace, _ error) {
	readEntry := func(id format.ObjectID) (*format.Entry, error) {
		entry, err := r.reader.ReadEntry(id.Txn, id.Seq)
		if err != nil {
			return nil, err
		}
		return entry, r.planner.validateEntry(entry)
	}
	capture, err := readEntry(version.Capture)
	if err != nil {
		return change, trace, err
	}
	if txn == nil || !capture.Op.IsDestructive() || !version.Path.IsValid() {
		return change, trace, errors.New("the request does not name a capture and a valid path")
	}
	if version.First != version.Capture {
		first, err := readEntry(version.First)
		if err != nil {
			return change, trace, err
		}
		r.planner.appends.Add(first)
		trace = r.extendTrace(trace, first)
	}
	return history.Change{Entry: capture, Summary: txn, QueryPath: version.Path}, trace, nil
}
