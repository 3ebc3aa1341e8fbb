package snapshot

import (
	"context"
	"errors"
	"io"
	"time"

	"stet/engine/store"
	"stet/platform"
)

const (
	// clockTick bounds the lag of a file's timestamps behind the clock.
	clockTick = 20 * time.Millisecond
	// coarseClockTick is clockTick for a filesystem that stores no fractions of a second.
	coarseClockTick = 2*time.Second + clockTick
)

// getRacyDuration returns how much longer a write may leave the timestamps in stat unchanged. It may be negative.
func getRacyDuration(stat *platform.Stat) time.Duration {
	changeTime, tick := stat.Ctime.Std(), clockTick
	if mtime := stat.Mtime.Std(); mtime.After(changeTime) && time.Until(mtime) < coarseClockTick {
		changeTime = mtime // some filesystems have no ctime
	}
	if changeTime.Nanosecond()%int(10*time.Millisecond) == 0 {
		tick = coarseClockTick
	}
	return time.Until(changeTime.Add(tick))
}

// waitForClockTick waits until any further write would change the timestamps in stat. It returns false at once if that
// would take longer than clockTick.
func waitForClockTick(stat *platform.Stat) bool {
	delay := getRacyDuration(stat)
	if delay > clockTick {
		return false
	}
	time.Sleep(delay)
	return true
}

var errModified = errors.New("the file changed during its copy")

// copySource is one attempt to copy a file.
type copySource struct {
	file        platform.File
	stat        platform.Stat // before the copy
	current     platform.Stat // after it
	mayBeStored bool
	isStatFresh bool // stat was read immediately before the copy
}

func (s *copySource) refreshStat() {
	stat, err := s.file.Stat()
	if err == nil {
		s.stat, s.isStatFresh = stat, true
	}
}

// newReader returns a reader of the first s.stat.Size bytes of file. It fails when ctx ends.
func (s *copySource) newReader(ctx context.Context, file platform.File) io.Reader {
	return &sourceReader{ctx: ctx, reader: io.NewSectionReader(file, 0, s.stat.Size)}
}

// hashClone returns the digest of the reflink at.
func (s *copySource) hashClone(ctx context.Context, at store.PathAt) (digest, error) {
	clone, err := at.Dir.OpenReadOnly(at.Name)
	if err != nil {
		return digest{}, err
	}
	defer func() { _ = clone.Close() }()
	return hashReader(s.newReader(ctx, clone))
}

// writeCopy creates the file at, with holes for blocks of zeros, and returns its digest.
func (s *copySource) writeCopy(ctx context.Context, at store.PathAt) (digest, error) {
	file, err := store.CreateFile(at.Dir, at.Name)
	if err != nil {
		return digest{}, err
	}
	output := &store.SparseWriter{File: file}
	sum, err := hashReader(io.TeeReader(s.newReader(ctx, s.file), output))
	if err == nil {
		err = output.Finish()
	}
	return sum, errors.Join(err, file.Close())
}

// checkUnmodified returns errModified unless sum, the digest of the copy, belongs to s.stat. If that is fresh, it
// accepts a file that has only been appended to since, such as a busy log.
func (s *copySource) checkUnmodified(ctx context.Context, sum digest) (err error) {
	s.current, err = s.file.Stat()
	switch {
	case err != nil:
		return gapError{reason: ReasonUnreadable}
	case !isSameInode(&s.stat, &s.current):
		return errVanished
	case isSameVersion(&s.stat, &s.current):
		return nil
	case !s.isStatFresh || s.current.Size <= s.stat.Size || s.stat.Size == 0:
		return errModified
	}
	prefixSum, err := hashReader(s.newReader(ctx, s.file))
	if err == nil && prefixSum != sum {
		return errModified
	}
	return err
}

// sourceReader stops when ctx ends, and turns a read error into a gap.
type sourceReader struct {
	ctx    context.Context //nolint:containedctx // io.Reader has no parameter for it.
	reader io.Reader
}

func (r *sourceReader) Read(buffer []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	byteCount, err := r.reader.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		err = gapError{reason: ReasonUnreadable}
	}
	return byteCount, err
}
