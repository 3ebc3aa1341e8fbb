package maintenance

import (
	"slices"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

// Early expiry starts before the budget is reached, so that the store stays within it, and frees a margin, so
// that it does not run for every capture. Both are percentages of the budget.
const (
	expiryStartPercent = 90
	expiryStopPercent  = 75
)

// diskUsage is the state of the filesystem of one object root.
type diskUsage struct {
	space         platform.Space
	nearPath      format.Path
	ownBytes      int64
	neighborBytes int64 // of the other workspaces, which share the budget
	manifestBytes int64 // never expire, but leave less of the budget for expendable content
	budgetBytes   int64
}

// measureDisk returns the usage of root's filesystem, and false if it has no size.
func measureDisk(
	root *store.ObjectRoot, stats *store.UsageStats, neighbors []store.UsageStats, budget Budget,
) (diskUsage, bool) {
	space, err := root.Dir.Space()
	if err != nil || space.Total == 0 {
		return diskUsage{}, false
	}
	usage := diskUsage{
		space: space, nearPath: root.NearPath,
		ownBytes: stats.GetRootUsage(root.NearPath), budgetBytes: budget(space.Total),
	}
	if root.NearPath == "" {
		usage.manifestBytes = stats.ManifestBytes
	}
	for index := range neighbors {
		usage.neighborBytes += getSharedUsage(&neighbors[index], root.NearPath)
	}
	return usage, true
}

// getSharedUsage returns the bytes of neighbor that count against the budget of another workspace's root with
// nearPath. A relative nearPath is inside its own workspace, and so is never shared.
func getSharedUsage(neighbor *store.UsageStats, nearPath format.Path) int64 {
	if nearPath != "" && !nearPath.IsExternal() {
		return 0
	}
	return neighbor.GetRootUsage(nearPath)
}

func (u *diskUsage) getStoredBytes() int64 { return u.ownBytes + u.neighborBytes }

// getExcessBytes returns how much must be freed to be within budgetPercent of the budget and have minFreeBytes.
func (u *diskUsage) getExcessBytes(budgetPercent, minFreeBytes int64) int64 {
	limit := u.budgetBytes - u.budgetBytes/100*(100-budgetPercent)
	return max(u.getStoredBytes()+u.manifestBytes-limit, minFreeBytes-u.space.Free)
}

func (u *diskUsage) isUnderPressure() bool {
	return u.getExcessBytes(expiryStartPercent, store.GetLowSpaceThreshold(u.space)) > 0
}

// listNeighbors returns the other workspaces in the store of workspace.
func listNeighbors(workspace *store.Workspace) []*store.Workspace {
	workspaces, _ := store.ListWorkspaces(workspace.Home)
	return slices.DeleteFunc(workspaces, func(other *store.Workspace) bool { return other.ID == workspace.ID })
}

// readNeighborStats returns the saved statistics of each of neighbors.
func readNeighborStats(neighbors []*store.Workspace) []store.UsageStats {
	neighborStats := make([]store.UsageStats, len(neighbors))
	for index, neighbor := range neighbors {
		stats := neighbor.ReadStoredStats()
		if !stats.Counted && stats.NearBytes == nil && len(neighbor.Near) > 0 {
			// Until the content is counted per root, it is assumed to be in the newest one.
			stats.NearBytes = map[format.Path]int64{neighbor.Near[len(neighbor.Near)-1]: stats.Bytes}
		}
		neighborStats[index] = stats
	}
	return neighborStats
}

// hasGrown reports whether content was added since early expiry last ran out of expendable content.
func hasGrown(stats *store.UsageStats) bool { return stats.Bytes > stats.ExhaustedAtBytes }

// measureDisks returns the usage for each object root, or nil before a policy is set.
func (s *Scheduler) measureDisks() map[*store.ObjectRoot]diskUsage {
	return s.measureDisksWith(new(s.Writer.Stats.Get()))
}

// measureDisksWith is measureDisks for the given statistics of this workspace.
func (s *Scheduler) measureDisksWith(stats *store.UsageStats) map[*store.ObjectRoot]diskUsage {
	policy := s.policy.get()
	if policy == nil {
		return nil
	}
	neighbors := s.policy.getNeighbors(s.workspace)
	disks := map[*store.ObjectRoot]diskUsage{}
	for _, root := range s.Writer.Roots.List() {
		if usage, ok := measureDisk(root, stats, neighbors, policy.Budget); ok {
			disks[root] = usage
		}
	}
	return disks
}

// isEarlyExpiryDue reports whether a disk is under pressure and the store may have gained expendable content.
func (s *Scheduler) isEarlyExpiryDue() bool {
	stats := s.Writer.Stats.Get()
	return hasGrown(&stats) && s.isAnyDiskUnderPressure(func(usage *diskUsage) bool { return usage.ownBytes > 0 })
}

// sharesPressure reports whether neighbor has content on a disk under pressure.
func (s *Scheduler) sharesPressure(neighbor *store.UsageStats) bool {
	return s.isAnyDiskUnderPressure(func(usage *diskUsage) bool { return getSharedUsage(neighbor, usage.nearPath) > 0 })
}

func (s *Scheduler) isAnyDiskUnderPressure(filter func(*diskUsage) bool) bool {
	for _, usage := range s.measureDisks() {
		if usage.isUnderPressure() && filter(&usage) {
			return true
		}
	}
	return false
}
