package maintenance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/journal"
	"stet/engine/store"
	"stet/platform"
	"stet/platform/failpoint"
)

// A throttled task works for timeSlice and then sleeps for throttleDelay, which is 4% of one CPU.
const (
	timeSlice     = 10 * time.Millisecond
	throttleDelay = 240 * time.Millisecond
)

// batchSize is the number of records in one manifest write, and of replacements in one sync.
const batchSize = 4096

// The names of the I/O steps at which tests inject faults.
const (
	stepStage       failpoint.Name = "maintenance.stage"
	stepReplace     failpoint.Name = "maintenance.replace"
	stepMoveBack    failpoint.Name = "maintenance.move-back"
	stepScrubCopy   failpoint.Name = "maintenance.scrub-copy"
	stepScrubRename failpoint.Name = "maintenance.scrub-rename"
)

// errPreempted aborts a task, which is repeated later.
var errPreempted = errors.New("preempted by a maintenance task of higher priority")

// task is one run of maintenance. It holds Scheduler.lock, and with it the exclusive right to replace and remove
// objects.
type task struct {
	ctx       context.Context //nolint:containedctx // A task lasts for one call.
	scheduler *Scheduler
	writer    *journal.Writer
	workspace *store.Workspace
	reader    *history.Reader
	remover   *store.ObjectRemover

	priority         priority
	sliceStart       time.Time
	unthrottledUntil time.Time // before it, the task is neither throttled nor preempted
	countProgress    func()    // called once for each entry

	// drainedPaths has, for each staged file with several links, the path of its copy in the primary root.
	drainedPaths map[platform.FileID]format.Path
}

// startTask waits for s.lock. The caller must call finish.
func (s *Scheduler) startTask(ctx context.Context, p priority) (*task, error) {
	s.lock.acquire(p)
	if s.Writer.IsClosed() {
		s.lock.release()
		return nil, fmt.Errorf("start maintenance of %s: %w", s.workspace.Dir(), os.ErrClosed)
	}
	return &task{
		ctx: ctx, scheduler: s, writer: s.Writer, workspace: s.workspace, reader: s.reader,
		remover:  store.NewObjectRemover(s.Writer.Roots, s.Writer.Stats),
		priority: p, sliceStart: time.Now(), countProgress: func() {},
		drainedPaths: map[platform.FileID]format.Path{},
	}, nil
}

func (t *task) finish() {
	t.remover.CloseHashIndexes()
	t.scheduler.lock.release()
}

// setProgress makes countProgress advance progress and pass it to report, unless report is nil.
func (t *task) setProgress(progress store.Progress, report func(store.Progress)) {
	if report == nil {
		return
	}
	t.countProgress = func() {
		progress.Done++
		report(progress)
	}
}

// throttle is called between small units of work. After each time slice it sleeps if the machine is in use. It
// returns an error if the task is preempted or cancelled.
func (t *task) throttle() error {
	if time.Now().Before(t.unthrottledUntil) {
		return t.ctx.Err()
	}
	if t.priority == priorityForeground || time.Since(t.sliceStart) <= timeSlice {
		return t.checkAborted()
	}
	defer func() { t.sliceStart = time.Now() }()
	wasActive := t.scheduler.isActive.Swap(false)
	// A compiler, or a read from the page cache, loads the CPUs without sending calls.
	shouldSleep := wasActive || t.priority == priorityBackground && t.scheduler.isCPUSaturated()
	for slept := time.Duration(0); shouldSleep && slept < throttleDelay; slept += timeSlice {
		if err := t.checkAborted(); err != nil {
			return err
		}
		time.Sleep(timeSlice)
	}
	return t.checkAborted()
}

func (t *task) checkAborted() error {
	if t.scheduler.lock.hasWaiterAbove(t.priority) {
		return errPreempted
	}
	return t.ctx.Err()
}

// isAborted reports whether err ends the task, rather than only the current unit of work.
func (t *task) isAborted(err error) bool {
	return err != nil && (errors.Is(err, errPreempted) || t.ctx.Err() != nil)
}

// throttleWriter discards its input and calls throttle, so that a copy to it is rate-limited and can be preempted.
type throttleWriter struct{ task *task }

func (w throttleWriter) Write(data []byte) (int, error) { return len(data), w.task.throttle() }

// isOutOfSpace reports whether err only postpones optional work until there is free space.
func isOutOfSpace(err error) bool {
	return errors.Is(err, store.ErrLowDiskSpace) || platform.IsDiskFull(err)
}
