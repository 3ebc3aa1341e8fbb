package snapshot

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"stet/engine/store"
)

// jobsPerClaim is how many small files a worker takes at once, so that it seldom opens a directory again.
const jobsPerClaim = 32

// copier runs the copy jobs of one scan in parallel, within the budget.
type copier struct {
	tree    *store.Tree
	packs   *packSet
	request *Request

	availableBytes atomic.Int64
	copiedBytes    atomic.Int64

	mu       sync.Mutex // guards the rest
	queue    []*copyJob
	progress store.Progress
}

// runJobs sets the outcome of each of jobs, until ctx ends, and makes the new content durable. After an error, no
// outcome may be used.
func (c *copier) runJobs(ctx context.Context, jobs []*copyJob) error {
	c.queue = jobs
	group, ctx := errgroup.WithContext(ctx)
	for range min(getWorkerCount(), (len(jobs)+jobsPerClaim-1)/jobsPerClaim) {
		group.Go(func() error {
			worker := &copyWorker{ctx: ctx, copier: c, output: packWriter{packs: c.packs}}
			defer worker.closeDirectory()
			return errors.Join(c.runWorker(worker), worker.output.finish())
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return c.packs.sync()
}

func (c *copier) runWorker(worker *copyWorker) error {
	for claimed := c.claimJobs(nil); len(claimed) > 0; claimed = c.claimJobs(claimed) {
		for _, job := range claimed {
			err := worker.ctx.Err()
			if err == nil {
				err = worker.runJob(job)
			}
			if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
				return nil
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// claimJobs counts finished in the progress, and takes the next jobs from the queue.
func (c *copier) claimJobs(finished []*copyJob) []*copyJob {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, job := range finished {
		c.progress.Done += job.at.stat.Size
	}
	c.request.reportProgress(c.progress)
	count := min(jobsPerClaim, len(c.queue))
	if count > 0 && c.queue[0].at.stat.Size >= largeFileSize {
		count = 1
	}
	claimed := c.queue[:count]
	c.queue = c.queue[count:]
	return claimed
}

// reserveBudget takes byteCount from the budget, and reports whether it had that much.
func (c *copier) reserveBudget(byteCount int64) bool {
	if c.availableBytes.Add(-byteCount) < 0 && byteCount > 0 {
		c.availableBytes.Add(byteCount)
		return false
	}
	return true
}
