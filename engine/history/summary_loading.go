package history

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"stet/engine/format"
	"stet/engine/store"
	"stet/platform"
)

const (
	// maxUncachedManifestBytes is the total size up to which computing summaries is faster than reading the cache.
	maxUncachedManifestBytes = 64 << 10
	// manifestOpenCost is the cost of opening a manifest, as the number of bytes that can be decoded in that time.
	manifestOpenCost = 2 << 10
)

// ReadSummary returns the summary of the transaction id. It reads no other manifest.
func (r *Reader) ReadSummary(id format.TxnID) (*Summary, error) {
	loads, err := r.loadByID([]format.TxnID{id})
	if err != nil {
		return nil, err
	}
	if loads[0].err != nil {
		return nil, loads[0].err
	}
	return &loads[0].summary, nil
}

// ReadSummariesByID is [Reader.ReadSummaries] for the transactions in ids that exist. It reads no other manifest, so
// UndoneBy omits an undo that is not in ids.
func (r *Reader) ReadSummariesByID(ids []format.TxnID) (Summaries, error) {
	loads, err := r.loadByID(slices.Compact(slices.Sorted(slices.Values(ids))))
	if err != nil {
		return nil, store.IgnoreNotExist(err)
	}
	summaries, readErr := collectSummaries(loads)
	summaries.sortAndLink()
	return summaries, readErr
}

// loadByID loads the summaries of ids, which are distinct, and caches those that it had to compute.
func (r *Reader) loadByID(ids []format.TxnID) ([]summaryLoad, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	loads := make([]summaryLoad, len(ids))
	frames := make(map[format.TxnID]*cacheFrame, len(ids))
	for i, id := range ids {
		frames[id] = &cacheFrame{}
		loads[i].id, loads[i].frame = id, frames[id]
	}
	if r.isFasterToCompute(ids) {
		return loads, r.loadSummaries(loads, nil)
	}
	cache := newSummaryCache(r.workspace)
	for frame := range cache.scanFrames {
		if current := frames[frame.id]; current != nil {
			current.applyUpdate(frame)
		}
	}
	err := r.loadSummaries(loads, nil)
	var computedFrames []*cacheFrame
	for i := range loads {
		if loads[i].isComputed {
			computedFrames = append(computedFrames, loads[i].frame)
		}
	}
	cache.appendFrames(computedFrames...)
	return loads, err
}

// isFasterToCompute reports whether reading the manifests of ids takes less time than reading the summary cache.
func (r *Reader) isFasterToCompute(ids []format.TxnID) bool {
	cost := int64(len(ids)) * manifestOpenCost
	for index := 0; index < len(ids) && cost <= maxUncachedManifestBytes; index++ {
		stat, _ := platform.StatPath(r.workspace.ManifestPath(ids[index])) // opening it reports the error
		cost += stat.Size
	}
	return cost <= maxUncachedManifestBytes
}

// collectSummaries returns the summaries of the loads that succeeded. A deleted manifest is no error.
func collectSummaries(loads []summaryLoad) (summaries Summaries, readErr error) {
	summaries = slices.Grow(summaries, len(loads))
	for i := range loads {
		if load := &loads[i]; load.err == nil {
			summaries = append(summaries, &load.summary)
		} else if !errors.Is(load.err, os.ErrNotExist) {
			readErr = errors.Join(readErr, load.err)
		}
	}
	return summaries, readErr
}

// ReadSummaries returns every transaction, newest first. It returns the readable ones even if it returns an error. A
// damaged line is no error: it is in the summary's Problems.
func (r *Reader) ReadSummaries() (Summaries, error) { return r.ReadSummariesReusing(nil) }

// ReadSummariesReusing is [Reader.ReadSummaries], but copies the summaries in known instead of reading them.
func (r *Reader) ReadSummariesReusing(known map[format.TxnID]*Summary) (Summaries, error) {
	cache := newSummaryCache(r.workspace)
	var ids []format.TxnID
	var group errgroup.Group
	group.Go(func() (err error) {
		ids, err = r.workspace.ListTransactions()
		return err
	})
	cachedFrames, frameCount := cache.readLatestFrames()
	if err := group.Wait(); err != nil || len(ids) == 0 {
		return nil, err
	}

	loads := make([]summaryLoad, len(ids))
	frames := make([]*cacheFrame, len(ids))
	for i, id := range ids {
		frames[i] = cachedFrames[id]
		if frames[i] == nil {
			frames[i] = &cacheFrame{}
		}
		loads[i].id, loads[i].frame = id, frames[i]
	}
	if err := r.loadSummaries(loads, known); err != nil {
		return nil, err
	}

	summaries, readErr := collectSummaries(loads)
	isCacheStale := slices.ContainsFunc(loads, func(load summaryLoad) bool { return load.isComputed })
	// The frame of a deleted manifest is removed immediately, because it contains a command line.
	hasOrphanFrames := len(cachedFrames) > len(summaries)
	needsCompaction := frameCount > 2*len(summaries)+100
	if isCacheStale || hasOrphanFrames || needsCompaction {
		cache.replaceFrames(frames)
	}
	summaries.sortAndLink()
	return summaries, readErr
}

// summaryLoad is the input and the result of loading one summary.
type summaryLoad struct {
	id         format.TxnID
	frame      *cacheFrame // the cached frame, or an empty one
	summary    Summary
	isComputed bool // summary was computed from the manifest, and frame was updated
	err        error
}

// loadSummaries runs loads in parallel.
func (r *Reader) loadSummaries(loads []summaryLoad, known map[format.TxnID]*Summary) error {
	manifestDir, err := platform.OpenDir(filepath.Join(r.workspace.Dir(), store.ManifestsDir))
	if err != nil {
		return err
	}
	defer manifestDir.Close()
	const batchesPerWorker = 16
	workerCount := runtime.GOMAXPROCS(0)
	var group errgroup.Group
	group.SetLimit(workerCount)
	for batch := range slices.Chunk(loads, 1+len(loads)/(workerCount*batchesPerWorker)) {
		group.Go(func() error {
			for i := range batch {
				load := &batch[i]
				if summary := known[load.id]; summary != nil {
					load.summary = *summary
					continue
				}
				// After an error the stamp is zero, and opening the manifest reports the cause.
				stat, _ := manifestDir.Stat(string(load.id) + format.ManifestSuffix)
				r.loadSummary(load, newManifestStamp(&stat))
			}
			return nil
		})
	}
	return group.Wait()
}

// loadSummary decodes load.frame if that has the manifest's current stamp, and otherwise computes the summary.
func (r *Reader) loadSummary(load *summaryLoad, stamp manifestStamp) {
	if load.frame.stamp == stamp && load.frame.decodeSummary(&load.summary) {
		return
	}
	summary, err := r.computeSummary(load.id)
	if err != nil {
		*load.frame = cacheFrame{}
		load.err = err
		return
	}
	// stamp predates the computation, so a manifest that grew during it is read again next time.
	*load.frame = newCacheFrame(summary, stamp)
	load.summary = *summary
	load.isComputed = true
}
