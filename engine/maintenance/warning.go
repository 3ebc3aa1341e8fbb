package maintenance

import (
	"fmt"
	"path/filepath"
	"strings"

	"stet/engine/format"
	"stet/engine/store"
)

// FormatSpaceWarning returns a line for the user if the store exceeds budget or a disk is low on space, and early
// expiry cannot correct that; otherwise "". It reads the history only if there is pressure that no expiry has examined.
func FormatSpaceWarning(workspace *store.Workspace, budget Budget) string {
	stats := readCountedStats(workspace)
	warning := describePressure(workspace, &stats, 0, budget)
	if warning != "" && hasGrown(&stats) {
		return describePressure(workspace, &stats, sumExpendableBytes(workspace, stats.ScannedUntil), budget)
	}
	return warning
}

// describePressure returns the warning for the first disk that is under pressure without expendableBytes, or "".
// It suggests no purge, because each remaining object may be the only copy of a file.
func describePressure(
	workspace *store.Workspace, stats *store.UsageStats, expendableBytes int64, budget Budget,
) string {
	neighbors := listNeighbors(workspace)
	neighborStats := readNeighborStats(neighbors)
	for root := range workspace.ObjectRoots {
		usage, ok := measureDisk(root, stats, neighborStats, budget)
		freedBytes := min(expendableBytes, usage.ownBytes)
		usage.ownBytes -= freedBytes
		usage.space.Free += freedBytes
		var problem, remedy string
		switch {
		case !ok || usage.getStoredBytes() == 0:
			continue
		case usage.space.Free < store.GetLowSpaceThreshold(usage.space):
			directory := filepath.Dir(filepath.Dir(root.Path))
			problem = fmt.Sprintf("only %s is free on the disk of %s, where the store holds %s",
				store.FormatBytes(usage.space.Free), directory, store.FormatBytes(usage.getStoredBytes()))
			remedy = "free some space"
		case usage.getStoredBytes() > usage.budgetBytes:
			problem = fmt.Sprintf("the store holds %s, past its budget of %s",
				store.FormatBytes(usage.getStoredBytes()), store.FormatBytes(usage.budgetBytes))
			remedy = "raise `budget`"
		default:
			continue
		}
		return fmt.Sprintf("%s, and nothing more may expire early; %s, or see what it holds with `stet %slist`",
			problem, remedy, formatLargestWorkspaceFlag(&usage, neighbors, neighborStats))
	}
	return ""
}

// formatLargestWorkspaceFlag returns the -C flag for the neighbor that stores most on the disk of usage, or "" if
// the current workspace does.
func formatLargestWorkspaceFlag(
	usage *diskUsage, neighbors []*store.Workspace, neighborStats []store.UsageStats,
) (flag string) {
	largestBytes := usage.ownBytes
	for index, neighbor := range neighbors {
		byteCount := getSharedUsage(&neighborStats[index], usage.nearPath)
		if byteCount > largestBytes {
			largestBytes = byteCount
			flag = "-C '" + strings.ReplaceAll(neighbor.Path(), "'", `'\''`) + "' "
		}
	}
	return flag
}

// sumExpendableBytes returns how much early expiry could free in the sessions that ended at or after since.
func sumExpendableBytes(workspace *store.Workspace, since format.Timestamp) (total int64) {
	scanner := expendableScanner{workspace: workspace}
	if tree, err := store.OpenTree(workspace.Path()); err == nil {
		defer tree.Close()
		scanner.tree = tree
	}
	groups, _ := scanner.findGroups(since, nil, func() error { return nil })
	isCounted := map[format.Digest]bool{}
	for _, group := range groups {
		for _, version := range group.versions {
			if version.digest == "" || !isCounted[version.digest] {
				total += version.byteCount
				isCounted[version.digest] = true
			}
		}
	}
	return total
}

// SpaceAlerts is what a writer has published about a shortage of space.
type SpaceAlerts struct {
	// Exhausted is true if the last early expiry could not free enough space, so a warning may be due.
	Exhausted bool
	// RefusedCopy explains the last capture that failed at the free-space floor, at the time RefusedAt.
	RefusedCopy string
	RefusedAt   format.Timestamp
}

// ReadSpaceAlerts returns the current alerts of workspace. It reads one small file.
func ReadSpaceAlerts(workspace *store.Workspace) SpaceAlerts {
	stats := workspace.ReadStats()
	alerts := SpaceAlerts{Exhausted: stats.ExhaustedAtBytes > 0, RefusedAt: stats.RefusedCopy.Time}
	if alerts.RefusedAt != 0 {
		alerts.RefusedCopy = fmt.Sprintf(
			"a change failed with \"No space left on device\": a copy of the old content (%s) would leave less than "+
				"%s free on the store's disk; free some space, or set STET_HOME to a larger disk",
			store.FormatBytes(stats.RefusedCopy.CopyBytes), store.FormatBytes(stats.RefusedCopy.FloorBytes))
	}
	return alerts
}
