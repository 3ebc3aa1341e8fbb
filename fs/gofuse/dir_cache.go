//go:build linux || darwin

package gofuse

import (
	"errors"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"stet/platform"
)

// dirVerifyInterval is how long a cached directory is assumed to keep its path. A descriptor follows a rename on the
// backing, and records must not contain the old path.
const dirVerifyInterval = 2 * time.Millisecond

// cachedDir is an open directory of the backing.
type cachedDir struct {
	dir        platform.Dir
	refCount   int // one per request, and one for the cache; guarded by nodeTable.mu
	verifyTime time.Time
	defaultACL atomic.Int32                    // aclUnknown, aclAbsent or aclPresent
	listing    atomic.Pointer[[]fuse.DirEntry] // set between the READDIR requests of one listing
}

// dirCache keeps a bounded number of directories open. nodeTable.mu guards it.
type dirCache = simplelru.LRU[*node, *cachedDir]

func newDirCache(capacity int) (*dirCache, error) {
	return simplelru.NewLRU(capacity, func(_ *node, d *cachedDir) { d.releaseLocked() })
}

func (d *cachedDir) releaseLocked() {
	d.refCount--
	if d.refCount == 0 {
		d.dir.Close()
	}
}

func (t *nodeTable) releaseDir(d *cachedDir) {
	t.mu.Lock()
	defer t.mu.Unlock()
	d.releaseLocked()
}

// resetDefaultACLLocked discards what is cached about the default ACL of n.
func (t *nodeTable) resetDefaultACLLocked(n *node) {
	if d, ok := t.dirs.Peek(n); ok {
		d.defaultACL.Store(aclUnknown)
	}
}

// acquireDir opens the directory n. The caller must pass the result to releaseDir.
func (fs *filesystem) acquireDir(n *node) (*cachedDir, error) {
	nodes := fs.nodes
	nodes.mu.Lock()
	d, isCached := nodes.dirs.Peek(n) // recency is updated only with verifyTime, which keeps this path short
	l := n.link
	if isCached {
		d.refCount++
		if time.Since(d.verifyTime) < dirVerifyInterval {
			nodes.mu.Unlock()
			return d, nil
		}
	}
	nodes.mu.Unlock()

	parentDir, name := fs.core.Tree().Backing, "."
	if n != nodes.root {
		parent, err := fs.acquireVerifiedParent(n, l)
		switch {
		case isCached && errors.Is(err, syscall.EACCES):
			return d, nil // a process may keep working below a directory that it cannot search
		case err != nil:
			if isCached {
				nodes.releaseDir(d)
			}
			return nil, err
		}
		defer nodes.releaseDir(parent)
		nodes.mu.Lock()
		parentDir, name = parent.dir, n.name
		nodes.mu.Unlock()
	}
	if !isCached {
		return fs.openAndCacheDir(n, parentDir, name)
	}
	nodes.mu.Lock()
	defer nodes.mu.Unlock()
	if !n.hasFlagLocked(flagWatched) {
		d.defaultACL.Store(aclUnknown)
	}
	d.verifyTime = time.Now()
	nodes.dirs.Get(n)
	return d, nil
}

// acquireVerifiedParent opens l.parent, and checks that it still contains the directory n.
func (fs *filesystem) acquireVerifiedParent(n *node, l link) (*cachedDir, error) {
	if l.parent == nil {
		return nil, syscall.ENOENT
	}
	parent, err := fs.acquireDir(l.parent)
	if err != nil {
		return nil, err
	}
	_, err = fs.verifyName(n, parent.dir, l.name)
	if errors.Is(err, syscall.ESTALE) && fs.findRenamedDir(n, l.parent, parent.dir) {
		err = nil
	}
	if err != nil {
		fs.nodes.releaseDir(parent)
		return nil, err
	}
	return parent, nil
}

// findRenamedDir searches an unwatched parent for the new name of n, and reports whether it found one. It searches only
// when the kernel retries with n after ESTALE, which means that a process is inside n.
func (fs *filesystem) findRenamedDir(n, parent *node, parentDir platform.Dir) bool {
	fs.nodes.mu.Lock()
	isRetry := n.hasFlagLocked(flagReportedStale)
	n.flags ^= flagReportedStale
	isWatched := parent.hasFlagLocked(flagWatched)
	fs.nodes.mu.Unlock()
	if !isRetry || isWatched {
		return false
	}
	names, _ := parentDir.Names()
	for _, name := range names {
		if _, err := fs.verifyName(n, parentDir, name); err == nil {
			fs.nodes.mu.Lock()
			fs.nodes.addLinkLocked(n, link{parent, name}, true)
			fs.nodes.mu.Unlock()
			return true
		}
	}
	return false
}

// verifyName returns the status of name in dir, or ESTALE if it is no longer the file of n. After ESTALE the kernel
// resolves the caller's path again without its cache.
func (fs *filesystem) verifyName(n *node, dir platform.Dir, name string) (platform.Stat, error) {
	stat, err := fs.statAt(dir, name)
	fs.nodes.mu.Lock()
	defer fs.nodes.mu.Unlock()
	if errors.Is(err, syscall.ENOENT) || err == nil && !fs.nodes.isSameFileLocked(n, &stat) {
		err = syscall.ESTALE
	}
	return stat, err
}

func (fs *filesystem) openAndCacheDir(n *node, parentDir platform.Dir, name string) (*cachedDir, error) {
	dir, err := parentDir.OpenDir(name)
	if err != nil {
		return nil, err
	}
	fs.watcher.add(n, dir)
	d := &cachedDir{dir: dir, refCount: 2, verifyTime: time.Now()}
	fs.nodes.mu.Lock()
	defer fs.nodes.mu.Unlock()
	fs.nodes.dirs.Remove(n) // Add would replace a concurrent request's entry without releasing it
	fs.nodes.dirs.Add(n, d)
	return d, nil
}
