package snapshot

import (
	"stet/engine/store"
)

// ReadCoverage returns the coverage of the saved index of workspace. It needs no lock.
func ReadCoverage(workspace *store.Workspace) (Coverage, error) {
	saved, err := readIndex(workspace)
	return saved.computeCoverage(), err
}

// Coverage returns the coverage of the index. It does not wait for a scan.
func (s *Scanner) Coverage() (Coverage, error) {
	if err := s.load(); err != nil {
		return Coverage{}, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.index.computeCoverage(), nil
}

func (x *index) computeCoverage() Coverage {
	coverage := Coverage{Time: x.scanTime, IsComplete: x.top != nil}
	for at := range walkNodes(x.top) {
		reason := at.gap
		if at.isMissing {
			reason = ReasonPending
		}
		var size int64
		if at.isFile() {
			size = at.stat.Size
		}
		switch {
		case reason == "" && at.isFile():
			coverage.FileCount++
			coverage.Bytes += size
		case reason != "" && reason != ReasonExcluded:
			coverage.IsComplete = coverage.IsComplete && reason != ReasonPending
			coverage.GapCount++
			coverage.GapBytes += size
			if len(coverage.Gaps) < MaxGaps {
				coverage.Gaps = append(coverage.Gaps, Gap{Path: at.getPath(), Reason: reason, Bytes: size})
			}
		}
	}
	return coverage
}
