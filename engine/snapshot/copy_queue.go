package snapshot

import (
	"cmp"
	"slices"

	"stet/engine/format"
)

const (
	// The files are ordered by Request.IsOnlyCopy only if they exceed one of these amounts, or the budget.
	minPrioritizedCount = 1000
	minPrioritizedBytes = 32 << 20
	// checkpointBytes is how much of a first snapshot is copied between two saves of the index.
	checkpointBytes = 256 << 20
)

// copyJob is a file to copy.
type copyJob struct {
	at location
	// origin is the file's node in the old tree, or nil.
	origin *node
	// affectsEntries reports that the outcome decides what the scan records.
	affectsEntries bool
	isOnlyCopy     bool
	// outcome replaces the node. It is nil if the job has not run.
	outcome *node
}

// listCopyJobs returns a job for each file below top that needs a copy, in the order in which to run them.
func listCopyJobs(top *directory, changes *comparison, request *Request, availableBytes int64) []*copyJob {
	files := map[*node]*file{}
	for _, f := range changes.kept {
		if f.new.needsCopy && !f.isBaseline {
			files[f.new] = f
		}
	}
	var jobs []*copyJob
	var totalBytes int64
	var collect func(dir *directory, path format.Path)
	collect = func(dir *directory, path format.Path) {
		for index := range dir.nodes {
			n := &dir.nodes[index]
			if n.dir != nil && n.gap == "" && n.dir.hasChanges {
				collect(n.dir, joinPath(path, n.name))
			}
			if !n.needsCopy {
				continue
			}
			job := &copyJob{at: location{node: n, parent: dir, parentPath: path}}
			if f := files[n]; f != nil {
				job.origin, job.affectsEntries = f.old, true
			}
			jobs = append(jobs, job)
			totalBytes += n.stat.Size
		}
	}
	collect(top, "")
	if request.IsOnlyCopy != nil &&
		(len(jobs) > minPrioritizedCount || totalBytes > min(minPrioritizedBytes, availableBytes)) {
		for _, job := range jobs {
			job.isOnlyCopy = request.IsOnlyCopy(job.at.getPath(), &job.at.stat)
		}
	}
	// Small files stay in the order of their directories.
	slices.SortStableFunc(jobs, func(a, b *copyJob) int {
		return cmp.Or(
			cmp.Compare(selectFlag(b.isOnlyCopy, 1), selectFlag(a.isOnlyCopy, 1)),
			cmp.Compare(selectFlag(b.affectsEntries, 1), selectFlag(a.affectsEntries, 1)),
			cmp.Compare(a.at.stat.Size/largeFileSize, b.at.stat.Size/largeFileSize))
	})
	return jobs
}

// measureBatch returns how many of jobs run before the index is next saved. That includes all that affect entries.
func measureBatch(jobs []*copyJob) (count int) {
	var byteCount int64
	for index, job := range jobs {
		if byteCount < checkpointBytes || job.affectsEntries {
			count = index + 1
		}
		byteCount += job.at.stat.Size
	}
	return count
}

// applyOutcomes updates the nodes of the jobs that have run.
func applyOutcomes(jobs []*copyJob) {
	for _, job := range jobs {
		if job.outcome == nil {
			continue
		}
		if !isSameRecord(job.at.node, job.outcome) {
			job.at.parent.savedKey = ""
		}
		*job.at.node, job.outcome = *job.outcome, nil
	}
}
