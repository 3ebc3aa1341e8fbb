package maintenance

import (
	"math"
	"slices"
	"strings"

	"stet/engine/format"
	"stet/engine/history"
	"stet/engine/snapshot"
	"stet/engine/store"
	"stet/platform"
)

// ReadUsage returns the size and age of the history of workspace. It scans the store only if no count is cached.
func ReadUsage(workspace *store.Workspace) store.Usage {
	if snapshot.HasUncountedPacks(workspace) {
		return countUsage(workspace).Usage
	}
	return readCountedStats(workspace).Usage
}

// readCountedStats returns the statistics of workspace, with the usage counted if the cached one is not valid.
func readCountedStats(workspace *store.Workspace) store.UsageStats {
	stats := workspace.ReadStats()
	if !stats.Counted {
		counted := countUsage(workspace)
		stats.Usage = counted.Usage
		stats.NearBytes = counted.NearBytes
	}
	return stats
}

// countUsage computes Usage and NearBytes from the files in the store.
func countUsage(workspace *store.Workspace) (stats store.UsageStats) {
	for root := range workspace.ObjectRoots {
		// Every link to a file is in one of these directories, so each file is counted once.
		byteCount := sumBytesPerLink(root.Dir, store.ObjectsDir) + sumBytesPerLink(root.Dir, store.HashesDir)
		byteCount += sumBytesPerLink(root.Dir, store.PacksDir)
		stats.AddUsage(root, int64(math.Round(byteCount)))
	}
	stats.Oldest = findOldestStoredTime(workspace)
	return stats
}

// sumBytesPerLink adds up the allocated size, divided by the link count, of the files below name in parent.
func sumBytesPerLink(parent platform.Dir, name string) (total float64) {
	dir, err := parent.OpenDir(name)
	if err != nil {
		return 0
	}
	defer dir.Close()
	names, _ := dir.Names()
	for _, child := range names {
		stat, err := dir.Stat(child)
		switch {
		case err != nil:
		case stat.Kind() == platform.KindDir:
			total += sumBytesPerLink(dir, child)
		case !strings.HasSuffix(child, store.PartSuffix):
			total += float64(store.AllocatedSize(&stat)) / float64(max(stat.Links, 1))
		}
	}
	return total
}

// recountUsage corrects the cached statistics from the files in the store.
func (t *task) recountUsage() {
	counted := countUsage(t.workspace)
	var manifestBytes int64
	for _, name := range store.ListNames(t.writer.Roots.Primary.Dir, store.ManifestsDir) {
		if stat, err := t.writer.ManifestDir.Stat(name); err == nil {
			manifestBytes += stat.Size
		}
	}
	t.writer.Stats.Update(func(stats *store.UsageStats) {
		stats.Usage = counted.Usage
		stats.NearBytes = counted.NearBytes
		stats.ManifestBytes = manifestBytes
		stats.Counted = true
	})
	t.includeOpenTransactions()
}

// includeOpenTransactions lowers the cached Oldest to the start of each open transaction. It must follow an
// assignment to Oldest, so that it also covers a transaction that began just before that.
func (t *task) includeOpenTransactions() {
	for _, txn := range t.writer.ListOpen() {
		t.writer.Stats.Update(func(stats *store.UsageStats) { stats.IncludeTime(txn.Header.Time) })
	}
}

// listStoredTransactions returns the transactions that have not wholly expired or been purged, oldest first.
func listStoredTransactions(workspace *store.Workspace) history.Summaries {
	summaries, _ := history.NewReader(workspace).ReadSummaries() // an unreadable transaction is never removed
	return filterStoredTransactions(workspace, summaries)
}

// filterStoredTransactions is listStoredTransactions for summaries, which are ordered newest first.
func filterStoredTransactions(workspace *store.Workspace, summaries history.Summaries) (stored history.Summaries) {
	hasObjectDir := map[format.TxnID]bool{}
	for root := range workspace.ObjectRoots {
		for _, name := range store.ListNames(root.Dir, store.ObjectsDir) {
			hasObjectDir[format.TxnID(name)] = true
		}
	}
	for _, summary := range slices.Backward(summaries) {
		if hasObjectDir[summary.ID] || !summary.IsFullyRemoved && summary.CountChanges()+summary.Housekeeping > 0 {
			stored = append(stored, summary)
		}
	}
	return stored
}

// findOldestStoredTime returns the start of the oldest stored transaction, or 0 if there is none.
func findOldestStoredTime(workspace *store.Workspace) format.Timestamp {
	stored := listStoredTransactions(workspace)
	if len(stored) == 0 {
		return 0
	}
	return stored[0].Time
}

// getEndTime returns the time of the last record of a transaction.
func getEndTime(summary *history.Summary) format.Timestamp {
	return max(summary.Time, summary.LastTime)
}
