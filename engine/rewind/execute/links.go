package execute

import (
	"stet/engine/namespace"
	"stet/engine/rewind/plan"
)

// applyLinkedFiles reverts each inode that has several hard links once, and then links its removed names to it.
func (e *executor) applyLinkedFiles() {
	linkSources := map[*plan.InodeHistory]namespace.ID{} // for each inode, a name that has the reverted file
	for _, exists := range []bool{true, false} {
		for id, node := range e.tree.All() {
			isSelected := node.Has(namespace.Linked) && !node.Has(namespace.Created|namespace.Skipped)
			isPresent := node.Slot != namespace.None || node.Has(namespace.UpToDate)
			if !isSelected || isPresent != exists || e.plan.Err() != nil {
				continue
			}
			if !exists && !node.Has(namespace.AnyAction) {
				continue
			}
			task := e.newTask(id)
			inode := task.version.Inode
			source, hasSource := linkSources[inode]
			if !exists && hasSource {
				task.linkSource = e.tree.CurrentPath(source)
			}
			if !exists || node.Has(namespace.Revert) && (!hasSource || !e.isSameFile(id, source)) {
				e.skipOnError(id, e.runTask(e.disk, task))
			}
			if inode != nil && !hasSource && !node.Has(namespace.Skipped) {
				linkSources[inode] = id
			}
		}
	}
}

func (e *executor) isSameFile(a, blocker namespace.ID) bool {
	stat, _ := e.disk.Stat(e.tree.CurrentPath(blocker))
	return e.plan.HasIdentity(a, stat)
}
