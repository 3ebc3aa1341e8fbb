package snapshot

import (
	"context"
	"errors"
	"path/filepath"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
	"stet/platform/pathutil"
)

// Empty files beside the index.
const (
	// RequestedFileName exists if the snapshot is of the whole workspace. The scanner only removes it.
	RequestedFileName = "snapshot-requested"
	// copyingFileName exists while a scan may have written packs that the saved usage does not count.
	copyingFileName = "snapshot-copying"
)

// HasUncountedPacks reports whether a scan of workspace is copying, or was killed while it did.
func HasUncountedPacks(workspace *store.Workspace) bool {
	return pathutil.Exists(filepath.Join(workspace.Dir(), copyingFileName))
}

// beginCopying precedes the first write of a pack. A failure affects only the reported usage after a kill.
func (s *Scanner) beginCopying() {
	_ = store.WriteFile(s.writer.Roots.Primary.Dir, copyingFileName, nil)
}

// endCopying follows the last one, once the usage has been saved.
func (s *Scanner) endCopying() { _ = s.writer.Roots.Primary.Dir.Unlink(copyingFileName) }

// invalidateUsageAfterKill makes maintenance count the store again if an earlier scan did not finish its copies.
func (s *Scanner) invalidateUsageAfterKill() {
	if HasUncountedPacks(s.writer.Workspace) {
		s.writer.Stats.Update(func(stats *store.UsageStats) { stats.Counted = false })
		s.writer.Stats.Save()
		s.endCopying()
	}
}

// ReadScanTime returns the time of the last scan of workspace, or 0 if it has no snapshot.
func ReadScanTime(workspace *store.Workspace) format.Timestamp {
	stat, err := platform.StatPath(getIndexPath(workspace))
	if err != nil {
		return 0
	}
	return format.Timestamp(stat.Mtime.Std().UnixNano())
}

// Discard removes the snapshot. The transactions that scans have recorded do not depend on it.
func (s *Scanner) Discard(ctx context.Context) error {
	if err := s.acquire(ctx); err != nil {
		return err
	}
	defer s.release()
	s.unload()
	dir := s.writer.Roots.Primary.Dir
	for _, name := range []string{RequestedFileName, indexName} {
		if err := store.IgnoreNotExist(dir.Unlink(name)); err != nil {
			return err
		}
	}
	if err := errors.Join(dir.Sync(), s.load()); err != nil {
		return err
	}
	return s.releaseContent(true)
}
