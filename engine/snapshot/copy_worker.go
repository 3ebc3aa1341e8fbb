package snapshot

import (
	"context"
	"crypto/sha256"
	"errors"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
	"stet/platform/failpoint"
)

// maxCopyAttempts is how often a file that keeps changing is read in one scan.
const maxCopyAttempts = 3

// gapError reports that a file is not copied, for a reason that does not end the scan.
type gapError struct{ reason Reason }

func (e gapError) Error() string { return e.reason.Explain() }

var errVanished = errors.New("the file was removed or replaced during the scan")

// copyWorker runs jobs in one goroutine.
type copyWorker struct {
	ctx    context.Context //nolint:containedctx // A worker lasts for one call.
	copier *copier
	output packWriter
	buffer []byte

	dir     platform.Dir
	dirPath format.Path // empty unless dir is open
	// uncheckedBytes is how much may be packed before the free space is checked again.
	uncheckedBytes int64
}

func (w *copyWorker) closeDirectory() {
	if w.dirPath != "" {
		w.dir.Close()
		w.dirPath = ""
	}
}

func (w *copyWorker) openFile(at location) (platform.File, error) {
	dirPath, name := at.parentPath, at.name
	if dirPath == "" {
		dirPath, name = at.getPath().Parent(), at.getPath().Base()
	}
	if dirPath != w.dirPath {
		w.closeDirectory()
		dir, err := w.copier.tree.OpenDir(dirPath)
		if err != nil {
			return platform.File{}, err
		}
		w.dir, w.dirPath = dir, dirPath
	}
	return w.dir.OpenReadOnly(name)
}

// runJob sets the outcome of job, unless it fails.
func (w *copyWorker) runJob(job *copyJob) error {
	outcome := &node{name: job.at.name, stat: job.at.stat}
	err := w.copyFile(job, outcome)
	gap, isGap := errors.AsType[gapError](err)
	switch {
	case err == nil:
	case !isGap && !errors.Is(err, errVanished):
		return err
	case job.at.isCaptured:
		return nil // a racy file keeps its earlier copy
	case isGap:
		outcome.dropContent(gap.reason)
	case !job.affectsEntries:
		return nil // it stays a gap, and the next scan reports its loss
	case job.origin != nil:
		// The next scan records what became of the old version.
		outcome.retain(job.origin, ReasonChanging)
		outcome.name = job.at.name
	default:
		outcome.dropContent(ReasonExcluded) // it came and went within one scan, so its removal is no loss
	}
	job.outcome = outcome
	return nil
}

// copyFile stores the file of job, and describes the stored version in outcome.
func (w *copyWorker) copyFile(job *copyJob, outcome *node) error {
	mayBeStored := job.origin != nil && job.origin.hasContent() && job.origin.stat.Size == outcome.stat.Size
	if !mayBeStored && getStoredSize(&outcome.stat) > max(w.copier.availableBytes.Load(), 0) {
		return gapError{reason: ReasonBudget}
	}
	file, err := w.openFile(job.at)
	if isNotFound(err) {
		return errVanished
	}
	if err != nil {
		return gapError{reason: ReasonUnreadable}
	}
	defer func() { _ = file.Close() }()
	for attempt := range maxCopyAttempts {
		outcome.isRacy = !waitForClockTick(&outcome.stat)
		source := &copySource{file: file, stat: outcome.stat, mayBeStored: mayBeStored}
		if attempt > 0 {
			source.refreshStat()
			outcome.isRacy = outcome.isRacy || !isSameVersion(&outcome.stat, &source.stat)
			outcome.stat = source.stat
		}
		state, xattrErr := format.DescribeFile(file, &source.stat)
		outcome.details = extractDetails(state)
		if outcome.stat.Size < largeFileSize {
			outcome.content, err = w.copySmallFile(source)
		} else {
			outcome.content, err = w.copyLargeFile(source)
		}
		if !errors.Is(err, errModified) {
			outcome.isCaptured = err == nil
			outcome.isRacy = outcome.isRacy || xattrErr != nil
			return err
		}
		outcome.stat = source.current
	}
	return gapError{reason: ReasonChanging}
}

// getStoredSize returns the bytes that a copy of the file takes.
func getStoredSize(stat *platform.Stat) int64 {
	if stat.Size < largeFileSize {
		return stat.Size
	}
	return min(stat.Size, store.AllocatedSize(stat))
}

func (w *copyWorker) copySmallFile(source *copySource) (blob, error) {
	if w.buffer == nil {
		w.buffer = make([]byte, largeFileSize)
	}
	size := source.stat.Size
	readCount, readErr := source.file.ReadAt(w.buffer[:size], 0)
	sum := sha256.Sum256(w.buffer[:readCount])
	if err := source.checkUnmodified(w.ctx, sum); err != nil || size == 0 {
		return blob{}, err
	}
	if readErr != nil {
		return blob{}, gapError{reason: ReasonUnreadable}
	}
	if stored, exists := w.copier.packs.findBlob(sum); exists {
		return stored, nil
	}
	if w.uncheckedBytes < size {
		if w.copier.packs.getWriteRoot().CheckFreeSpace(maxWorkers*packBufferSize) != nil {
			return blob{}, gapError{reason: ReasonDiskSpace}
		}
		w.uncheckedBytes = packBufferSize
	}
	if !w.copier.reserveBudget(size) {
		return blob{}, gapError{reason: ReasonBudget}
	}
	w.uncheckedBytes -= size
	w.copier.copiedBytes.Add(size)
	return w.output.add(w.buffer[:size], sum)
}

func (w *copyWorker) copyLargeFile(source *copySource) (blob, error) {
	packs, storedSize := w.copier.packs, getStoredSize(&source.stat)
	if source.mayBeStored {
		sum, err := hashReader(source.newReader(w.ctx, source.file))
		if err != nil {
			return blob{}, err
		}
		if stored, exists := packs.findBlob(sum); exists {
			return stored, source.checkUnmodified(w.ctx, sum)
		}
	}
	id, at, err := packs.allocateName()
	if err != nil {
		return blob{}, err
	}
	if !w.copier.reserveBudget(storedSize) {
		return blob{}, gapError{reason: ReasonBudget}
	}
	stored := blob{pack: id, size: source.stat.Size}
	stored.digest, err = w.writeLargePack(source, at)
	if err == nil {
		stored = packs.addBlob(stored)
	}
	if err != nil || stored.pack != id {
		w.copier.availableBytes.Add(storedSize)
		_ = at.Dir.Unlink(at.Name) // otherwise it is released as an orphan
		return stored, err
	}
	w.copier.copiedBytes.Add(storedSize)
	return stored, packs.register(id)
}

// writeLargePack copies source to the new pack at, and returns the digest of the copy.
func (w *copyWorker) writeLargePack(source *copySource, at store.PathAt) (sum digest, err error) {
	err = failpoint.Run(stepWritePack, func() error {
		if source.file.CloneTo(at.Dir, at.Name, source.stat.Size) {
			sum, err = source.hashClone(w.ctx, at)
			return err
		}
		root, storedSize := w.copier.packs.getWriteRoot(), getStoredSize(&source.stat)
		root.AddReservedBytes(storedSize)
		defer root.AddReservedBytes(-storedSize)
		if floorErr := root.CheckFloor(storedSize); floorErr != nil {
			return floorErr
		}
		sum, err = source.writeCopy(w.ctx, at)
		return err
	})
	if platform.IsDiskFull(err) {
		return sum, gapError{reason: ReasonDiskSpace}
	}
	if err != nil {
		return sum, err
	}
	return sum, source.checkUnmodified(w.ctx, sum)
}
