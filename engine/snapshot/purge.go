package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"stet/engine/format"
	"stet/engine/store"
)

// PurgeReport describes the content that [Scanner.Purge] removes.
type PurgeReport struct {
	Files int
	Bytes int64
	// DuplicatePaths lists other paths for which the snapshot keeps the same content.
	DuplicatePaths []format.Path
}

// Purge removes the content of the files at or below paths, which are not copied again until they change. It also
// removes the earlier versions of any file that remain in packs. With isDryRun it only counts.
func (s *Scanner) Purge(ctx context.Context, paths []format.Path, isDryRun bool) (report PurgeReport, err error) {
	err = s.withIndex(ctx, func() error {
		var purged []*copyJob
		digests := map[digest]bool{}
		isSelected := func(at location) bool { return slices.ContainsFunc(paths, at.getPath().IsWithin) }
		for at := range walkNodes(s.index.top) {
			if at.content.pack != 0 && isSelected(at) {
				outcome := *at.node
				outcome.dropContent(ReasonPurged)
				purged = append(purged, &copyJob{at: at, outcome: &outcome})
				digests[at.content.digest] = true
				report.Files++
				report.Bytes += at.content.size
			}
		}
		for at := range walkNodes(s.index.top) {
			if digests[at.content.digest] && len(report.DuplicatePaths) < format.MaxProblems && !isSelected(at) {
				report.DuplicatePaths = append(report.DuplicatePaths, at.getPath())
			}
		}
		if isDryRun {
			return nil
		}
		return s.replaceNodes(purged)
	})
	return report, err
}

// replaceNodes applies the outcomes of jobs, and leaves nothing in the store that the index no longer needs.
func (s *Scanner) replaceNodes(jobs []*copyJob) error {
	s.mu.Lock()
	applyOutcomes(jobs)
	s.mu.Unlock()
	next := s.index
	next.fileSize = 0 // earlier batches have the old digests and extended attributes
	if _, err := s.commit(next); err != nil {
		return err
	}
	return s.releaseContent(true)
}

// withIndex calls use with the semaphore held and the index loaded. It does nothing if there is no index.
func (s *Scanner) withIndex(ctx context.Context, use func() error) error {
	if err := s.acquire(ctx); err != nil {
		return err
	}
	defer s.release()
	if err := s.load(); err != nil {
		return err
	}
	var err error
	if s.index.top == nil {
		err = s.releaseContent(true) // a first scan may have been killed before it saved the index
	} else {
		err = use()
	}
	if err != nil {
		s.unload()
	}
	return err
}

// Verify checks the saved index and the content of every file, and passes each problem to reportProblem. The next scan
// copies a damaged file again.
func (s *Scanner) Verify(ctx context.Context, reportProblem func(format.Path, error)) error {
	err := s.withIndex(ctx, func() error {
		if _, err := readIndex(s.writer.Workspace); err != nil {
			reportProblem("", err)
			return s.replaceNodes(nil)
		}
		reader := packReader{packs: s.packs}
		var damaged []*copyJob
		for at := range walkNodes(s.index.top) {
			err := reader.verify(&at.content)
			if err != nil {
				reportProblem(at.getPath(), fmt.Errorf("the snapshot's copy: %w", err))
			}
			if errors.Is(err, store.ErrDamaged) || isMissingPack(err) && !s.writer.Roots.HasMissingRoot {
				outcome := *at.node
				outcome.dropContent(ReasonPending)
				damaged = append(damaged, &copyJob{at: at, outcome: &outcome})
			}
			if ctx.Err() != nil {
				break
			}
		}
		reader.close()
		if len(damaged) == 0 || ctx.Err() != nil {
			return ctx.Err()
		}
		return s.replaceNodes(damaged)
	})
	if errors.Is(err, errIndexDamaged) {
		reportProblem("", err)
		return nil
	}
	return err
}
