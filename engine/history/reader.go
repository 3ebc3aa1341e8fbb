package history

import (
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"stet/engine/format"
	"stet/engine/store"
)

// Reader queries the history of one workspace.
type Reader struct {
	workspace *store.Workspace
	cache     *manifestCache // nil if every query reads the manifests again
}

// NewReader returns a reader that holds no resources between queries and is safe for concurrent use.
func NewReader(workspace *store.Workspace) *Reader { return &Reader{workspace: workspace} }

// NewCachingReader returns a reader for many related queries. It keeps manifests open and indexes them, so it does
// not see what is appended to a manifest after the first read. It is not safe for concurrent use, and must be closed.
func NewCachingReader(workspace *store.Workspace) *Reader {
	return &Reader{workspace: workspace, cache: newManifestCache(workspace)}
}

// Close closes the manifests that a caching reader keeps open.
func (r *Reader) Close() {
	if r.cache != nil {
		r.cache.close()
	}
}

// ReadEntry returns the entry seq of the transaction txn.
func (r *Reader) ReadEntry(txn format.TxnID, seq format.Seq) (*format.Entry, error) {
	if entry := r.findLineIndexedEntry(txn, seq); entry != nil {
		return entry, nil
	}
	manifest, release, err := r.openManifest(txn, format.ReadOptions{})
	if err != nil {
		return nil, err
	}
	defer release()
	return manifest.Entry(seq)
}

// openManifest returns the manifest of txn, which is valid until release is called. A manifest that is opened with a
// filter yields only the entries that it accepts, and so is never cached.
func (r *Reader) openManifest(
	txn format.TxnID, options format.ReadOptions,
) (_ *format.Manifest, release func(), _ error) {
	if r.cache != nil && options.Filter == nil {
		return r.cache.acquire(txn)
	}
	manifest, err := r.workspace.ReadManifest(txn, options)
	if err != nil {
		return nil, nil, err
	}
	return manifest, manifest.Close, nil
}

const (
	// maxIdleManifests limits the open manifests that are not in use, because a session may have thousands.
	maxIdleManifests = 64
	// maxEvictableEntries is the entry count above which a manifest stays open, because opening reads all of it.
	maxEvictableEntries = 1 << 14
)

type cachedManifest struct {
	manifest *format.Manifest
	useCount int
}

// manifestCache holds the state of a caching [Reader]: open manifests, and the data that it derived from them.
type manifestCache struct {
	workspace *store.Workspace
	idle      *simplelru.LRU[format.TxnID, *cachedManifest]
	inUse     map[format.TxnID]*cachedManifest

	// These outlive the eviction of a manifest, so that a query opens only the manifests that have a result.
	renames          map[format.TxnID][]rename
	pathIndexes      map[format.TxnID]*pathIndex
	hasLineIndex     map[format.TxnID]bool
	pathQueryCount   int
	entryLookupCount int // through a line index
}

func newManifestCache(workspace *store.Workspace) *manifestCache {
	// NewLRU fails only for a size that is not positive.
	idle, _ := simplelru.NewLRU(maxIdleManifests, func(_ format.TxnID, cached *cachedManifest) {
		if cached.useCount == 0 {
			cached.manifest.Close()
		}
	})
	return &manifestCache{
		workspace:    workspace,
		idle:         idle,
		inUse:        map[format.TxnID]*cachedManifest{},
		renames:      map[format.TxnID][]rename{},
		hasLineIndex: map[format.TxnID]bool{},
		pathIndexes:  map[format.TxnID]*pathIndex{},
	}
}

// acquire returns the manifest of txn, which is not evicted until release is called.
func (c *manifestCache) acquire(txn format.TxnID) (_ *format.Manifest, release func(), _ error) {
	cached := c.inUse[txn]
	if cached == nil {
		cached, _ = c.idle.Peek(txn)
	}
	if cached == nil {
		manifest, err := c.workspace.OpenManifest(txn)
		if err != nil {
			return nil, nil, err
		}
		cached = &cachedManifest{manifest: manifest}
		if isLarge(manifest) {
			cached.useCount++ // never released
		}
	}
	cached.useCount++
	c.inUse[txn] = cached
	c.idle.Remove(txn)
	return cached.manifest, func() { c.release(txn, cached) }, nil
}

// isLarge reports whether manifest has about maxEvictableEntries or more. An aborted entry leaves a gap in the
// sequence numbers, so it probes several.
func isLarge(manifest *format.Manifest) bool {
	const probeCount = 64
	for offset := range format.Seq(probeCount) {
		if manifest.HasEntry(maxEvictableEntries + offset) {
			return true
		}
	}
	return false
}

func (c *manifestCache) release(txn format.TxnID, cached *cachedManifest) {
	cached.useCount--
	if cached.useCount == 0 {
		delete(c.inUse, txn)
		c.idle.Add(txn, cached)
	}
}

func (c *manifestCache) close() {
	c.idle.Purge()
	for _, cached := range c.inUse {
		cached.manifest.Close()
	}
	clear(c.inUse)
}
