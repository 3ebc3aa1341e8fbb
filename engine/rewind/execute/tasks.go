package execute

import (
	"errors"
	"runtime"
	"sync"
	"syscall"

	"stet/engine/format"
	"stet/engine/namespace"
	"stet/engine/rewind/disk"
	"stet/engine/rewind/plan"
	"stet/engine/store"
	"stet/platform"
)

// fileTask is the action on one file that is not a directory. It does not access the tree, so tasks can run in
// parallel.
type fileTask struct {
	node       namespace.ID
	parent     namespace.ID
	flags      namespace.Flags
	path       format.Path
	version    *plan.VersionSpec
	linkSource format.Path // an existing hard link of the file, if any
}

func (e *executor) newTask(id namespace.ID) fileTask {
	task := fileTask{
		node: id, parent: e.tree.CurrentParent(id), flags: e.tree.Node(id).Flags,
		path: e.tree.CurrentPath(id),
	}
	if task.flags&namespace.Remove == 0 {
		task.version = e.plan.GetVersionSpec(id)
	}
	return task
}

// applyPlan executes the plan. It frees each name before it is needed, and sets the modes and times of directories
// last. After every step, the recorded entries locate every file.
func (e *executor) applyPlan() error {
	e.disk.Close()
	for id := range e.tree.Count {
		node := e.tree.Node(id)
		if node.Will(namespace.Revert) && node.Has(namespace.Directory) &&
			e.plan.Err() == nil {
			e.skipOnError(id, e.revertDirectory(id))
		}
	}
	e.runTasks("removing", func(node *namespace.Node) bool {
		return node.Will(namespace.Remove) && !node.Has(namespace.Directory|namespace.Replaced|namespace.TrashInfo)
	})
	e.removeDirectories(false)
	for id, node := range e.tree.All() {
		if node.Will(namespace.Move) || node.Will(namespace.Recreate) && node.Has(namespace.Directory) {
			e.moveToOriginalPath(id)
		}
	}
	e.applyTrashInfoFiles()
	e.removeDirectories(true)
	e.applyLinkedFiles()
	e.runTasks("restoring", func(node *namespace.Node) bool {
		return node.Will(namespace.Recreate|namespace.Revert) && !node.Has(namespace.Directory|namespace.Linked)
	})
	e.touchMovedFiles()
	e.finalizeDirectories()
	return e.plan.Err()
}

// skipOnError skips id and reports err, unless err is nil.
func (e *executor) skipOnError(id namespace.ID, err error) {
	if err == nil {
		return
	}
	reason, detail := plan.ReasonFailed, err.Error()
	switch {
	case errors.Is(err, store.ErrDamaged):
		reason = plan.ReasonDamaged
	case errors.Is(err, store.ErrRemoved):
		reason = plan.ReasonContentRemoved
	case errors.Is(err, syscall.EEXIST):
		reason, detail = plan.ReasonOccupied, "another file is there now"
		_, wasBlocked := e.plan.Blockers[id]
		e.plan.IsRetryable = e.plan.IsRetryable || wasBlocked
	case disk.IsNotDirectory(err):
		reason, detail = plan.ReasonOccupied, "a parent directory has been replaced by a file or a symlink"
	}
	e.tree.Node(id).Flags |= namespace.Skipped
	e.plan.AddProblem(e.tree.CurrentPath(id), reason, detail)
}

// runTasks runs the tasks of the files that match predicate in parallel. Siblings go to one worker, because they
// contend for their directory's lock.
func (e *executor) runTasks(taskName string, predicate func(*namespace.Node) bool) {
	const batchSize, largestBatch = 64, 512
	progress := store.Progress{Task: taskName}
	for _, node := range e.tree.All() {
		if predicate(node) {
			progress.Total++
		}
	}
	batches, failures := make(chan []fileTask, 1), map[namespace.ID]error{}
	var failuresMutex sync.Mutex
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), 8) {
		workers.Go(func() {
			cursor := e.disk.Clone()
			defer cursor.Close()
			for batch := range batches {
				for _, task := range batch {
					if e.ctx.Err() != nil {
						break
					}
					if err := e.runTask(&cursor, task); err != nil {
						failuresMutex.Lock()
						failures[task.node] = err
						failuresMutex.Unlock()
					}
				}
			}
		})
	}
	var batch []fileTask
	for id, node := range e.tree.All() {
		if !predicate(node) {
			continue
		}
		task := e.newTask(id)
		if e.plan.Err() != nil {
			batch = nil
			break
		}
		if len(batch) == largestBatch || len(batch) >= batchSize && batch[len(batch)-1].parent != task.parent {
			batches <- batch
			batch = nil
			e.env.Progress(progress)
		}
		batch = append(batch, task)
		progress.Done++
	}
	batches <- batch
	close(batches)
	workers.Wait()
	e.disk.Close()
	for id, node := range e.tree.All() {
		e.skipOnError(id, failures[id])
		if predicate(node) && node.Has(namespace.Remove) {
			e.tree.SetSlot(id, namespace.None)
		}
	}
}

func (e *executor) runTask(cursor *disk.Cursor, task fileTask) error {
	at, err := e.resolveWritable(cursor, task.parent, task.path, task.flags&namespace.Recreate != 0)
	if err != nil {
		return err
	}
	var stat *platform.Stat
	if task.flags&(namespace.Remove|namespace.Revert|namespace.Replaces) != 0 {
		stat, err = at.Stat()
		if err != nil {
			return err
		}
		e.plan.Grants.Mask(stat)
	}
	if task.flags&namespace.NewMtime != 0 && task.linkSource == "" {
		task.version = task.version.WithMtime(getCurrentTime())
	}
	switch {
	case task.flags&namespace.Recreate != 0:
		return e.writeVersion(at, stat, task)
	case task.flags&namespace.Remove != 0 && stat == nil:
		return nil
	case task.flags&namespace.Remove != 0:
		return e.captureAndRemove(at, stat)
	case stat == nil:
		return syscall.ENOENT
	}
	return e.revertFile(at, stat, task)
}

// captureAndRemove moves the file or the empty directory at at, which stat describes, into the store.
func (e *executor) captureAndRemove(at store.PathAt, stat *platform.Stat) error {
	op := format.OpUnlink
	if disk.IsDirectory(stat) {
		op = format.OpRmdir
	}
	return e.txn.Remove(format.Entry{Op: op}, e.env.Process, at, stat)
}

// applyTrashInfoFiles runs after the renames. It skips each trash info file whose item was skipped, and removes the
// others that the plan removes.
func (e *executor) applyTrashInfoFiles() {
	if len(e.plan.TrashPairs) == 0 {
		return
	}
	for id := range e.plan.TrashPairs {
		if node := e.tree.Node(id); node.Has(namespace.TrashInfo) && e.plan.IsTrashPartnerSkipped(id) {
			node.Flags |= namespace.Skipped
		}
	}
	e.runTasks("removing", func(node *namespace.Node) bool {
		return node.Has(namespace.TrashInfo) && node.Will(namespace.Remove) &&
			!node.Has(namespace.Directory|namespace.Replaced)
	})
}
