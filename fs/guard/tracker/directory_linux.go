package tracker

import (
	"errors"
	"path"
	"sync"
	"sync/atomic"
	"syscall"

	"stet/engine/store"
	"stet/platform"
)

// directory is a reference-counted open directory.
type directory struct {
	descriptor     platform.Dir
	path           string
	id             platform.FileID // device and inode; zero if the guard did not give them
	referenceCount atomic.Int32
}

func (d *directory) release() {
	if d != nil && d.referenceCount.Add(-1) == 0 {
		d.descriptor.Close()
	}
}

// directoryCache keeps the directory of the last call open, since calls come one directory at a time.
type directoryCache struct {
	mutex sync.Mutex
	last  *directory
}

// acquire returns a reference to the cached directory if it has this path and id, and otherwise nil.
// While it is open, no other directory can have its inode number.
func (c *directoryCache) acquire(directoryPath string, id platform.FileID) *directory {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.last == nil || id.Ino == 0 || c.last.id != id || c.last.path != directoryPath {
		return nil
	}
	c.last.referenceCount.Add(1)
	return c.last
}

// replace takes over one reference to d, which may be nil.
func (c *directoryCache) replace(d *directory) {
	c.mutex.Lock()
	previous := c.last
	c.last = d
	c.mutex.Unlock()
	previous.release()
}

func (c *directoryCache) clear() { c.replace(nil) }

// openParent opens the directory of one of the paths of p, until p is resolved.
func (t *Tracker) openParent(p *pendingCall, absolute string) (store.PathAt, error) {
	recorded, parent := t.toRecordedPath(absolute), path.Dir(absolute)
	var id platform.FileID
	if parent == path.Dir(p.call.Path) && recorded.Parent() != recorded {
		id = p.call.Parent
	}
	if d := t.directories.acquire(parent, id); d != nil {
		p.directories = append(p.directories, d)
		return store.PathAt{Dir: d.descriptor, Name: recorded.Base(), Path: recorded}, nil
	}
	at, err := t.interceptor.Tree().Open(recorded)
	if errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP) {
		return store.PathAt{}, ErrUnreachable
	}
	if err != nil {
		return store.PathAt{}, err
	}
	d := &directory{descriptor: at.Dir, path: parent, id: id}
	d.referenceCount.Store(1)
	p.directories = append(p.directories, d)
	if id.Ino == 0 {
		return at, nil
	}
	if status, err := at.Dir.Stat("."); err == nil && !isSameInode(status.ID, id) {
		return store.PathAt{}, ErrUnreachable
	}
	d.referenceCount.Add(1)
	t.directories.replace(d)
	return at, nil
}
