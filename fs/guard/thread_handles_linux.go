package guard

import (
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// threadHandles caches descriptors for a thread that makes consecutive calls. They open its directories at half the
// cost of a path lookup in /proc, and fail once the thread has exited.
type threadHandles struct {
	tid             int
	callCount       int
	pidfd, procFD   int    // valid if positive
	descriptorsFD   int    // of /proc/TID/fd; valid if positive
	descriptorsPath string // that path and a slash
}

// threadHandleCache is indexed by thread ID modulo its length, so that the threads of a pool do not evict each other.
type threadHandleCache [8]threadHandles

// minCallsForHandles is the number of consecutive calls at which the descriptors are opened.
const minCallsForHandles = 8

// recordCall counts one more call of the thread tid, and returns its entry.
func (cache *threadHandleCache) recordCall(tid int) *threadHandles {
	s := &cache[tid%len(cache)]
	if s.tid != tid {
		s.close()
		s.tid = tid
	}
	s.callCount++
	if s.callCount == minCallsForHandles {
		s.open()
	}
	return s
}

func (h *threadHandles) open() {
	procPath := "/proc/" + strconv.Itoa(h.tid)
	h.descriptorsPath = procPath + "/fd/"
	h.pidfd, _ = unix.PidfdOpen(h.tid, 0) // only a main thread has one
	h.procFD, _ = unix.Open(procPath, unix.O_PATH|unix.O_CLOEXEC, 0)
	h.descriptorsFD, _ = unix.Open(h.descriptorsPath, unix.O_PATH|unix.O_CLOEXEC, 0)
}

func (cache *threadHandleCache) close() {
	for i := range cache {
		cache[i].close()
	}
}

func (h *threadHandles) close() {
	for _, fd := range [...]int{h.pidfd, h.procFD, h.descriptorsFD} {
		if fd > 0 {
			_ = unix.Close(fd)
		}
	}
	*h = threadHandles{}
}

// openCallerDirectory is openPath for one of the caller's directories: a descriptor, AT_FDCWD or atRoot.
func (c *caller) openCallerDirectory(dir int) (int, error) {
	if s := c.handles; s.procFD > 0 {
		fd, err := c.trackDescriptor(func() (int, error) {
			if dir >= 0 && s.pidfd > 0 {
				return unix.PidfdGetfd(s.pidfd, dir, 0)
			}
			return unix.Openat(s.procFD, getProcLinkName(dir), unix.O_PATH|unix.O_CLOEXEC, 0)
		})
		if err == nil {
			return fd, nil
		}
		s.close()
	}
	return c.openPath(unix.AT_FDCWD, c.getDescriptorLink(dir), 0)
}

var openOwnDescriptors = sync.OnceValues(func() (int, error) {
	return unix.Open(ownDescriptorsPath, unix.O_PATH|unix.O_CLOEXEC, 0)
})

// accessProcLink calls access with a directory and a path that lead to link, a link in /proc. It first tries a cached
// descriptor of the link's directory, since each component of a path in /proc is revalidated.
func (c *caller) accessProcLink(link string, access func(dir int, path string) error) error {
	dir := -1
	name, isOwn := strings.CutPrefix(link, ownDescriptorsPath)
	if isOwn {
		dir, _ = openOwnDescriptors()
	} else if h := c.handles; h != nil && strings.HasPrefix(link, h.descriptorsPath) {
		dir, name = h.descriptorsFD, link[len(h.descriptorsPath):]
	}
	if dir > 0 && access(dir, name) == nil {
		return nil
	}
	return access(unix.AT_FDCWD, link)
}

// statProcLink is statIdentity for a link in /proc.
func (c *caller) statProcLink(link string, flags int) (id identity, err error) {
	err = c.accessProcLink(link, func(dir int, path string) (err error) {
		id, err = statIdentity(dir, path, flags)
		return err
	})
	return id, err
}

// readProcLink returns the text of a link in /proc.
func (c *caller) readProcLink(link string) (text string, err error) {
	err = c.accessProcLink(link, func(dir int, path string) (err error) {
		text, err = c.readlink(dir, path)
		return err
	})
	return text, err
}
