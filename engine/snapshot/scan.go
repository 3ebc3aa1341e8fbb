package snapshot

import (
	"context"
	"errors"
	"slices"
	"time"

	"stet/engine/format"
)

// scan is one call of [Scanner.Scan].
type scan struct {
	scanner *Scanner
	request *Request
	result  *Result
}

// run performs the steps of a scan, and reports whether ctx let it list every directory.
func (c *scan) run(ctx context.Context) (isFinished bool, err error) {
	s := c.scanner
	previous, next := s.index, s.index
	next.scanTime, next.txn = format.Now(), ""
	if c.request.Until.IsZero() {
		next.since, _ = s.writer.BeginScan()
	} else {
		next.scanTime = format.Timestamp(c.request.Until.UnixNano())
	}
	next.top, _ = c.buildTree(ctx)
	if ctx.Err() != nil {
		return false, nil //nolint:nilerr // The coverage reports an interruption.
	}
	changes := compareTrees(previous.top, next.top)
	copier := &copier{tree: s.writer.Tree, packs: s.packs, request: c.request}
	jobs := c.prepareCopies(copier, next.top, changes)
	defer func() { s.packs.blobs = nil }()
	isCopying := len(jobs) > 0
	if isCopying {
		s.beginCopying()
	}
	isChanged := false
	for isFirst := true; isFirst || len(jobs) > 0 && ctx.Err() == nil; isFirst = false {
		batch := jobs[:measureBatch(jobs)]
		jobs = jobs[len(batch):]
		if err := copier.runJobs(ctx, batch); err != nil {
			return false, err
		}
		s.mu.Lock()
		applyOutcomes(batch)
		s.mu.Unlock()
		if isFirst {
			if err := c.record(changes, &previous, &next); err != nil {
				return false, err
			}
		}
		isSaved, err := s.commit(next)
		if err != nil {
			return false, err
		}
		next, isChanged = s.index, isChanged || isSaved
	}
	c.result.CopiedBytes = copier.copiedBytes.Load()
	if isChanged {
		err = s.releaseContent(false)
	}
	err = errors.Join(err, s.writer.Flush())
	if isCopying && err == nil {
		s.endCopying()
	}
	return true, err
}

// buildTree returns the top directory of the live files, and a fingerprint of the listings that differ from the index.
func (c *scan) buildTree(ctx context.Context) (top *directory, fingerprint uint64) {
	s := c.scanner
	if s.writer.Tree == nil {
		return clearWorkspace(s.index.top), 0
	}
	scope := newScope(s.writer.Workspace, s.writer.Tree)
	start := time.Now()
	for isPartial := s.watch.prepareWalk(s.index.top, c.request); ; isPartial = false {
		treeWalker := &walker{
			ctx: ctx, scope: scope, filter: c.request.Filter, tracker: s.watch.tracker, isPartial: isPartial,
			deferral: deferral{until: c.request.Until, includesNames: c.request.DefersNames},
		}
		top = treeWalker.walkRoots(scope.listRoots(c.listExtraPaths()), s.index.top)
		if !isPartial && ctx.Err() == nil && !treeWalker.deferral.isActive() {
			s.watch.fullWalkTime = start
		}
		// A new hard link changes its file under every other name, with no event in those directories.
		if !isPartial || !treeWalker.hasNewLink.Load() {
			return top, treeWalker.fingerprint.Load()
		}
	}
}

// clearWorkspace returns a copy of the top directory old in which the workspace is empty.
func clearWorkspace(old *directory) *directory {
	top := &directory{nodes: slices.Clone(old.list())}
	if root := top.find("."); root != nil && len(root.dir.list()) > 0 {
		root.dir, root.isRacy = &directory{hasChanges: true}, true
		top.hasChanges = true
	}
	return top
}

func (c *scan) listExtraPaths() []format.Path {
	paths := c.request.ExtraPaths
	if paths == nil {
		roots := c.scanner.index.top.list()
		for index := range roots {
			paths = append(paths, format.Path(roots[index].name))
		}
	}
	return paths
}

// prepareCopies returns the jobs for the tree at top, and gives copier its budget and its total.
func (c *scan) prepareCopies(copier *copier, top *directory, changes *comparison) []*copyJob {
	s := c.scanner
	if !top.hasChanges || s.writer.Tree == nil {
		return nil
	}
	availableBytes := s.getAvailableBytes(s.packs.getWriteRoot())
	jobs := listCopyJobs(top, changes, c.request, availableBytes)
	copier.availableBytes.Store(availableBytes)
	copier.progress.Task = "copying"
	for _, job := range jobs {
		copier.progress.Total += job.at.stat.Size
	}
	if len(jobs) > 0 {
		s.packs.indexBlobs(s.index.top, jobs)
	}
	return jobs
}

// record writes the entries for changes, makes them durable and sets next.txn.
func (c *scan) record(changes *comparison, previous, next *index) error {
	if c.request.SkipRecording || len(changes.kept)+len(changes.removed) == 0 {
		return nil
	}
	s := c.scanner
	output := &entryWriter{
		writer: s.writer, request: c.request, result: c.result, reader: packReader{packs: s.packs}, newTop: next.top,
		previousScanTime: previous.scanTime,
	}
	differences := &recorder{comparison: changes, known: readKnownChanges(s.writer, previous), output: output}
	err := differences.recordDifferences()
	next.txn = c.result.Txn
	return errors.Join(err, output.finish())
}
